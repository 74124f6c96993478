"""The other two methods at a locus: single-SNP tests, and clusters of haplotypes."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cladescan.association.candidates import STUDY
from cladescan.association.null_model import NullModel
from cladescan.core.errors import InputError
from cladescan.core.traits import Trait
from cladescan.results.locus import NONE, LocusResult
from cladescan.workflows.haplotypes import haplotypes
from cladescan.workflows.locus_verdict import Judgement
from cladescan.workflows.snps import snps

log = logging.getLogger(__name__)

_MARKERS = 4
_RISK_LEVELS = 10
_MARKERS_WITHIN = 50_000


def _tagging_rows(judgement: Judgement, chosen: np.ndarray) -> list[int]:
    """Rows of the study's variants, added one at a time, that best predict the mutations."""
    candidates, terms = judgement.locus.candidates, judgement.refits.terms
    own = np.flatnonzero(candidates.kind == STUDY)
    near = own[
        abs(candidates.pos[own, None] - candidates.pos[chosen]).min(axis=1) < _MARKERS_WITHIN
    ]
    rows = np.concatenate((near, chosen))
    left, picked = terms.correlation(rows)[:, rows].astype(np.float64), []
    for _ in range(min(_MARKERS, len(near))):
        unexplained = np.diagonal(left)[: len(near)]
        gain = (left[: len(near), len(near) :] ** 2).sum(axis=1) / np.maximum(unexplained, 0.05)
        best = int(gain.argmax())
        if gain[best] < 0.01:
            break
        left = left - np.outer(left[best], left[best]) / left[best, best]
        picked.append(int(near[best] - own[0]))
    return sorted(picked)


def _with_risk_score(model: NullModel) -> Trait:
    """The trait, adjusted for its covariates through their fitted risk, in a few levels.

    People then fall into few groups, which makes the sampler many times faster.
    """
    trait, risk = model.trait, model.predictor
    if np.ptp(risk) < 1e-6:
        return trait
    edges = np.quantile(risk, np.arange(1, _RISK_LEVELS) / _RISK_LEVELS)
    level = np.unique(np.searchsorted(edges, risk), return_inverse=True)[1]
    score = np.zeros((len(trait.values), 1))
    score[trait.observed, 0] = (np.bincount(level, risk) / np.bincount(level))[level]
    return Trait(trait.name, trait.values, True, score, ("risk from covariates",))


def with_companions(result: LocusResult, judgement: Judgement, chosen: np.ndarray) -> LocusResult:
    """Add both where they apply. Where one refuses the data, the locus stands without it."""
    study, trait = judgement.locus.study, judgement.refits.terms.model.trait
    options = judgement.locus.options
    if not trait.binary or not len(study.variants):
        return result
    # Quality control has been done, and on more of the genome than this.
    settings: dict[str, Any] = {"geno": 1.0, "mind": 1.0, "autosome_num": options.autosome_num}
    settings |= {"threads": options.threads, "seed": options.seed}
    try:
        result = replace(result, single_snp=snps(study, traits=[trait], **settings))
        if result.verdict != NONE and (rows := _tagging_rows(judgement, chosen)):
            markers = study.take(np.array(rows))
            clusters = haplotypes(
                markers,
                traits=[_with_risk_score(judgement.refits.terms.model)],
                compare=False,
                **settings,
            )
            result = replace(result, haplotypes=clusters)
    except InputError as error:
        log.info("The page of %s lacks a section: %s", result.region, error)
    return result
