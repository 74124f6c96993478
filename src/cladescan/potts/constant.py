"""ln Z_k(psi), where Z sums exp(psi U) over all k^H labellings and U weighs like-labelled links."""

from math import perm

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
    """Z_k = the sum over t of k!/(k-t)! S_t, where S_t sums over partitions into t blocks.

    Blocks are taken off one at a time, each holding the last haplotype that is left, in 3^(H-1)
    steps in all. U is the total weight less half of each block's cut, so no term can overflow.
    """
    size = len(weights)
    inside = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(float)
    block = np.exp(-np.outer(np.sum(inside @ weights * (1 - inside), axis=1), psi) / 2)
    left = block[::-1][: len(block) // 2].copy()  # By the set that the blocks so far leave.
    sums = [left[0]]
    for _ in range(1, min(max_labels, size)):
        left = _take_block(left, block)
        sums.append(left[0])
    ways = [[perm(k, t + 1) for t in range(len(sums))] for k in range(1, max_labels + 1)]
    return np.log(np.array(ways, float) @ sums) + psi * weights.sum() / 2


@kernel
def _take_block(left: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Take from each set, in every way, a block that holds its last haplotype."""
    after, last = np.zeros((len(left) // 2, left.shape[1])), 1
    for whole in range(1, len(left)):
        last *= 1 + (whole == 2 * last)
        part = free = whole - last
        while True:
            row, kept, taken = np.uint64(whole), np.uint64(part), np.uint64(whole ^ part)
            for column in range(left.shape[1]):
                after[kept, column] += left[row, column] * block[taken, column]
            if part == 0:
                break
            part = (part - 1) & free
    return after


def integrated(
    weights: np.ndarray, psi: np.ndarray, max_labels: int, rng: np.random.Generator
) -> np.ndarray:
    """H ln k + the integral of E[U | k, psi] by Simpson's rule, on a much finer grid than psi's.

    The grid is run upwards and downwards, so that the lags at the phase transition cancel.
    """
    size, total = len(weights), weights.sum() / 2
    halves = int(np.clip(np.ceil(psi[1] * 2 * total / size / FINE_STEP / 2 - 1e-9), 1, 10))
    fine = np.linspace(0, psi[-1], 2 * halves * (len(psi) - 1) + 1)
    sweeps = max(40, 4000 // size)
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
                unlike = np.exp(-grid[point] * most)
                for choice in range(num_labels):
                    gap = like[choice] - most
                    chance[choice] = np.exp(grid[point] * gap) if like[choice] else unlike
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
