"""Fisher's exact test of a 2 × 2 table, as PLINK's `--test-missing` makes it."""

import math

import numpy as np

from cladescan.core.kernel import kernel


@kernel
def _log_weight(hits: int, total: int, size: int, other_size: int) -> float:
    """ln P(hits) of the hypergeometric distribution, less a constant."""
    first = math.lgamma(hits + 1) + math.lgamma(size - hits + 1)
    return -first - math.lgamma(total - hits + 1) - math.lgamma(other_size - total + hits + 1)


@kernel
def fisher_mlog10p(hits: np.ndarray, other_hits: np.ndarray, size: int, other: int) -> np.ndarray:
    """Two-sided -log10 p for each pair of int64 counts, out of groups of `size` and `other`."""
    result = np.zeros(len(hits))
    for site in range(len(hits)):
        total = hits[site] + other_hits[site]
        if total == 0:
            continue
        mode = (total + 1) * (size + 1) // (size + other + 2)
        seen = _log_weight(hits[site], total, size, other) - _log_weight(mode, total, size, other)
        least = math.exp(max(seen, -650.0))  # Chances are relative to the mode's.
        whole, tail = 1.0, 1.0 * (least > 1 - 1e-9)
        for step in (-1, 1):
            count, chance = mode, 1.0
            while chance > 1e-12 * least:
                if step > 0:
                    chance *= (
                        (size - count) * (total - count) / (count + 1) / (other - total + count + 1)
                    )
                else:
                    chance *= (
                        count * (other - total + count) / (size - count + 1) / (total - count + 1)
                    )
                count, whole = count + step, whole + chance
                tail += chance if chance <= least * (1 + 1e-9) else 0.0
        log_tail = math.log(tail) if seen > -650 else seen  # So far out, one term is nearly all.
        result[site] = max(0.0, (math.log(whole) - log_tail) / math.log(10))
    return result
