"""Sums over people of powers of dosages, and the score statistics that follow from them."""

from dataclasses import dataclass

import numpy as np

from cladescan.association.null_model import Design, TraitGroup
from cladescan.association.saddlepoint import temper_scores
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, aligned_zeros, lane_sum, load, splat

NUM_POWERS = 4  # Σ w D², Σ w3 D³, Σ w4 D³ and Σ w4 D⁴.
LEAST_UNEXPLAINED = 1e-4  # Below this share of its variance, covariates have absorbed a dosage.


@kernel(inline=True, allocates=False)
def add_powers(dosages: np.ndarray, start: int, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add the row at flat offset `start` to `sums` (groups, 4); `weights`: (groups, 3, width)."""
    groups, _, width = weights.shape
    for group in range(groups):
        second = third = mixed = fourth = splat(0)
        for person in range(0, width, LANES):
            at = 3 * group * width + person
            d = load(dosages, start + person)
            square = d * d
            cube, w4 = square * d, load(weights, at + 2 * width)
            second += load(weights, at) * square
            third += load(weights, at + width) * cube
            weighted_cube = w4 * cube
            mixed += weighted_cube
            fourth += weighted_cube * d
        sums[group, 0] += lane_sum(second)
        sums[group, 1] += lane_sum(third)
        sums[group, 2] += lane_sum(mixed)
        sums[group, 3] += lane_sum(fourth)


@kernel(allocates=False)
def _add_rows(dosages: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(dosages)):
        add_powers(dosages, row * dosages.shape[1], weights, sums[row])


def people_block(matrix: np.ndarray, first: int, width: int) -> np.ndarray:
    """`width` entries of the last axis from `first`, zero past the last person, aligned."""
    block, part = aligned_zeros(*matrix.shape[:-1], width), matrix[..., first : first + width]
    block[..., : part.shape[-1]] = part
    return block


@dataclass(frozen=True, eq=False)
class Scores:
    """One group of traits against some rows of dosages."""

    group: TraitGroup
    u: np.ndarray  # float32 (traits, rows): Dᵀ(y - μ).
    v: np.ndarray  # float32 (rows,): its null variance, given the covariates.
    spread: np.ndarray  # The weighted variance of D, covariates apart.
    mean: np.ndarray  # The weighted mean of D, as centred by the caller.
    plain_mean: np.ndarray  # The same, unweighted.
    third: np.ndarray  # Σ w3 (D - mean)³.
    fourth: np.ndarray  # Σ w4 (D - mean)⁴.

    def cumulants(self, trait: int) -> tuple[np.ndarray, np.ndarray]:
        """κ3 and κ4 of the scores of the group's trait with this index."""
        skew, kurtosis = self.group.shape_factors[trait].tolist()
        return skew * self.third, kurtosis * self.fourth

    def tempered(self) -> np.ndarray:
        """`u`, with large scores shrunk so that normal Bayes factors are calibrated."""
        u = self.u.copy()
        for trait, model in enumerate(self.group.models):
            temper_scores(u[trait], self.v, *self.cumulants(trait), model.prior_variance)
        return u

    def take(self, rows: np.ndarray) -> "Scores":
        """The chosen rows."""
        vectors = (self.v, self.spread, self.mean, self.plain_mean, self.third, self.fourth)
        return Scores(self.group, self.u.take(rows, 1), *(vector[rows] for vector in vectors))


def scores_from_sums(group: TraitGroup, linear: np.ndarray, powers: np.ndarray) -> Scores:
    """`linear` is (rows, all columns of the design); `powers` is the group's (rows, 4)."""
    total, total3, total4 = group.weight_sums.tolist()
    projected = linear[:, group.basis]
    second, third, mixed, fourth = np.ascontiguousarray(powers.T)
    mean = projected[:, 0] * total**-0.5
    mean_square = mean * mean
    # Rounding leaves about 1e-6 of the raw sum where covariates explain a dosage fully.
    v = np.maximum(second - np.einsum("rc,rc->r", projected, projected), 1e-5 * second + 1e-9)
    # In the terms that only centre the sums, w3 and w4 are taken as proportional to w.
    third = third - total3 * mean * (3 / total * second - 2 * mean_square)
    fourth = (
        fourth - 4 * mean * mixed + total4 * mean_square * (6 / total * second - 3 * mean_square)
    )
    u = np.ascontiguousarray(linear[:, group.residuals].T)
    spread, average = np.maximum(second / total - mean_square, 0), linear[:, group.average]
    return Scores(group, u, v, spread, mean, average[:, 0] if average.size else mean, third, fourth)


def score_rows(design: Design, centred: np.ndarray) -> list[Scores]:
    """For each group, the scores of dosages held whole: float32 (rows, people), near mean zero."""
    width = -(-centred.shape[1] // LANES) * LANES
    powers = np.zeros((len(centred), len(design.groups), NUM_POWERS), np.float32)
    _add_rows(people_block(centred, 0, width), people_block(design.weights, 0, width), powers)
    linear = centred @ design.columns
    return [scores_from_sums(group, linear, powers[:, g]) for g, group in enumerate(design.groups)]
