"""Every test that needs only the genotype counts of cases and controls."""

import math

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.logspace import LN10, log_tail_chi2_1
from cladescan.mixture import exact
from cladescan.mixture.exact import log_p_given_alleles, log_p_given_genotypes
from cladescan.mixture.hwe import log_p_hwe
from cladescan.mixture.statistics import (
    additive_fit,
    alleles,
    allelic_lrt,
    allelic_wald,
    genotypic_lrt,
    genotypic_wald,
    homozygote_excess,
    is_log_convex,
    log_tail_lrth,
    trend_score,
)
from cladescan.mixture.two_component import fit_mixture, log_tail_mixture

TESTS = (
    *("trend", "allelic_wald", "allelic_lrt", "genotypic"),
    *("hwe_case", "hwe_control", "lrth", "mixture", "robust"),
)
COLUMNS = (*(f"mlog10p_{test}" for test in TESTS), "beta", "se", "lrth_excess", "robust_excess")
_TREND, _WALD, _ALLELIC, _GENOTYPIC, _HWE_CASE, _HWE_CONTROL, _LRTH, _MIXTURE, _ROBUST = range(9)
_BETA, _SE, _LRTH_EXCESS, _ROBUST_EXCESS = range(9, 13)

EXACT_BELOW = 1e-3
AMPLE_COUNT = 1000  # With this many expected in all six cells, asymptotic tails are right.
_LOG_EXACT_BELOW = math.log(EXACT_BELOW)
_LOG_EXACT_ABOVE = math.log(1e-100)  # No decision turns on the last digits of a smaller p.


@kernel(allocates=False)
def _whole(counts: tuple[float, float, float]) -> tuple[int, int, int]:
    return int(counts[0] + 0.5), int(counts[1] + 0.5), int(counts[2] + 0.5)


@kernel(allocates=False)
def _test_tables(
    counts: np.ndarray,
    calibrated: bool,
    exact_below: np.ndarray,
    tables: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with ln p for the tests, then the other columns; it starts as NaN.

    `exact_below` holds the ln p under which LRT-H, and then the other tests, become exact.
    """
    for v in range(len(counts)):
        n = counts[v, 0, 0], counts[v, 0, 1], counts[v, 0, 2]
        m = counts[v, 1, 0], counts[v, 1, 1], counts[v, 1, 2]
        whole_n, whole_m = _whole(n), _whole(m)
        out[_HWE_CASE, v] = log_p_hwe(whole_n[0], whole_n[1], whole_n[2], tables[0])
        out[_HWE_CONTROL, v] = log_p_hwe(whole_m[0], whole_m[1], whole_m[2], tables[0])
        cases, controls, t = sum(n), sum(m), (n[0] + m[0], n[1] + m[1], n[2] + m[2])
        alt, ref = alleles(t)
        if min(cases, controls, alt, ref) <= 0:
            continue
        ample = min(cases, controls) * min(t) >= AMPLE_COUNT * sum(t)

        allelic, excess = allelic_lrt(n, m), homozygote_excess(n)
        out[_WALD, v] = log_tail_chi2_1(allelic_wald(n, m))
        out[_ALLELIC, v], out[_LRTH_EXCESS, v] = log_tail_chi2_1(allelic), excess
        out[_LRTH, v] = log_tail_lrth(allelic + excess)
        if _LOG_EXACT_ABOVE < out[_LRTH, v] < exact_below[0, v] and not ample:
            out[_LRTH, v] = log_p_given_alleles(allelic + excess, whole_n, whole_m, tables)
        mixture = fit_mixture(n, m)[0] if excess > 0 else allelic
        out[_MIXTURE, v] = log_tail_mixture(mixture, alt / (alt + ref), cases / controls)
        classes = (t[0] > 0) + (t[1] > 0) + (t[2] > 0)
        if classes == 1:
            continue

        trend, free = trend_score(n, m), genotypic_lrt(n, m)
        additive, out[_BETA, v], out[_SE, v] = additive_fit(n, m)
        robust = max(free, additive) if is_log_convex(n, m) else additive
        genotypic = free if calibrated else genotypic_wald(n, m)
        out[_TREND, v] = log_tail_chi2_1(trend)
        out[_GENOTYPIC, v] = -genotypic / 2 if classes == 3 else log_tail_chi2_1(genotypic)
        out[_ROBUST, v], out[_ROBUST_EXCESS, v] = log_tail_lrth(robust), robust - additive
        if not ample:
            for column, kind, stat in (
                (_TREND, exact.TREND, trend),
                (_GENOTYPIC, exact.GENOTYPIC, free),
                (_ROBUST, exact.ROBUST, robust),
            ):
                if _LOG_EXACT_ABOVE < out[column, v] < exact_below[1, v]:
                    out[column, v] = log_p_given_genotypes(kind, stat, whole_n, whole_m, tables)


def count_tests(
    counts: np.ndarray,
    *,
    calibrated: bool = True,
    exact_lrth: bool | np.ndarray = True,
    exact_others: bool | np.ndarray = True,
    tables: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The `COLUMNS` for (variants, 2, 3) counts of cases and controls; NaN where undefined.

    If `calibrated`, the genotypic test is a likelihood ratio and not Wald's, and p-values under
    `EXACT_BELOW` become exact tails. Expected counts have no exact tails: turn both kinds off,
    for all variants or for each.
    `tables` spares repeated calls the making of `exact.log_tables`.

    >>> tests = count_tests(np.array([[[1176, 667, 157], [1920, 960, 120]]]), calibrated=False)
    >>> tests["mlog10p_lrth"].round(2).tolist()
    [10.57]
    """
    counts = np.ascontiguousarray(counts, np.float64)
    if tables is None:
        tables = exact.log_tables(int(counts.sum(axis=(1, 2)).max(initial=0)))
    wanted = np.array([np.broadcast_to(on, len(counts)) for on in (exact_lrth, exact_others)])
    out = np.full((len(COLUMNS), len(counts)), np.nan)
    _test_tables(
        counts, calibrated, np.where(wanted & calibrated, _LOG_EXACT_BELOW, -np.inf), tables, out
    )
    out[: len(TESTS)] *= -1 / LN10
    np.abs(out[: len(TESTS)], out=out[: len(TESTS)])
    return dict(zip(COLUMNS, out, strict=True))
