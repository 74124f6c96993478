"""The parameters of the copying model, as in IMPUTE (Marchini et al. 2007)."""

import numpy as np

MIN_SWITCH = 1e-7  # Over a flat stretch of the map a path must still be able to leave a haplotype.


def switch_probability(cm: np.ndarray, num_haplotypes: int, ne: float) -> np.ndarray:
    """s = 1 - exp(-4 Ne r / N): the chance of redrawing the copied haplotype over `cm`."""
    return np.maximum(-np.expm1(-4 * ne * (cm / 100) / num_haplotypes), MIN_SWITCH)


def watterson_theta(num_haplotypes: int) -> float:
    """θ = 1 / Σ_{i<N} 1/i: one expected mutation a site on the panel's tree."""
    return float(1 / np.sum(1 / np.arange(1, num_haplotypes)))


def miscopy_probability(num_haplotypes: int) -> float:
    """λ = θ / (2(θ + N)): the chance that a copied allele is misread."""
    theta = watterson_theta(num_haplotypes)
    return theta / (2 * (theta + num_haplotypes))
