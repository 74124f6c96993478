"""The exact Hardy-Weinberg test of Wigginton et al. (2005), in log space."""

import math

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add
from cladescan.mixture.statistics import LN2

# Numba compiles a function anew for each plain integer constant that it is given.
DOWN, UP = np.array([-1, 1])
_TIE = 1e-7  # Probabilities this close, relatively, are equal.
_NEGLIGIBLE = 1e-11


@kernel(allocates=False)
def log_hwe_probability(n0: int, n1: int, n2: int, log_factorial: np.ndarray) -> float:
    """ln P(these genotype counts | their allele counts); eq. 3 of Xu and Pan."""
    f, size = log_factorial, n0 + n1 + n2
    genotypes = n1 * LN2 + f[size] - f[n0] - f[n1] - f[n2]
    return genotypes + f[n1 + 2 * n2] + f[n1 + 2 * n0] - f[2 * size]


@kernel(inline=True, allocates=False)
def hwe_ratio(homs0: float, hets: float, homs2: float, step: int) -> float:
    """What the probability is multiplied by when each homozygote count moves by `step`, +-1."""
    if step > 0:
        return hets * (hets - 1) / (4 * (homs0 + 1) * (homs2 + 1))
    return 4 * homs0 * homs2 / ((hets + 1) * (hets + 2))


@kernel(allocates=False)
def log_hwe_tail(n0: int, n1: int, n2: int, step: int, log_factorial: np.ndarray) -> float:
    """ln P(these counts or further out), towards more (+1) or fewer (-1) homozygotes."""
    homs0, hets, homs2, term, total = float(n0), float(n1), float(n2), 1.0, 1.0
    while term > _NEGLIGIBLE * total:
        term *= hwe_ratio(homs0, hets, homs2, step)
        total += term
        homs0, hets, homs2 = homs0 + step, hets - 2 * step, homs2 + step
    return log_hwe_probability(n0, n1, n2, log_factorial) + math.log(total)


@kernel(allocates=False)
def log_p_hwe(n0: int, n1: int, n2: int, log_factorial: np.ndarray) -> float:
    """ln of the total probability of the counts that are no likelier than these; eq. 4."""
    if n0 + n1 + n2 == 0:
        return math.nan
    step = 1 if hwe_ratio(n0, n1, n2, UP) > 1 else -1  # Towards the mode.
    observed = log_hwe_probability(n0, n1, n2, log_factorial)
    if observed > -10:  # Most SNPs: the likelier counts are few, so subtract them from one.
        homs0, hets, homs2, likelier = float(n0), float(n1), float(n2), 0.0
        term = hwe_ratio(homs0, hets, homs2, step)
        while term > 1 + _TIE:
            likelier += term
            homs0, hets, homs2 = homs0 + step, hets - 2 * step, homs2 + step
            term *= hwe_ratio(homs0, hets, homs2, step)
        return math.log1p(-likelier * math.exp(observed))
    # Bisect for the first move beyond the mode that is no likelier than what was seen.
    inside, outside = 0, (n1 // 2 if step > 0 else min(n0, n2)) + 1
    last = outside - 1
    while outside - inside > 1:
        middle = (inside + outside) // 2
        move = step * middle
        there = log_hwe_probability(n0 + move, n1 - 2 * move, n2 + move, log_factorial)
        inside, outside = (middle, outside) if there > observed + _TIE else (inside, middle)
    near = log_hwe_tail(n0, n1, n2, -step, log_factorial)
    if outside > last:
        return near
    move = step * outside
    return log_add(near, log_hwe_tail(n0 + move, n1 - 2 * move, n2 + move, step, log_factorial))
