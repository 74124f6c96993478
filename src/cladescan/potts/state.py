"""The arrays that the Potts sampler works on.

A cluster's *level* is its effect plus its share of the intercept, so a person's log odds are the
sum of two levels and the covariates' part. `level` has two slots beyond the k_max labels: a
spare one for split and merge moves, and a last one, always 0, for haploid data's absent copy.
"""

from typing import NamedTuple

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.diplotypes import Diplotypes, saturated


class Layout(NamedTuple):
    """The rows in which each haplotype appears."""

    start: np.ndarray  # (haplotypes + 1,)
    row: np.ndarray
    partner: np.ndarray  # The other haplotype of that row.
    unsure: np.ndarray  # The groups that have several rows.
    slope_information: np.ndarray  # Of each covariate, under the null model.
    adjusted: bool  # Whether there are covariates or an offset.


class State(NamedTuple):
    """One chain's present values, changed in place."""

    label: np.ndarray  # (haplotypes + 1,) slots of `level`.
    level: np.ndarray  # (k_max + 2,)
    discrete: np.ndarray  # k, and the indexes of psi and of the scale.
    slopes: np.ndarray
    cases: np.ndarray  # (rows,) people who now carry each row's pair; float64.
    people: np.ndarray
    odds: np.ndarray  # (rows,) exp(offset + covariates x slopes).


K, PSI, SCALE = range(3)


def layout_of(data: Diplotypes) -> Layout:
    """Index the rows by haplotype. A homozygous row is listed once."""
    groups = data.groups
    rows, differ = np.arange(len(groups.first)), groups.first != groups.second
    owner = np.r_[groups.first, groups.second[differ]]
    order = np.lexsort((np.r_[~differ, ~differ[differ]], owner))
    risk = data.null_risk()
    return Layout(
        np.searchsorted(owner[order], np.arange(data.num_haplotypes + 1)),
        np.r_[rows, rows[differ]][order].astype(np.uint32),
        np.r_[groups.second, groups.first[differ]][order].astype(np.uint32),
        np.flatnonzero(np.diff(groups.start) > 1),
        data.sizes * risk * (1 - risk) @ groups.covariates**2,
        bool(groups.covariates.size or groups.offset.any()),
    )


def random_state(data: Diplotypes, max_labels: int, rng: np.random.Generator) -> State:
    """A start far from the other chains': any k, and labels at random."""
    groups, k = data.groups, rng.integers(1, max_labels + 1)
    level = np.zeros(max_labels + 2)
    level[:k] = data.null_intercept / data.ploidy + rng.normal(0, 0.3, k)
    cases, people = np.zeros((2, len(groups.first)))
    cases[groups.start[:-1]], people[groups.start[:-1]] = groups.cases, data.sizes
    odds = np.exp(groups.offset + groups.covariates @ data.null_slopes)
    return State(
        np.r_[rng.integers(k, size=data.num_haplotypes), max_labels + 1],
        level,
        np.array([k, 0, 0]),
        data.null_slopes.copy(),
        cases,
        people,
        np.repeat(odds, np.diff(groups.start)),
    )


@kernel
def level_odds(level: np.ndarray) -> np.ndarray:
    """What one copy in each slot multiplies the odds by."""
    odds = np.empty(len(level))
    for slot in range(len(level)):
        odds[slot] = np.exp(saturated(level[slot]))
    return odds


@kernel(reorder=True)
def softplus_sum(rest: np.ndarray, times: np.ndarray, end: int, own: float) -> float:
    """The sum of times x ln(1 + rest x own) over the first `end` terms, where times >= 1.

    With covariates most terms are one person, and a run of those needs only one logarithm.
    """
    total = 0.0
    for begin in range(0, end, 128):
        product, people = 1.0, 0.0
        terms = range(np.uint64(begin), np.uint64(min(begin + 128, end)))
        for term in terms:
            product *= 1 + rest[term] * own
            people += times[term]
        counted = 1.0 if product < 1e300 else 0.0
        total += np.log(product) if counted else 0.0
        if people > counted * len(terms):
            for term in terms:
                if times[term] > counted:
                    total += (times[term] - counted) * np.log(1 + rest[term] * own)
    return total
