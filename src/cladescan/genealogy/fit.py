"""How well trees explain variants."""

import numpy as np

from cladescan.core.kernel import kernel


@kernel
def _best_r2(children: np.ndarray, trees: np.ndarray, alleles: np.ndarray, out: np.ndarray) -> None:
    size = alleles.shape[1]
    tips, carriers = np.empty(2 * size - 1), np.empty(2 * size - 1)
    for variant in range(len(alleles)):
        for tip in range(size):
            tips[tip], carriers[tip] = 1, alleles[variant, tip]
        for merge in range(size - 1):
            left, right = children[trees[variant], merge, 0], children[trees[variant], merge, 1]
            tips[size + merge] = tips[left] + tips[right]
            carriers[size + merge] = carriers[left] + carriers[right]
        count, best = carriers[-1], 0.0
        for node in range(2 * size - 2):
            covariance = size * carriers[node] - count * tips[node]
            best = max(best, covariance**2 / (tips[node] * (size - tips[node])))
        out[variant] = best / (count * (size - count))


def best_clade_r2(children: np.ndarray, trees: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """For each polymorphic variant v, its best r² with any clade of tree `trees[v]`."""
    out = np.empty(len(alleles))
    _best_r2(children, trees.astype(np.int64), np.ascontiguousarray(alleles), out)
    return out


def fit_above_chance(children: np.ndarray, alleles: np.ndarray) -> float:
    """How well tree v explains variant v: 1 if perfectly, 0 if no better than shuffled tips.

    NaN if the tips are so few that shuffled ones fit well too.
    """
    shuffled = np.random.default_rng(0).permuted(alleles, axis=1)
    fit, chance = (
        best_clade_r2(children, np.arange(len(alleles)), each).mean()
        for each in (alleles, shuffled)
    )
    return float((fit - chance) / (1 - chance)) if chance < 0.5 else np.nan
