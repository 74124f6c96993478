"""Describe the mutations of a model: effects, carriers and tagging SNPs."""

from typing import Any

import numpy as np
import polars as pl

from cladescan.association.candidates import BRANCH, KINDS, STUDY
from cladescan.association.effects import Effect, estimate_effects, in_place_of, lies_within
from cladescan.association.search import Level
from cladescan.copying.genotype_probabilities import genotype_probabilities
from cladescan.core.logspace import LN10
from cladescan.core.trees import LocalTrees
from cladescan.genealogy.fit import best_clade_r2
from cladescan.results.locus import Mutation
from cladescan.workflows.locus_verdict import Judgement
from cladescan.workflows.locus_window import Locus

_TAGS = 5
_LISTED = 50  # Of a credible set.
_SAME_R2 = 0.8


def _likest_branch(clades: np.ndarray, tips: np.ndarray) -> int:
    share, own = clades.mean(axis=1), tips.mean()
    covariance = clades[:, tips].sum(axis=1) / len(tips) - share * own
    # Of the root's two branches, which are one split, take the one above the carriers.
    return int(np.argmax(covariance**2 / (share * (1 - share)) + 1e-9 * covariance))


def _describe(judgement: Judgement, effect: Effect, focal_clades: np.ndarray) -> Mutation:
    locus, terms, best = judgement.locus, judgement.refits.terms, effect.candidate
    candidates, correlation = locus.candidates, terms.correlation(best)
    # A study variant that the panel lacks borrows the carriers of the candidate most like it.
    tips = candidates.tips[np.argmax(correlation * candidates.tips.any(axis=1))]
    tips = candidates.tips[best] if candidates.tips[best].any() else tips
    snps = np.flatnonzero(candidates.kind != BRANCH)
    snps = snps[np.argsort(-(correlation[snps] ** 2), kind="stable")]
    typed = snps[candidates.kind[snps] == STUDY]
    tags = list(dict.fromkeys([*snps[: _TAGS - 1], *typed[:1], *snps[_TAGS - 1 : _TAGS]]))[:_TAGS]
    alike = snps[correlation[snps] ** 2 >= _SAME_R2]
    as_good = alike[effect.log_bf[alike] >= effect.log_bf[best] - LN10]
    row = np.array([abs(locus.trees[0].positions - candidates.pos[best]).argmin()])
    alleles = tips[None].astype(np.uint8)
    support = [best_clade_r2(trees.children, row, alleles)[0] >= _SAME_R2 for trees in locus.trees]
    names = locus.window.panel.samples.haplotype_names

    def identity(candidate: int) -> dict[str, Any]:
        kind, pos = KINDS[candidates.kind[candidate]], int(candidates.pos[candidate])
        return {"name": candidates.label(candidate), "kind": kind, "pos": pos}

    return Mutation(
        **identity(best),
        allele=candidates.allele(best),
        frequency=float(terms.mean[best] / 2),
        beta=effect.beta,
        beta_low=effect.low,
        beta_high=effect.high,
        panel_carriers=[names[tip] for tip in np.flatnonzero(tips)],
        tips=np.flatnonzero(tips).tolist(),
        focal_branch=_likest_branch(focal_clades, tips),
        tree_support=float(np.mean(support)),
        tag_snps=[
            {
                "id": candidates.label(snp),
                "pos": int(candidates.pos[snp]),
                "typed": bool(candidates.kind[snp] == STUDY),
                "r2": min(round(float(correlation[snp] ** 2), 4), 1.0),
            }
            for snp in sorted(tags, key=lambda snp: -(correlation[snp] ** 2))
        ],
        explained_by=candidates.label(as_good[effect.log_bf[as_good].argmax()])
        if len(as_good)
        else None,
        credible_set=[
            identity(other)
            | {"probability": round(p, 4), "tips": np.flatnonzero(candidates.tips[other]).tolist()}
            for other, p in zip(
                effect.credible[:_LISTED], effect.probability.tolist(), strict=False
            )
        ],
        credible_size=len(effect.credible),
    )


def best_model(judgement: Judgement, level: Level) -> np.ndarray:
    """A level's best candidates, strongest first, each on its likeliest set of panel haplotypes.

    Many candidates can share their carriers, and so split the probability of those among them.
    """
    terms, tips = judgement.refits.terms, judgement.locus.candidates.tips
    group = np.unique(np.packbits(tips, axis=1), axis=0, return_inverse=True)[1].ravel()
    group = np.where(tips.any(axis=1), group, len(tips) + np.arange(len(tips)))
    chosen = level.best[0].copy()
    for index in range(len(chosen)):
        probability = in_place_of(terms, np.delete(chosen, index))[1]
        likeliest = np.bincount(group, probability).argmax()
        if group[chosen[index]] != likeliest:
            chosen[index] = np.argmax(probability * (group == likeliest))
    return chosen[np.argsort(-(terms.u[chosen] ** 2) / terms.variance[chosen], kind="stable")]


def describe_model(judgement: Judgement, chosen: np.ndarray, focal: LocalTrees) -> list[Mutation]:
    """The mutations of the model with these candidates."""
    clades = focal.clades(0)
    return [_describe(judgement, e, clades) for e in estimate_effects(judgement.refits, chosen)]


def expected_counts(judgement: Judgement, name: str, chosen: np.ndarray) -> pl.DataFrame:
    """The chromosomes that carry each mutation, less those of any nested in it; 0 is neither."""
    terms = judgement.refits.terms
    dosages = terms.centred[chosen] + terms.mean[chosen, None]
    for outer in np.argsort(terms.mean[chosen]):
        for inner in range(len(chosen)):
            if lies_within(terms, chosen[inner], chosen[outer]):
                dosages[outer] -= dosages[inner]
    dosages = np.maximum(np.vstack((2 - dosages.sum(axis=0), dosages)), 0)
    model, total = terms.model, dosages.sum(axis=1, dtype=np.float64)
    columns: dict[str, Any] = {"model": name, "mutation": range(len(dosages))}
    if model.trait.binary:
        return pl.DataFrame(
            columns | {"cases": dosages @ model.y, "controls": dosages @ (1 - model.y)}
        )
    means = dosages @ model.y * model.unit / np.maximum(total, 1e-9)
    return pl.DataFrame(columns | {"chromosomes": total, "mean": means})


def _chance_of_carrying(locus: Locus, candidate: int) -> np.ndarray:
    candidates = locus.candidates
    if candidates.kind[candidate] != STUDY:
        tips, stop = candidates.tips[candidate : candidate + 1], candidates.stop[candidate]
        return 1 - genotype_probabilities(locus.placement, stop, tips)[0, :, 0]
    study = locus.study.take(np.array([candidate - len(candidates) + len(locus.study.variants)]))
    dosage = study.expected_counts()[0]
    both = np.maximum(dosage - 1, 0) if study.prob_hom is None else study.prob_hom[0]
    chance = 1 - both if candidates.counts_ref[candidate] else dosage - both
    return np.where(np.isnan(chance), np.nanmean(chance), chance)


def carrier_table(locus: Locus, chosen: np.ndarray) -> pl.DataFrame:
    """Each person's chance of carrying at least one copy of each mutation."""
    samples = locus.window.typed.samples
    ids = {"FID": samples.fid, "IID": samples.iid}
    chances = (_chance_of_carrying(locus, c).clip(0, 1).round(4).astype(np.float32) for c in chosen)
    return pl.DataFrame(
        {name: values.tolist() for name, values in ids.items() if values is not None}
        | {f"mutation_{number}": chance for number, chance in enumerate(chances, 1)}
    )
