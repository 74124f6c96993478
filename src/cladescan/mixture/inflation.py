"""Genomic inflation factors, each on its test's own null, from histograms of constant size."""

import math
from collections.abc import Mapping

import numpy as np

from cladescan.association.confounding import inflation_factor
from cladescan.core.kernel import kernel
from cladescan.core.logspace import LN10
from cladescan.mixture.count_tests import TESTS
from cladescan.mixture.statistics import log_tail_lrth

COMMON = 0.05  # Rarer SNPs have too few possible tables for a median to mean much.
EXCESS_PARTS = "lrth_excess", "robust_excess"
PARTS = (*TESTS, *EXCESS_PARTS)
_BINS, _LAST_ROOT = 8192, 8.0  # Bins are even in the square root of the value.
_CHI2_1_MEDIAN = 0.4549364


@kernel
def _tally(values: np.ndarray, chosen: np.ndarray, histogram: np.ndarray) -> None:
    for i in range(len(values)):
        if chosen[i] and values[i] >= 0:
            histogram[int(min(math.sqrt(values[i]) * (_BINS / _LAST_ROOT), _BINS - 1))] += 1


def histograms(tests: Mapping[str, np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """A row for each of `PARTS`, over the chosen variants. Those of several chunks add up."""
    counts = np.zeros((len(PARTS), _BINS), np.int64)
    for part, histogram in zip(PARTS, counts, strict=True):
        _tally(tests[part if part in EXCESS_PARTS else f"mlog10p_{part}"], chosen, histogram)
    return counts


def _quantile(histogram: np.ndarray, share: float) -> float:
    rank = share * (histogram.sum() - 1)
    bins = np.searchsorted(histogram.cumsum(), [math.floor(rank), math.ceil(rank)], side="right")
    return float(((bins.mean() + 0.5) * _LAST_ROOT / _BINS) ** 2)


@kernel
def _lrth_statistic(mlog10p: float) -> float:
    """The statistic that has this p-value under LRT-H's null."""
    low, high = 0.0, 1000.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if -log_tail_lrth(middle) < mlog10p * LN10 else (low, middle)
    return low


def inflation_factors(counts: np.ndarray) -> dict[str, float]:
    """Each part's median statistic over its median under the null; NaN if no SNP was counted.

    Tests with no single null statistic go by the chi2_1 value of their p. An excess part is zero
    half the time, so its upper quartile stands in for the median of the other half.
    """
    factors = {}
    for part, histogram in zip(PARTS, counts, strict=True):
        if not histogram.any():
            factors[part] = math.nan
        elif part in EXCESS_PARTS:
            factors[part] = _quantile(histogram, 0.75) / _CHI2_1_MEDIAN
        elif part == "genotypic":  # A chi2_2 statistic is proportional to -log p.
            factors[part] = _quantile(histogram, 0.5) / math.log10(2)
        elif part in ("lrth", "robust"):
            median = _lrth_statistic(_quantile(histogram, 0.5))
            factors[part] = median / _lrth_statistic(math.log10(2))
        else:
            factors[part] = inflation_factor(_quantile(histogram, 0.5))
    return factors
