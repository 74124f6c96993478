"""From one locus and trait to a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cladescan.association.artefacts import halves, pair_strength, unexplained_chi2, vanishes
from cladescan.association.candidates import STUDY
from cladescan.association.clades import tip_set_dosages
from cladescan.association.effects import Refits
from cladescan.association.heterogeneity import LEAST_VARIANCE, LEVEL, OneAlleleNull
from cladescan.association.null_model import NullModel
from cladescan.association.search import Level, score_extension, sum_over_sets
from cladescan.association.snp_evidence import centred_dosages
from cladescan.association.terms import Terms, make_terms
from cladescan.core.errors import InputError
from cladescan.core.logspace import LN10
from cladescan.results.locus import NONE, ONE_SUFFICES, SEVERAL
from cladescan.workflows.locus_window import Locus, open_locus, without_sites
from cladescan.workflows.placing import place

ASSOCIATED_FROM_LOG10_BF = 1.0
_SUSPECTS = 3
_SUSPECTS_WITHIN = 150_000
_STAND_INS = 8  # Candidates tried for each allele when a SNP is left out.
_MOST_LEFT_OUT = 3


class NothingVaries(InputError):
    """The study's people cannot be told apart at a locus."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """The locus-wide model of one trait."""

    locus: Locus
    refits: Refits
    levels: list[Level]  # For 1, 2, ... mutations.
    null: OneAlleleNull
    p_value: float
    critical: float
    verdict: str
    left_out: tuple[int, ...] = ()  # Positions of typed SNPs on which a second signal rested.

    @property
    def larger(self) -> Level:
        """The best model of two or more. Each further mutation must beat what one allele leaves."""
        count = 2
        for smaller, level in zip(self.levels[1:], self.levels[2:], strict=False):
            if level.log_bf - smaller.log_bf < max(self.critical, 0) + LN10:
                break
            count += 1
        return self.levels[count - 1]


def _weigh(locus: Locus, model: NullModel) -> Judgement:
    candidates, options = locus.candidates, locus.options
    rng = np.random.default_rng(options.seed)
    terms = make_terms(model, candidates.dosages, candidates.prior, by_frequency=True)
    if np.count_nonzero(terms.variance > LEAST_VARIANCE) < 2:
        raise NothingVaries(
            f"Nothing can be tested in {locus.window.core}: given the covariates, the people with "
            f"trait {model.trait.name!r} do not differ at the typed sites near it."
        )
    refits = Refits(terms)
    levels = sum_over_sets(score_extension(terms), terms.prior, options.max_mutations, rng)
    levels = [refits.corrected(level) for level in levels]
    null = OneAlleleNull(terms, candidates.pos, candidates.kind, rng)
    p_value, critical = null.test(options.null_draws)
    verdict = SEVERAL if p_value <= LEVEL else ONE_SUFFICES
    if max(level.log_bf for level in levels[:2]) < ASSOCIATED_FROM_LOG10_BF * LN10:
        verdict, p_value = NONE, 1.0
    return Judgement(locus, refits, levels, null, p_value, critical, verdict)


def _plain_terms(model: NullModel, dosages: np.ndarray) -> Terms:
    return make_terms(model, dosages, np.ones(len(dosages)), by_frequency=False)


def _strengths_without(judgement: Judgement) -> Iterator[tuple[int, float, float]]:
    """Each suspect typed SNP's position, and the best pair's strength with and without it."""
    locus, terms = judgement.locus, judgement.refits.terms
    candidates, typed, pair = locus.candidates, locus.window.typed, judgement.levels[1].best[0]
    gains = score_extension(terms)(pair[::-1, None]) + np.log(terms.prior + 1e-30)
    gains[np.arange(2), pair[::-1]] = -np.inf
    rows = np.argsort(-gains, axis=1)[:, :_STAND_INS]
    split, rows = rows.shape[1], rows.ravel()
    before = pair_strength(terms.take(rows, terms.prior[rows]), split)

    distance = abs(typed.variants.pos[:, None] - candidates.pos[pair]).min(axis=1)
    near = typed.take(distance < _SUSPECTS_WITHIN)
    suspects = candidates.pos[pair[candidates.kind[pair] == STUDY]].tolist()
    if len(near.variants):
        alone = unexplained_chi2(_plain_terms(terms.model, centred_dosages(near)[0]))
        suspects += near.variants.pos[np.argsort(-alone)[:_SUSPECTS]].tolist()
    for position in dict.fromkeys(suspects):
        window = without_sites(locus.window, [position])
        if len(window.typed_rows) in (0, len(locus.window.typed_rows)):
            continue
        dosages = candidates.dosages[rows]
        redone = (candidates.kind[rows] != STUDY) | (candidates.pos[rows] == position)
        stops, stop_of = np.unique(candidates.pos[rows[redone]], return_inverse=True)
        if len(stops):
            placement, tips = place(window, stops, locus.options), candidates.tips[rows[redone]]
            dosages[redone] = tip_set_dosages(placement, tips, stop_of, locus.options.num_threads)
        yield int(position), before, pair_strength(_plain_terms(terms.model, dosages), split)


def _without_sole_support(locus: Locus, judgement: Judgement) -> Judgement | None:
    """The locus without one more typed SNP, if the second allele rests on one."""
    for position, before, after in _strengths_without(judgement):
        if vanishes(before, after) or halves(before, after):
            left_out = (*judgement.left_out, position)
            placed = open_locus(locus.window, locus.trees, locus.options, list(left_out))
            again = _weigh(placed, judgement.refits.terms.model)
            if vanishes(before, after) or again.verdict != SEVERAL:
                return replace(again, left_out=left_out)
    return None


def judge(locus: Locus, model: NullModel) -> Judgement:
    """Weigh the locus; while two alleles hang on one typed SNP, weigh it again without that."""
    first = judgement = _weigh(locus, model)
    while judgement.verdict == SEVERAL and len(judgement.left_out) < _MOST_LEFT_OUT:
        again = _without_sole_support(locus, judgement)
        if again is None:
            break
        p_value = max(again.p_value, judgement.p_value)
        if again.verdict == NONE:  # The SNP was all there was, and it may be the allele itself.
            again = replace(first, verdict=ONE_SUFFICES, left_out=again.left_out)
        judgement = replace(again, p_value=p_value)
    return judgement
