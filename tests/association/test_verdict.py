import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from cladescan.association import pair_odds
from cladescan.association.effects import Refits, estimate_effects, mixture_quantile
from cladescan.association.heterogeneity import OneAlleleNull
from cladescan.association.null_model import fit_null
from cladescan.association.regression import expit
from cladescan.association.terms import make_terms
from cladescan.core.traits import Trait


def linked_genotypes(rng, sites, people):
    """Mosaics of 12 founder haplotypes."""
    founders = rng.random((sites, 12)) < rng.uniform(0.1, 0.5, (sites, 1))
    founders[np.arange(sites), np.arange(sites) % 12] = True
    founders[np.arange(sites), (np.arange(sites) + 5) % 12] = False
    return founders[:, rng.integers(12, size=(people, 2))].sum(axis=2).astype(np.float32)


def terms_of(dosages, values, binary, covariates=None, effect_sd=None):
    model = fit_null(Trait("t", values, binary, covariates), effect_sd)
    return make_terms(model, dosages, np.full(len(dosages), 1 / len(dosages)), by_frequency=True)


@pytest.mark.parametrize("count", [5, 16, 29])
def test_pair_odds_match_the_textbook(count):
    rng = np.random.default_rng(count)
    rows = rng.normal(size=(count, 40)) + rng.normal(size=40)
    v, u = rows @ rows.T, rows @ rng.normal(size=40) * 1.5
    prior, effect_variance, slack, place, log_lead = rng.uniform(0.1, 2, (5, count))
    known = rng.integers(2, size=count)
    vectors = (v, np.diag(v), prior, effect_variance, slack, known, place)
    pairs, out = pair_odds.Pairs(*map(pair_odds.padded, vectors)), np.empty(1)
    pair_odds.log_pair_odds(pairs, 0.5, pair_odds.padded(u[None]), log_lead[None].astype("f4"), out)

    seconds, repairs = [], []
    for a in range(count):
        score, rest = u - v[a] * u[a] / (v[a, a] + 0.5), np.diag(v) - v[a] ** 2 / (v[a, a] + 0.5)
        chi2 = score**2 / (rest + 1 / effect_variance)
        excess = chi2 + u[a] ** 2 / (v[a, a] + 0.5) - (u**2 / (np.diag(v) + 0.5)).max()
        chi2 -= np.maximum(excess, 0) * (1 - rest / (rest + slack))
        log_bf = (chi2 - np.log1p(rest * effect_variance)) / 2
        weight = prior * (0.05 + 1 / (1 + (place - place[a]) ** 2))
        seconds.append(logsumexp(log_bf, b=weight / weight.sum()))
        size = np.diag(v) / v[a, a]
        weight = prior * (size < 1) / (1 + (size / 0.35) ** 2)
        merged = np.eye(count)[a] + np.diag(np.where(2 * v[a] > np.diag(v), -1, 1))
        gain = (merged @ u) ** 2 / (np.diag(merged @ v @ merged.T) + 0.5) - u[a] ** 2 / (
            v[a, a] + 0.5
        )
        repairs.append(
            np.log(
                0.7
                + 0.3
                * weight
                @ ((1 - known[a] * known) * np.exp(gain / 2))
                / (weight.sum() + 1e-30)
            )
        )
    two, one = (logsumexp(each, b=softmax(log_lead)) for each in (seconds, repairs))
    assert out[0] == pytest.approx(two - one, abs=1e-3)


@pytest.mark.parametrize("binary", [True, False])
def test_effects_under_a_flat_prior_match_statsmodels(binary):
    rng = np.random.default_rng(1)
    dosages, x = rng.binomial(2, 0.3, (6, 3000)).astype(np.float32), rng.normal(size=(3000, 2))
    liability = [0.7, -0.6] @ dosages[[1, 4]] + x[:, 0] + rng.logistic(size=3000)
    values = 1.0 * (liability > 0) if binary else 5 * liability
    effects = estimate_effects(Refits(terms_of(dosages, values, binary, x, 5)), np.array([1, 4]))
    design = sm.add_constant(np.column_stack((dosages[[1, 4]].T, x)))
    fit = sm.Logit(values, design).fit(disp=0) if binary else sm.OLS(values, design).fit()
    assert [effect.beta for effect in effects] == pytest.approx(fit.params[1:3], rel=1e-3)
    intervals = np.array([(effect.low, effect.high) for effect in effects])
    assert intervals == pytest.approx(fit.conf_int()[1:3], rel=2e-3)
    assert [effect.credible.tolist() for effect in effects] == [[1], [4]]


def test_a_nested_mutation_is_measured_against_carrying_neither():
    rng = np.random.default_rng(2)
    kind = rng.choice(3, (20_000, 2), p=[0.6, 0.3, 0.1])
    dosages = np.array([(kind >= 1).sum(axis=1), (kind == 2).sum(axis=1)], np.float32)
    ill = rng.random(20_000) < expit(np.log([1, 1.5, 0.5])[kind].sum(axis=1))
    effects = estimate_effects(Refits(terms_of(dosages, 1.0 * ill, True)), np.array([0, 1]))
    assert np.exp([effect.beta for effect in effects]) == pytest.approx([1.5, 0.5], rel=0.1)


def test_a_refit_bayes_factor_is_the_ratio_of_marginal_likelihoods():
    rng = np.random.default_rng(3)
    dosages = linked_genotypes(rng, 3, 200)
    terms = terms_of(dosages, dosages[0] + 2 * rng.normal(size=200), False)
    d, y = terms.centred[:2].astype(float), terms.model.residual
    spread = np.eye(200) + d.T * terms.effect_variance[:2] @ d
    expected = multivariate_normal.logpdf(y, cov=spread) - norm.logpdf(y).sum()
    assert Refits(terms).log_bf(np.array([0, 1])) == pytest.approx(expected, abs=1e-3)


def test_quantiles_of_a_mixture():
    weights, means, sds = np.array([[0.3, 0.7], [-1, 2], [0.5, 1]])
    found = mixture_quantile(weights, means, sds, 0.2)
    assert weights @ norm.cdf(found, means, sds) == pytest.approx(0.2)


@pytest.mark.parametrize("case_share", [0.5, 0.05, None])
def test_p_values_hold_their_level_with_one_allele_and_fall_with_two(case_share):
    rng = np.random.default_rng(4)
    dosages, x = linked_genotypes(rng, 30, 3000), rng.normal(size=(3000, 1))
    centred = dosages - dosages.mean(axis=1, keepdims=True)

    def p_value(genetic):
        liability = genetic + x[:, 0] / 2 + rng.logistic(size=3000)
        values = (
            1.0 * (liability > np.quantile(liability, 1 - case_share)) if case_share else liability
        )
        terms = terms_of(dosages, values, bool(case_share), x)
        return OneAlleleNull(terms, np.arange(30) * 1000, np.zeros(30), rng).test(200)[0]

    assert sum(p_value(0.6 * centred[site]) <= 0.05 for site in range(30)) <= 4
    apart = abs(np.corrcoef(dosages)[0]).argmin()
    assert p_value(1.2 * centred[0] - 0.9 * centred[apart]) < 0.02
