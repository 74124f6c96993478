import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from cladescan.mixture import exact
from cladescan.mixture.count_tests import TESTS, count_tests
from cladescan.mixture.hwe import log_p_hwe
from cladescan.mixture.two_component import estimate_mixture, fit_mixture, log_tail_mixture
from tests.naive import single_snp as naive

TABLES = exact.log_tables(600_000)


def groups(most):
    return st.tuples(*[st.integers(0, most)] * 3).filter(sum)


def floats(counts):
    return tuple(map(float, counts))


@pytest.fixture(scope="module")
def expected(shared):
    path = shared / "expected" / "single_snp_expected.tsv"
    table = pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)
    assert len(table) == 44
    return table, table.select("n0", "n1", "n2", "m0", "m1", "m2").to_numpy().reshape(-1, 2, 3)


@pytest.mark.parametrize("test", sorted(set(TESTS) - {"mixture"}))
def test_asymptotic_p_values_match_the_reference_tables(expected, test):
    table, counts = expected
    reference = table[f"{'wald2' if test == 'genotypic' else test}_mlog10p"].to_numpy()
    ours = count_tests(counts, calibrated=False)[f"mlog10p_{test}"]
    assert_allclose(ours, reference, rtol=1e-8, atol=2e-6)


@pytest.mark.parametrize("test", ["lrth", "robust"])
def test_exact_tails_match_the_reference_tables(expected, test):
    table, counts = expected
    default = count_tests(counts)[f"mlog10p_{test}"]
    for row, (n, m), shown in zip(table.iter_rows(named=True), counts, default, strict=True):
        reference, stat = row[f"{test}_exact_mlog10p"], row[f"{test}_stat"]
        if reference is not None:
            arguments = stat, tuple(n), tuple(m), TABLES
            if test == "lrth":
                log_p = exact.log_p_given_alleles(*arguments)
            else:
                log_p = exact.log_p_given_genotypes(exact.ROBUST, *arguments)
            assert -log_p / np.log(10) == pytest.approx(reference, abs=1e-5), row["name"]
            wanted = reference if row[f"{test}_mlog10p"] > 3 else row[f"{test}_mlog10p"]
            assert shown == pytest.approx(wanted, abs=1e-5), row["name"]


@given(groups(7), groups(7), st.sampled_from(["trend", "genotypic", "robust"]))
def test_exact_tails_given_genotypes_match_enumeration(n, m, test):
    assume(np.count_nonzero(np.add(n, m)) > 1)
    statistic, tables = getattr(naive, test), (np.array(n), np.array(m))
    kind = getattr(exact, test.upper())
    ours = exact.log_p_given_genotypes(kind, statistic(*tables), n, m, TABLES)
    assert_allclose(np.exp(ours), naive.p_given_genotypes(statistic, *tables), rtol=1e-6)


@settings(max_examples=150)
@given(groups(60), groups(400))
def test_exact_lrth_matches_enumeration(n, m):
    ours = exact.log_p_given_alleles(naive.lrth(np.array(n), np.array(m)), n, m, TABLES)
    assert_allclose(np.exp(ours), naive.p_given_alleles(np.array(n), np.array(m)), rtol=1e-6)


@given(groups(120))
def test_hardy_weinberg_matches_enumeration(n):
    assert_allclose(log_p_hwe(*n, TABLES[0]), np.log(naive.hwe_p(np.array(n))), atol=1e-7)


@given(groups(3000), groups(3000))
def test_swapping_alleles_changes_only_the_sign(n, m):
    counts = np.array([[n, m]])
    tests, swapped = count_tests(counts), count_tests(counts[:, :, ::-1])
    for name, values in tests.items():
        assert_allclose(-values if name == "beta" else values, swapped[name], rtol=1e-6, atol=1e-5)


def test_calibrated_genotypic_test_is_the_g_test():
    counts = np.array([[40, 45, 15], [60, 50, 12]])
    p = stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue
    assert_allclose(count_tests(counts[None])["mlog10p_genotypic"], -np.log10(p))


@pytest.mark.parametrize(
    ("n", "m", "fitted"),
    [
        ((1176, 667, 157), (1920, 960, 120), (47.482891, 0.100371, 0.650829, 0.2)),
        ((1060, 680, 260), (1470, 1260, 270), (43.807865, 0.053219, 1, 0.284774)),
    ],
)
def test_mixture_fit_matches_reference_values(n, m, fitted):
    assert_allclose(fit_mixture(floats(n), floats(m)), fitted, atol=1e-6)


@given(groups(200), groups(200))
def test_no_optimiser_beats_the_closed_form_mixture(n, m):
    stat, *parameters = fit_mixture(floats(n), floats(m))
    n, m = np.array(n), np.array(m)
    best = naive.mixture_likelihood(n, m, *np.clip(parameters, 0, 1))
    assert_allclose(2 * (best - naive.binomial(n + m)), stat, atol=1e-7)
    assert stat <= naive.lrth(n, m) + 1e-7
    for start in ((0.2, 0.9, 0.4), (0.2, 0.1, 0.6), (0.9, 0.5, 0.5)):
        found = optimize.minimize(
            lambda x: -naive.mixture_likelihood(n, m, *x), start, bounds=[(1e-6, 1 - 1e-6)] * 3
        )
        assert -found.fun <= best + 1e-6


@pytest.mark.parametrize("stat", [0.0, 0.3, 4.0, 40.0, 900.0])
@pytest.mark.parametrize(("p", "ratio"), [(0.5, 0.01), (0.02, 0.67), (0.3, 100.0)])
def test_mixture_null_matches_owens_t(stat, p, ratio):
    c = np.sqrt((1 + ratio) / (2 * p * (1 - p)))
    phi = np.arctan(c * p) + np.arctan(c * (1 - p))
    tail = stats.chi2.sf(stat, 1) / 2 + phi / (2 * np.pi) * np.exp(-stat / 2)
    tail += 2 * special.owens_t(np.sqrt(stat), np.tan((np.pi - phi) / 2))
    assert_allclose(log_tail_mixture(stat, p, ratio), np.log(tail), atol=1e-5)


@pytest.mark.parametrize(
    "n", [(1176, 667, 157), (1125, 750, 125), (1400, 540, 60), (1200, 600, 200)]
)
def test_mixture_intervals_match_a_dense_grid(n):
    n, m = np.array(n), np.array([1920, 960, 120])
    pi, theta, theta0 = np.ogrid[0:1:401j, 0:1:401j, 0.18:0.22:17j]
    surface = naive.mixture_likelihood(n, m, pi, theta, theta0)
    inside = surface >= surface.max() - stats.chi2.ppf(0.95, 1) / 2
    ours = estimate_mixture(np.array([[n, m]]))
    for name, grid in (("pi", pi), ("theta", theta)):
        values = np.broadcast_to(grid, inside.shape)[inside]
        ends = ours[f"{name}_low"][0], ours[f"{name}_high"][0]
        assert_allclose(ends, (values.min(), values.max()), atol=0.01)
