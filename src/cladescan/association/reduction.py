"""Reduce loads over people, batch by batch: they are never all held at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cladescan.association.features import Features, expand, sum_row
from cladescan.association.moments import (
    NUM_POWERS,
    Scores,
    add_powers,
    people_block,
    scores_from_sums,
)
from cladescan.association.null_model import Design
from cladescan.copying.placement import Placement, Placer, batch_width
from cladescan.core.kernel import kernel
from cladescan.core.simd import aligned_zeros
from cladescan.core.threads import thread_map

_GRAM_LOADS = 600_000  # Wide batches, so that adding to a Gram matrix costs less than the product.


@kernel(allocates=False)
def _add_block(
    features: Features,
    first: int,
    has_tree: np.ndarray,
    loads: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    powers: np.ndarray,
) -> None:
    _, num_tips, width = loads.shape
    for index in range(len(loads)):
        tips, start = loads[index], features.first_row[first + index]
        for tip in range(num_tips if has_tree[first + index] else 0):
            add_powers(tips, tip * width, weights, powers[start + tip])
        for row in range(start + num_tips, features.first_row[first + index + 1]):
            at = (row - start - num_tips) * width
            sum_row(features, row, tips, rest, at)
            add_powers(rest, at, weights, powers[row])


@dataclass(frozen=True, eq=False)
class Sums:
    """All that a scan keeps of the loads. Dosages are centred on the panel's frequencies."""

    design: Design
    features: Features
    tip_linear: np.ndarray  # float32 (stops, tips, columns of the design).
    powers: np.ndarray  # float32 (rows, groups, 4).
    log_likelihood: np.ndarray  # (people,): of each person's genotypes at the chosen sites.

    def scores(self, first: int, last: int) -> list[Scores]:
        """For each group, the scores of the rows of stops first..last-1."""
        start, end = self.features.first_row[[first, last]]
        linear = np.empty((end - start, self.tip_linear.shape[2]), np.float32)
        expand(self.features, first, self.tip_linear[first:last], linear)
        return [
            scores_from_sums(group, linear, self.powers[start:end, index])
            for index, group in enumerate(self.design.groups)
        ]


def _over_batches(
    placement: Placement,
    width: int,
    threads: int,
    work: Callable[[Placer, range], list[np.ndarray]],
) -> list[np.ndarray]:
    """Give each thread its own placer and share of the batches, and add up what they return."""
    starts = range(0, placement.num_people, width)
    shares = [starts[thread::threads] for thread in range(min(threads, len(starts)))]
    totals, *others = thread_map(
        lambda share: work(Placer(placement, width), share), shares, threads
    )
    for other in others:
        for total, part in zip(totals, other, strict=True):
            total += part
    return totals


def reduce_loads(
    placement: Placement,
    design: Design,
    features: Features,
    has_tree: np.ndarray,
    fit_sites: slice,
    threads: int,
    advance: Callable[[float], None],
) -> Sums:
    """Place everyone once. `advance` is told of each batch's share of the work."""
    num_tips, num_people = placement.num_tips, placement.num_people
    num_columns = design.columns.shape[1]

    def work(placer: Placer, starts: range) -> list[np.ndarray]:
        width = placer.width
        linear = np.zeros((len(has_tree), num_tips, num_columns), np.float32)
        powers = np.zeros((features.first_row[-1], len(design.groups), NUM_POWERS), np.float32)
        log_likelihood = np.zeros(num_people)
        rest = aligned_zeros(int(np.diff(features.first_row).max()) - num_tips, width)
        for person in starts:
            weights = people_block(design.weights, person, width)
            columns = people_block(design.columns.T, person, width).T
            for first, loads in placer.blocks(person):
                _add_block(features, first, has_tree, loads, weights, rest, powers)
                products = loads.reshape(-1, width) @ columns
                linear[first : first + len(loads)] += products.reshape(-1, num_tips, num_columns)
            real = placer.likelihoods[fit_sites, : num_people - person]
            log_likelihood[person : person + width] = np.log(real).sum(axis=0)
            advance(real.shape[1] / num_people)
        return [linear, powers, log_likelihood]

    return Sums(design, features, *_over_batches(placement, batch_width(placement), threads, work))


def tip_grams(placement: Placement, design: Design, wanted: np.ndarray, threads: int) -> np.ndarray:
    """Place everyone again for Σ w L Lᵀ, (wanted, tips, tips), at each wanted (stop, group)."""
    stops, slot_of = np.unique(wanted[:, 0], return_inverse=True)
    placement = placement.at_stops(stops)
    root_weights = np.sqrt(design.weights[:, 0])

    def work(placer: Placer, starts: range) -> list[np.ndarray]:
        grams = np.zeros((len(wanted), placement.num_tips, placement.num_tips), np.float32)
        for person in starts:
            roots = people_block(root_weights, person, placer.width)
            for first, loads in placer.blocks(person):
                for index in np.flatnonzero((slot_of >= first) & (slot_of < first + len(loads))):
                    scaled = loads[slot_of[index] - first] * roots[wanted[index, 1]]
                    grams[index] += scaled @ scaled.T
        return [grams]

    return _over_batches(placement, batch_width(placement, _GRAM_LOADS), threads, work)[0]
