"""Sums and tail probabilities in log space, so that nothing underflows."""

import math

import numpy as np

from cladescan.core.kernel import kernel

LN10 = math.log(10)


@kernel
def log_add(a: float, b: float) -> float:
    """ln(e^a + e^b)."""
    high, low = (a, b) if a > b else (b, a)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@kernel
def scaled_tail_chi2_1(stat: float) -> float:
    """P(chi2_1 > stat) e^(stat/2), which falls only as 1 / sqrt(stat)."""
    if stat < 1000:
        return math.erfc(math.sqrt(stat / 2)) * math.exp(stat / 2)
    r = 1 / stat  # Mills' series; the first term left out is under 1e-12.
    return math.sqrt(2 * r / math.pi) * (1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r))))


@kernel
def log_tail_chi2_1(stat: float) -> float:
    """ln P(chi2_1 > stat). NaN stays NaN, and a negative statistic counts as zero."""
    if stat <= 0:
        return 0.0
    if stat < 1000:
        return math.log(math.erfc(math.sqrt(stat / 2)))
    return math.log(scaled_tail_chi2_1(stat)) - stat / 2


@kernel
def _fill_mlog10p_chi2_1(stat: np.ndarray) -> None:
    for i in range(len(stat)):
        stat[i] = abs(log_tail_chi2_1(stat[i])) / LN10


def mlog10p_chi2_1(stat: np.ndarray) -> np.ndarray:
    """-log10 P(chi2_1 > stat), as float64 of the same shape.

    >>> mlog10p_chi2_1(np.array([0, 3.841459, 2000, np.nan])).round(3).tolist()
    [0.0, 1.301, 436.043, nan]
    """
    values = np.array(stat, dtype=np.float64, order="C")
    _fill_mlog10p_chi2_1(values.reshape(-1))
    return values


def log_sum(values: np.ndarray) -> float:
    """ln Σ e^value."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))
