from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from cladescan import InputError, Samples, Study, Trait, Variants
from cladescan.mixture.count_tests import count_tests
from cladescan.mixture.counts import count_genotypes, count_packed
from cladescan.mixture.regression_tests import COLUMNS, RegressionTests


def as_study(calls, **matrices):
    names = np.full(len(calls), "x", object)
    variants = Variants("1", np.arange(len(calls)), names, names, names)
    samples = Samples(np.arange(calls.shape[1]).astype(str).astype(object))
    return Study(variants, samples, calls.astype(np.int8), **matrices)


def simulated(people=1500, variants=12, missing=0.05):
    rng = np.random.default_rng(5)
    calls = rng.binomial(2, rng.uniform(0.15, 0.85, (variants, 1)), (variants, people))
    covariates = rng.normal(size=(people, 3)) * [1, 1e4, 1e-3] + [0, 2e5, 0]
    covariates[:, 0] += 0.5 * calls[0]
    offset = rng.normal(0, 0.3, people)
    eta = covariates[:, 0] + 0.4 * calls[1] + 0.9 * (calls[2] == 2) + offset - 1.5
    values = (rng.random(people) < 1 / (1 + np.exp(-eta))).astype(float)
    values[:20] = np.nan
    calls[rng.random(calls.shape) < missing] = -1
    return as_study(calls), Trait("t", values, True, covariates, offset=offset)


def by_statsmodels(trait, g, hom):
    used = trait.observed & ~np.isnan(g)
    design = np.column_stack([np.ones(len(g)), stats.zscore(trait.covariates), g, hom])[used]
    null, additive, full = (
        sm.Logit(trait.values[used], design[:, :terms], offset=trait.offset[used]).fit(disp=0)
        for terms in (-2, -1, None)
    )
    trend, free = 2 * (additive.llf - null.llf), 2 * (full.llf - null.llf)
    robust = free if full.params[-1] > 0 else trend
    tails = stats.chi2.sf(trend, 1), stats.chi2.sf(free, 2), stats.chi2.sf(robust, [1, 2]).mean()
    return *-np.log10(tails), additive.params[-1], additive.bse[-1], robust - trend


def as_rows(tests):
    return np.column_stack([tests[name] for name in COLUMNS])


@pytest.mark.parametrize("missing", [0, 0.15])
def test_refits_match_statsmodels_and_the_screen_is_close(missing):
    study, trait = simulated(missing=missing)
    expected = np.array([by_statsmodels(trait, g, g == 2) for g in study.expected_counts()])
    null = RegressionTests(trait)
    assert_allclose(as_rows(null.test(study, 1)), expected, rtol=1e-4, atol=1e-6)
    screened = as_rows(null.test(study, 0.01))
    matters = expected[:, :3].max(axis=1) > 2.1
    assert 0 < matters.sum() < len(matters)
    assert_allclose(screened[matters], expected[matters], rtol=1e-4, atol=1e-6)
    assert_allclose(screened, expected, rtol=0.03, atol=0.03)


def test_imputed_data_is_tested_on_its_probabilities():
    study, trait = simulated(missing=0)
    rng = np.random.default_rng(1)
    chances = 0.6 * np.eye(3)[study.calls] + 0.4 * rng.dirichlet([1, 1, 1], study.calls.shape)
    chances[:, 30:60] = np.nan
    dosages, hom = (chances @ [0, 1, 2]).astype(np.float32), chances[..., 2].astype(np.float32)
    study = replace(study, calls=np.full_like(study.calls, -1), dosages=dosages, prob_hom=hom)
    expected = [by_statsmodels(trait, *pair) for pair in zip(dosages, hom, strict=True)]
    assert_allclose(as_rows(RegressionTests(trait).test(study, 1)), expected, rtol=1e-4, atol=1e-5)
    everyone = np.ones((1, len(study.samples)), bool)
    assert_allclose(count_genotypes(study, everyone)[:, 0], np.nansum(chances, axis=1), rtol=1e-6)


def test_without_covariates_it_matches_the_count_tests_even_under_separation():
    rng = np.random.default_rng(2)
    sparse = rng.dirichlet([0.25] * 3, (400, 2))
    counts = rng.multinomial([60, 300], sparse)
    calls = np.array([np.repeat([0, 1, 2] * 2, table.ravel()) for table in counts])
    ours = RegressionTests(Trait("t", np.repeat([1.0, 0], [60, 300]), True)).test(
        as_study(calls), 1
    )
    expected = count_tests(counts, exact_lrth=False, exact_others=False)
    assert np.isnan(expected["beta"]).sum() > 20
    for name in ("mlog10p_genotypic", "mlog10p_robust", "beta", "se"):
        assert_allclose(ours[name], expected[name], rtol=1e-3, atol=1e-4)


def test_a_snp_that_is_a_covariate_has_no_test():
    study, trait = simulated(missing=0)
    trait = replace(trait, covariates=np.column_stack([trait.covariates, study.calls[3]]))
    assert np.isnan(RegressionTests(trait).test(study, 1)["mlog10p_robust"]).nonzero()[0] == [3]


def test_covariates_that_encode_the_trait_are_refused():
    _, trait = simulated()
    with pytest.raises(InputError, match="determined by its covariates"):
        RegressionTests(replace(trait, covariates=trait.values[:, None]))


@pytest.mark.parametrize("people", [1, 31, 32, 33, 127, 1030])
def test_popcounts_match_plain_counting(people):
    rng = np.random.default_rng(people)
    packed = rng.integers(0, 256, (9, (people + 3) // 4), np.uint8)
    codes = (packed[:, :, None] >> np.arange(0, 8, 2) & 3).reshape(9, -1)[:, :people]
    calls, members = np.array([2, -1, 1, 0])[codes], rng.random((3, people)) < 0.4
    expected = np.einsum("vpg,kp->vkg", calls[..., None] == np.arange(3), members.astype(int))
    rows = np.array([8, 0, 3])
    assert_array_equal(count_packed(packed, rows, members), expected[rows])
    assert_array_equal(count_genotypes(as_study(calls), members), expected)
