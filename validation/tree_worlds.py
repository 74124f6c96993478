"""Simulated studies whose true genealogy is known: one msprime population, and many traits."""

from dataclasses import dataclass

import msprime
import numpy as np
import tskit
from scipy.special import expit

from cladescan import GeneticMap, Panel, Region, Samples, Study, Trait, Variants
from validation.designs import CHIP_GAP, COMMON, MODEL_A, MODEL_B

PANEL_PEOPLE, STUDY_PEOPLE = 60, 4000
LENGTH, PANEL_GAP = 500_000, 1000
CORE = Region("1", 225_000, 275_000)
MAP = GeneticMap.constant(1.0)
PAIRS_WITHIN = 15_000

# Each causal allele's range of frequency and its odds ratio. A and B are the paper's models.
DESIGNS = {
    "none": (),
    "1.3": ((COMMON, 1.3),),
    "2": ((COMMON, 2.0),),
    "3": ((COMMON, 3.0),),
    "A": MODEL_A,
    "B": MODEL_B,
}


@dataclass(frozen=True, eq=False)
class World:
    """A thinned panel with its true trees, and other people typed on a chip."""

    panel: Panel
    hidden: Panel  # The core's variants that thinning took from the panel, but no singleton.
    genealogy: tskit.TreeSequence
    study: Study
    untyped_pos: np.ndarray  # In the core.
    untyped_calls: np.ndarray  # Copies of the minor allele.

    def trait(self, design: str, name: str, rng: np.random.Generator) -> Trait:
        """Case status from a logistic model with untyped causal alleles; about half are cases."""
        frequency = self.untyped_calls.mean(axis=1) / 2
        pools = [
            np.flatnonzero((low <= frequency) & (frequency < high))
            for (low, high), _ in DESIGNS[design]
        ]
        while True:
            rows = [rng.choice(pool) for pool in pools]
            if len(rows) < 2 or self._is_pair(rows):
                break
        log_odds = np.log([ratio for _, ratio in DESIGNS[design]]) @ self.untyped_calls[rows]
        is_case = rng.random(STUDY_PEOPLE) < expit(log_odds - log_odds.mean())
        return Trait(name, is_case.astype(float), True)

    def _is_pair(self, rows: list[int]) -> bool:
        """Two near copies of one allele are not heterogeneity."""
        near = np.ptp(self.untyped_pos[rows]) <= PAIRS_WITHIN
        return near and np.corrcoef(self.untyped_calls[rows])[0, 1] ** 2 < 0.5


def _people(prefix: str, count: int) -> Samples:
    return Samples(np.array([f"{prefix}{number}" for number in range(count)], object))


def make_world(seed: int) -> World:
    """Ne is 10,000, with 1 cM a megabase."""
    rng, tips = np.random.default_rng(seed), 2 * PANEL_PEOPLE
    history = msprime.sim_ancestry(
        PANEL_PEOPLE + STUDY_PEOPLE,
        population_size=10_000,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    history = msprime.sim_mutations(history, 1.25e-8, model="binary", random_seed=seed)
    alleles, pos = history.genotype_matrix().astype(np.uint8), history.sites_position.astype(int)
    variants = Variants("1", pos, *(np.full(len(pos), word, object) for word in ".AG"))
    everything = Panel(variants, alleles[:, :tips], _people("panel", PANEL_PEOPLE))
    copies = everything.haplotypes.sum(axis=1, dtype=int)
    minor = np.minimum(copies, tips - copies)
    rows = np.sort(rng.choice(np.flatnonzero(minor > 0), LENGTH // PANEL_GAP, replace=False))
    chip = np.sort(rng.choice(rows[minor[rows] >= tips / 20], LENGTH // CHIP_GAP, replace=False))
    hidden = np.setdiff1d(np.flatnonzero((minor > 1) & CORE.holds(pos)), rows)
    untyped = np.setdiff1d(np.flatnonzero(CORE.widened(-5_000).holds(pos)), chip)
    calls = (alleles[:, tips::2] + alleles[:, tips + 1 :: 2]).view(np.int8)
    minor_calls = np.where(
        calls[untyped].mean(axis=1, keepdims=True) > 1, 2 - calls[untyped], calls[untyped]
    )
    return World(
        everything.take(rows),
        everything.take(hidden),
        history.simplify(np.arange(tips, dtype=np.int32)),
        Study(variants.take(chip), _people("person", STUDY_PEOPLE), calls[chip]),
        pos[untyped],
        minor_calls,
    )
