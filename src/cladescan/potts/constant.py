"""ln Z_k(psi), where Z sums exp(psi U) over all k^H labellings and U weighs like-labelled links."""

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.graph import adjacency

MAX_EXACT = 16
FINE_STEP = 0.05  # Of psi x mean degree; the phase transition is about ten times as wide.


def log_constants(weights: np.ndarray, psi: np.ndarray, max_labels: int, seed: int) -> np.ndarray:
    """(max_labels, psi), for evenly spaced psi from 0: exact where that is quick."""
    if len(weights) <= MAX_EXACT:
        return exact(weights, psi, max_labels)
    return integrated(weights, psi, max_labels, np.random.default_rng(seed))


def exact(weights: np.ndarray, psi: np.ndarray, max_labels: int) -> np.ndarray:
    """Sum over the subset that each label covers, in 3^(H-1) steps a label.

    U is the total weight less half of each subset's cut, so no term can overflow. The last
    haplotype's label is set aside, in k ways.
    """
    size = len(weights)
    inside = np.arange(2**size)[:, None] >> np.arange(size) & 1
    cut = np.sum(inside @ weights * (1 - inside), axis=1)
    without_last, with_last = np.split(np.exp(-np.outer(cut, psi) / 2), 2)
    # Half of the labels cover a subset and the other half its complement.
    with_it, others = [with_last], [without_last]
    sums = [with_last[-1]]
    for labels in range(2, max_labels + 1):
        if labels > 2:
            side = others if labels % 2 else with_it
            side.append(_convolve(side[-1], without_last))
        sums.append(labels * np.sum(with_it[-1] * others[-1][::-1], axis=0))
    return np.log(sums) + psi * weights.sum() / 2


@kernel
def _convolve(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each set, the sum over its subsets of left[subset] x right[the rest]."""
    sums = np.zeros_like(left)
    for whole in range(len(left)):
        part = whole
        while True:
            row, one, other = np.uint64(whole), np.uint64(part), np.uint64(whole ^ part)
            for column in range(left.shape[1]):
                sums[row, column] += left[one, column] * right[other, column]
            if part == 0:
                break
            part = (part - 1) & whole
    return sums


def integrated(
    weights: np.ndarray, psi: np.ndarray, max_labels: int, rng: np.random.Generator
) -> np.ndarray:
    """H ln k + the integral of E[U | k, psi] by Simpson's rule, on a much finer grid than psi's.

    The grid is run upwards and downwards, so that the lags at the phase transition cancel.
    """
    size, total = len(weights), weights.sum() / 2
    halves = int(np.clip(np.ceil(psi[1] * 2 * total / size / FINE_STEP / 2 - 1e-9), 1, 10))
    fine = np.linspace(0, psi[-1], 2 * halves * (len(psi) - 1) + 1)
    sweeps = max(40, 8000 // size)
    links = adjacency(weights)
    rows = [psi * total]
    for labels in range(2, max_labels + 1):
        up = _mean_like(*links, rng.integers(labels, size=size), labels, fine, sweeps, rng)
        frozen = np.zeros(size, np.int64)
        down = _mean_like(*links, frozen, labels, fine[::-1].copy(), sweeps, rng)[::-1]
        area = cumulative_simpson((up + down) / 2, fine[1])[::halves]
        rows.append(np.maximum(size * np.log(labels) + area, psi * total + np.log(labels)))
    return np.array(rows)


def cumulative_simpson(values: np.ndarray, step: float) -> np.ndarray:
    """The integral from the first point to every second point."""
    return np.r_[0, np.cumsum(values[:-2:2] + 4 * values[1::2] + values[2::2]) * step / 3]


@kernel
def _mean_like(
    start: np.ndarray,
    neighbour: np.ndarray,
    weight: np.ndarray,
    label: np.ndarray,
    num_labels: int,
    grid: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Gibbs-sample the prior along a grid of psi, averaging the expected like links."""
    means, like, chance = np.zeros(len(grid)), np.empty(num_labels), np.empty(num_labels)
    for point in range(len(grid)):
        for sweep in range(-sweeps if point == 0 else -2, sweeps):
            for haplotype in range(len(label)):
                like[:] = 0
                for link in range(start[haplotype], start[haplotype + 1]):
                    like[np.uint64(label[np.uint64(neighbour[link])])] += weight[link]
                total, expected, most = 0.0, 0.0, 0.0
                for choice in range(num_labels):
                    most = max(most, like[choice])
                for choice in range(num_labels):
                    chance[choice] = np.exp(grid[point] * (like[choice] - most))
                    total += chance[choice]
                    expected += chance[choice] * like[choice]
                label[haplotype] = pick(chance, num_labels, total * rng.random())
                if sweep >= 0:
                    means[point] += expected / (2 * total * sweeps)
    return means


@kernel(inline=True)
def pick(chance: np.ndarray, size: int, target: float) -> int:
    """The first index at which the running sum of `chance` passes `target`."""
    last = 0
    for index in range(size):
        if chance[index] > 0:
            last = index
            target -= chance[index]
            if target < 0:
                break
    return last
