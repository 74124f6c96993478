"""Linkage disequilibrium, LD-independent SNPs and risk loci, by the rule that Xu and Pan use."""

import math

import numpy as np

from cladescan.core.genotypes import Study
from cladescan.core.kernel import kernel

WINDOW = 500_000  # Bases on either side of a SNP.
INDEPENDENT_R2 = 0.1
LOCUS_R2 = 0.6
MERGE_BASES = 250_000
MAX_PEOPLE = 20_000  # r2 is then good to 0.01, and the sums below fit 32 bits.
_UNKNOWN = 255


def as_bytes(study: Study) -> np.ndarray:
    """Dosages in hundredths, a byte each."""
    if study.dosages is None:
        return np.array([0, 100, 200, _UNKNOWN], np.uint8)[study.calls]
    return np.nan_to_num(np.rint(100 * study.dosages), nan=_UNKNOWN).astype(np.uint8, order="C")


@kernel
def _r2(x: np.ndarray, y: np.ndarray) -> float:
    """The squared correlation among the people who have both genotypes; 0 if one is constant."""
    n = sx = sy = sxx = syy = sxy = np.int32(0)
    for i in range(len(x)):
        both = np.int32((x[i] != _UNKNOWN) & (y[i] != _UNKNOWN))
        a, b = np.int32(both * x[i]), np.int32(both * y[i])
        n, sx, sy = np.int32(n + both), np.int32(sx + a), np.int32(sy + b)
        sxx, syy, sxy = np.int32(sxx + a * a), np.int32(syy + b * b), np.int32(sxy + a * b)
    spread = (float(n) * sxx - float(sx) * sx) * (float(n) * syy - float(sy) * sy)
    return (float(n) * sxy - float(sx) * sy) ** 2 / spread if spread > 0 else 0.0


@kernel
def r2_with(target: np.ndarray, dosages: np.ndarray) -> np.ndarray:
    """r2 between one variant and each row, all as `as_bytes` gives them."""
    r2 = np.empty(len(dosages))
    for row in range(len(dosages)):
        r2[row] = _r2(target, dosages[row])
    return r2


@kernel
def independent(dosages: np.ndarray, pos: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Which SNPs have r2 < 0.1 with every stronger one in the window.

    Rows are in order of position; NaN strength leaves one out. Of equals, the first is stronger.
    """
    chosen = np.zeros(len(pos), np.bool_)
    for i in range(len(pos)):
        chosen[i] = not math.isnan(strength[i])
        for step in (-1, 1):
            j = i + step
            while chosen[i] and 0 <= j < len(pos) and abs(pos[j] - pos[i]) <= WINDOW:
                if strength[j] > strength[i] or (strength[j] == strength[i] and j < i):
                    chosen[i] = _r2(dosages[i], dosages[j]) < INDEPENDENT_R2
                j += step
    return chosen


def merge_intervals(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Number intervals from 0 along a chromosome, alike where they lie within 250 kb.

    >>> merge_intervals(np.array([900_000, 1, 300_000]), np.array([950_000, 50_000, 310_000]))
    array([1, 0, 0])
    """
    order = np.argsort(start, kind="stable")
    gaps = start[order][1:] - np.maximum.accumulate(end[order])[:-1]
    numbers = np.zeros(len(start), np.int64)
    numbers[order[1:]] = np.cumsum(gaps > MERGE_BASES)
    return numbers
