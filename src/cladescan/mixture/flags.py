"""What quality control says about each SNP, a bit a remark."""

import math
from collections.abc import Mapping
from enum import IntFlag, auto
from itertools import permutations

import numpy as np

from cladescan.mixture.count_tests import count_tests

QC_MLOG10P = -math.log10(5.7e-7)  # The WTCCC's cut-off, which Xu and Pan keep.
SUPPORT_MLOG10P = 4.0
_NOTABLE_INBREEDING = 0.05


class Flag(IntFlag):
    """In the order that tables list them."""

    SUSPECT_GENOTYPING = auto()  # Any of `ERRORS`, or control groups that truly differ.
    CALL_RATE = auto()
    DIFFERENTIAL_MISSINGNESS = auto()
    BATCH = auto()
    CONTROL_GROUPS = auto()
    CONTROL_ONLY_DISEQUILIBRIUM = auto()
    CASE_HET_EXCESS = auto()
    NO_LD_SUPPORT = auto()
    RARE = auto()
    MONOMORPHIC = auto()
    HWE_CONTROL = auto()
    SEPARATION = auto()
    COLLINEAR = auto()
    SUPPORTED = auto()
    UNSUPPORTED = auto()


ERRORS = (
    Flag.CALL_RATE
    | Flag.DIFFERENTIAL_MISSINGNESS
    | Flag.BATCH
    | Flag.CONTROL_ONLY_DISEQUILIBRIUM
    | Flag.CASE_HET_EXCESS
    | Flag.NO_LD_SUPPORT
)
UNSUPPORTED_BY_LD = Flag.SUSPECT_GENOTYPING | Flag.NO_LD_SUPPORT


def describe(bits: int) -> str:
    """The flags as tables spell them.

    >>> describe(Flag.RARE | Flag.HWE_CONTROL), describe(0)
    ('rare,hwe_control', 'pass')
    """
    return ",".join(str(flag.name).lower() for flag in Flag(bits)) or "pass"


def inbreeding(counts: np.ndarray) -> np.ndarray:
    """F = 1 - observed / expected heterozygotes, over the last axis; 0 if monomorphic."""
    n0, n1, n2 = np.moveaxis(counts, -1, 0)
    return (4 * n0 * n2 - n1 * n1) / np.maximum((2 * n0 + n1) * (2 * n2 + n1), 1e-300)


def _control_only(counts: np.ndarray) -> np.ndarray:
    """Controls are far from equilibrium and cases clearly less so.

    Structure and dropout act on both groups; disease, on the cases.
    """
    cases, controls = inbreeding(counts).T
    error = np.sqrt((1 / np.maximum(counts.sum(axis=2), 1)).sum(axis=1))
    gap = (controls - cases) * np.sign(controls)
    return (abs(controls) > _NOTABLE_INBREEDING) & (gap > np.maximum(abs(controls) / 2, 3 * error))


def _overdominant(counts: np.ndarray) -> np.ndarray:
    """Heterozygotes are clearly likelier to be cases than either homozygote.

    A dominant risk allele also gives cases too many heterozygotes, but not this.
    """
    padded = counts + 0.5
    log_odds, variance = np.log(padded[:, 0] / padded[:, 1]), (1 / padded).sum(axis=1)
    z = (log_odds[:, [1]] - log_odds[:, ::2]) / np.sqrt(variance[:, [1]] + variance[:, ::2])
    return (z > 2.5).all(axis=1) & (inbreeding(counts[:, 0]) < 0)


def control_group_failures(
    counts: np.ndarray, exact: np.ndarray, tables: np.ndarray
) -> dict[Flag, np.ndarray]:
    """LRT-H between any two groups of (variants, groups, 3), in either direction.

    It also responds to disequilibrium that the groups share, which does the robust test no harm.
    So a failure is a sign of error only if the robust test supports it.
    """
    failed, differ = np.zeros((2, len(counts)), bool)
    for pair in permutations(range(counts.shape[1]), 2):
        tests = count_tests(counts[:, pair], exact_lrth=exact, exact_others=False, tables=tables)
        significant = tests["mlog10p_lrth"] > QC_MLOG10P
        failed |= significant
        differ |= significant & (tests["mlog10p_robust"] > SUPPORT_MLOG10P)
    return {Flag.CONTROL_GROUPS: failed, Flag.SUSPECT_GENOTYPING: differ}


def flag_snps(
    counts: np.ndarray,
    tests: Mapping[str, np.ndarray],
    failures: Mapping[Flag, np.ndarray],
    threshold: float,
) -> np.ndarray:
    """Add to the given `failures` what the tests show. `threshold` is genome-wide -log10 p."""
    bits = np.zeros(len(counts), np.uint16)

    def mark(flag: Flag, rows: np.ndarray) -> None:
        bits[rows] |= np.uint16(flag)

    for flag, failed in failures.items():
        mark(flag, failed)
    rows = np.flatnonzero(tests["mlog10p_hwe_control"] > QC_MLOG10P)
    mark(Flag.HWE_CONTROL, rows)
    mark(Flag.CONTROL_ONLY_DISEQUILIBRIUM, rows[_control_only(counts[rows])])
    rows = np.flatnonzero(tests["mlog10p_hwe_case"] > QC_MLOG10P)
    mark(Flag.CASE_HET_EXCESS, rows[_overdominant(counts[rows])])
    mark(Flag.SUSPECT_GENOTYPING, np.flatnonzero(bits & np.uint16(ERRORS)))

    rows = np.flatnonzero(np.isnan(tests["beta"]))
    untested = np.isnan(tests["mlog10p_trend"][rows])
    constant = np.count_nonzero(counts[rows].sum(axis=1), axis=1) < 2
    one_group = counts[rows].sum(axis=2).min(axis=1) == 0
    mark(Flag.SEPARATION, rows[~untested])
    mark(Flag.MONOMORPHIC, rows[constant])
    mark(Flag.COLLINEAR, rows[untested & ~constant & ~one_group])
    rows = np.flatnonzero(tests["mlog10p_lrth"] > threshold)
    supported = tests["mlog10p_robust"][rows] > min(SUPPORT_MLOG10P, threshold)
    mark(Flag.SUPPORTED, rows[supported])
    mark(Flag.UNSUPPORTED, rows[~supported])
    return bits
