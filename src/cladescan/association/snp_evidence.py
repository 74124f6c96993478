"""Effects, p-values and Bayes factors of single variants, under the prior that branches have."""

import numpy as np

from cladescan.association import counts_model
from cladescan.association.moments import LEAST_UNEXPLAINED, Scores, score_rows
from cladescan.association.null_model import Design
from cladescan.association.saddlepoint import fill_tilts
from cladescan.association.score_model import single_log_bf
from cladescan.core.genotypes import Study
from cladescan.core.logspace import LN10, mlog10p_chi2_1

COLUMNS = ("alt_freq", "info", "beta", "se", "mlog10p", "log10_bf")
_CELLS_AT_ONCE = 2_000_000


def snp_evidence(
    groups: list[Scores], centre: np.ndarray, sign: np.ndarray, use_counts: bool
) -> np.ndarray:
    """float32 (traits, variants, COLUMNS), where ALT's dosage is centre + sign × the scored one."""
    num_traits = sum(len(scores.u) for scores in groups)
    table = np.empty((num_traits, len(centre), len(COLUMNS)), np.float32)
    for scores in groups:
        group, dosage = scores.group, centre + sign * scores.mean
        frequency = np.clip((centre + sign * scores.plain_mean) / 2, 0, 1)
        info = np.minimum(scores.spread / (np.maximum(dosage * (1 - dosage / 2), 0) + 1e-12), 1)
        absorbed = scores.v <= LEAST_UNEXPLAINED * scores.spread * group.weight_sums[0] + 1e-8
        tempered = scores.tempered()
        for index, (trait, model) in enumerate(zip(group.members, group.models, strict=True)):
            u, (beta, z) = scores.u[index], np.empty((2, len(centre)))
            fill_tilts(u, scores.v, *scores.cumulants(index), beta, z)
            if not model.trait.binary:
                beta = u / scores.v
            se = np.divide(beta, z, out=scores.v.astype(float) ** -0.5, where=z != 0)
            if use_counts:
                counts = counts_model.expected_counts(model, sign * u, dosage)
                log_bf = counts_model.one_mutation_log_bfs(
                    counts, counts_model.chromosomes_of(model)
                )
            else:
                log_bf = single_log_bf(tempered[index], scores.v, model.prior_variance)
            tests = np.array((sign * beta * model.unit, se * model.unit, mlog10p_chi2_1(z * z)))
            tests[:, absorbed] = np.nan
            table[trait] = np.column_stack((frequency, info, *tests, log_bf / LN10))
    return table


def centred_dosages(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's dosages less their mean, a missing one being 0; and those means."""
    dosages = study.expected_counts()
    missing = np.isnan(dosages)
    centred = np.where(missing, np.float32(0), dosages)
    means = centred.sum(axis=1) / np.maximum((~missing).sum(axis=1), 1).astype(np.float32)
    centred -= means[:, None]
    centred[missing] = 0
    return centred, means


def study_snp_evidence(design: Design, study: Study, use_counts: bool) -> np.ndarray:
    """The same table for a study's own variants. Hard calls have info 1."""
    step, parts = max(1, _CELLS_AT_ONCE // len(study.samples)), []
    for first in range(0, max(len(study.variants), 1), step):
        centred, means = centred_dosages(study.take(slice(first, first + step)))
        parts.append(
            snp_evidence(score_rows(design, centred), means, np.ones(len(means)), use_counts)
        )
    table = np.concatenate(parts, axis=1)
    if study.dosages is None:
        table[:, :, COLUMNS.index("info")] = 1
    return table
