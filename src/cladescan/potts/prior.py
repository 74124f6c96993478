"""The priors of the Potts model."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.constant import log_constants
from cladescan.potts.graph import adjacency

SCALES = (0.2, 0.4, 0.8, 1.6)
PAPER_SCALE = 100.0
PSI_POINTS = 11
PSI_TIMES_DEGREE = 3.0  # Beyond this the prior freezes into one cluster.


class PottsPrior(NamedTuple):
    """p(k, psi, labels) = exp(log_weight[k - 1, psi] + psi U), and the prior of the levels."""

    start: np.ndarray  # The graph, as `adjacency` gives it.
    neighbour: np.ndarray
    weight: np.ndarray
    psi: np.ndarray
    log_weight: np.ndarray  # ln p(k) p(psi) / Z_k(psi).
    scales: np.ndarray  # Equally likely standard deviations of cluster effects.
    intercept: bool  # Whether the model has a flat intercept, which the paper's lacks.

    def chance_of_one_cluster(self) -> float:
        """Prior P(t = 1): k of the k^H labellings use one label, and in them every link is like."""
        labels = np.arange(1, len(self.log_weight) + 1)
        return float(np.sum(labels @ np.exp(self.log_weight + self.psi * self.weight.sum() / 2)))


def potts_prior(
    weights: np.ndarray,
    *,
    paper: bool = False,
    cluster_prior: str | None = None,
    max_clusters: int = 6,
    poisson_mean: float = 1.0,
) -> PottsPrior:
    """The default priors or the paper's; `cluster_prior` overrides either's prior on k."""
    labels = np.arange(1, max_clusters + 1)
    chance = {
        "geometric": 0.5**labels,
        "uniform": np.ones(max_clusters),
        "poisson": np.cumprod(poisson_mean / labels),
    }[cluster_prior or ("uniform" if paper else "geometric")]
    degree = weights.sum() / len(weights)
    psi = np.linspace(0, 1 if paper or not degree else PSI_TIMES_DEGREE / degree, PSI_POINTS)
    constants = _remembered(weights.astype(float).tobytes(), psi.tobytes(), max_clusters)
    log_weight = np.log(chance / chance.sum() / PSI_POINTS)[:, None] - constants
    scales = np.array([PAPER_SCALE] if paper else SCALES)
    return PottsPrior(*adjacency(weights.astype(float)), psi, log_weight, scales, not paper)


@lru_cache(maxsize=8)
def _remembered(weights: bytes, psi: bytes, max_labels: int) -> np.ndarray:
    """Traits and windows often share a graph."""
    flat = np.frombuffer(weights)
    square = flat.reshape(round(len(flat) ** 0.5), -1)
    return log_constants(square, np.frombuffer(psi), max_labels, seed=0)


@kernel
def log_level_prior(level: np.ndarray, k: int, scale: float, intercept: bool) -> float:
    """Density of the first k levels, each a N(0, scale^2) effect plus its share of the intercept.

    Integrating a flat intercept out leaves (2 pi scale^2)^(-(k-1)/2) k^(-1/2) exp(-SS / 2 scale^2),
    with SS the sum of squares about the mean.
    """
    total, squares = 0.0, 0.0
    for label in range(k):
        total += level[label]
        squares += level[label] ** 2
    log_width = np.log(2 * np.pi * scale**2)
    if intercept:
        return -((squares - total**2 / k) / scale**2 + (k - 1) * log_width + np.log(k)) / 2
    return -(squares / scale**2 + k * log_width) / 2
