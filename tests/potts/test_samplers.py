from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from cladescan.potts import graph
from cladescan.potts.car import CarChain, car_covariance, car_model
from cladescan.potts.car_moves import log_likelihood
from cladescan.potts.clusters import co_clustering, point_clusters
from cladescan.potts.fit import Effort, fit_potts
from cladescan.potts.prior import potts_prior
from cladescan.potts.sampler import PottsChain
from cladescan.potts.state import softplus_sum
from cladescan.potts.updates import binomial
from tests.naive import potts as naive
from validation.haplotype_peers import jags, largest_z
from validation.haplotype_studies import grid_study
from validation.haplotypes import HALVING, THREE_BY_THREE, car_levels

TWO_BY_THREE = ((1, 1), (1, 1, 1))


def shares(chain):
    chain.warm_up(200)
    return np.bincount(chain.draw(30_000, 3)["clusters"], minlength=7)[1:] / 30_000


def with_sex_and_offset(study):
    sex, offset = np.sign(study.trait.covariates), np.arange(len(study.alleles)) % 2 * 0.7
    return replace(study, trait=replace(study.trait, covariates=sex, offset=offset))


@pytest.mark.parametrize(
    ("study", "phased"),
    [
        (grid_study(150, -1, 3, THREE_BY_THREE, ploidy=1), True),
        (grid_study(120, -0.9, 1, TWO_BY_THREE, (1, 2)), True),
        (grid_study(60, -1, 2, TWO_BY_THREE, (1, 2), covariates=2), False),
        (with_sex_and_offset(grid_study(150, -1, 3, TWO_BY_THREE, (1, 1), covariates=1)), False),
    ],
    ids=["haploid 3x3", "phased", "unphased with covariates", "strata and an offset"],
)
def test_potts_chain_matches_enumeration(study, phased):
    haplotypes, data = study.collapsed(phased)
    weights = graph.nearest(haplotypes)
    prior = potts_prior(weights)
    exact = naive.log_cluster_posterior(data.groups, weights, prior.psi, HALVING, prior.scales)
    assert np.exp(exact).max() < 0.7  # Several numbers of clusters have mass.
    assert_allclose(
        shares(PottsChain(data, prior, np.random.default_rng(1))), np.exp(exact), atol=0.01
    )


def test_potts_chain_without_an_intercept_matches_enumeration():
    haplotypes, data = grid_study(150, -0.9, 1, TWO_BY_THREE, (1, 2)).collapsed()
    weights = graph.allele_count(haplotypes)
    prior = potts_prior(weights, paper=True)._replace(scales=np.array([2.0]))
    exact = naive.log_cluster_posterior(
        data.groups, weights, prior.psi, np.full(6, 1 / 6), [2.0], False
    )
    assert_allclose(
        shares(PottsChain(data, prior, np.random.default_rng(1))), np.exp(exact), atol=0.01
    )


def test_without_the_likelihood_the_chain_returns_the_prior():
    haplotypes, data = grid_study(150, -2, 1, THREE_BY_THREE).collapsed()
    weights = graph.nearest(haplotypes)
    chain = PottsChain(data, potts_prior(weights), np.random.default_rng(1))
    chain.power = 0.0
    labels, log_prior = naive.partition_prior(weights, chain.prior.psi, HALVING)
    assert_allclose(shares(chain), np.bincount(labels.max(axis=1), np.exp(log_prior)), atol=0.01)


@pytest.mark.parametrize(("people", "phased"), [(100, True), (1500, True), (600, False)])
def test_bayes_factor_matches_enumeration_however_large(people, phased):
    haplotypes, data = grid_study(people, -1, 1, TWO_BY_THREE, (1, 2)).collapsed(phased)
    weights = graph.nearest(haplotypes)
    prior = potts_prior(weights)
    log_one = naive.log_cluster_posterior(data.groups, weights, prior.psi, HALVING, prior.scales)[0]
    exact = np.log10(np.expm1(-log_one) / (1 / prior.chance_of_one_cluster() - 1))
    found = fit_potts(data, prior, Effort())[1]
    assert found.log10 == pytest.approx(exact, abs=0.25)
    assert not found.is_bound


def test_fragments_of_one_effect_are_one_cluster():
    rng = np.random.default_rng(1)
    labels = np.c_[np.zeros((500, 3), int), rng.integers(1, 5, (500, 9))]
    levels = np.c_[np.full(500, -1), rng.normal(0, 0.05, (500, 4))]
    effects = np.take_along_axis(levels, labels, axis=1)
    assert point_clusters(co_clustering(labels), effects, np.ones(12)).tolist() == [1] * 3 + [2] * 9


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (7, 0.95), (40, 0.01), (5000, 0.4)])
def test_binomial_has_the_right_law(trials, chance):
    draws = [binomial(trials, chance, (i + 0.5) / 20_000) for i in range(20_000)]
    expected = stats.binom.pmf(np.arange(trials + 1), trials, chance)
    assert_allclose(np.bincount(draws, minlength=trials + 1) / 20_000, expected, atol=1e-4)


@pytest.mark.parametrize("own", [0.5, 1e30])
@pytest.mark.parametrize("most", [1, 4])
def test_softplus_sum_matches_its_definition(own, most):
    rng = np.random.default_rng(1)
    rest, times = rng.random(400), rng.integers(1, most + 1, 400).astype(float)
    expected = times[:300] @ np.log1p(rest[:300] * own)
    assert softplus_sum(rest, times, 300, own) == pytest.approx(expected)


def test_car_likelihood_and_score_match_their_definition():
    _, data = grid_study(300, -1, 1, covariates=2).collapsed(phased=False)
    groups = data.groups
    group = np.repeat(np.arange(len(groups.cases)), np.diff(groups.start))

    def textbook(point):
        predictor = (
            point[groups.first] + point[groups.second] + groups.covariates[group] @ point[16:]
        )
        risk = np.bincount(group, groups.weight * expit(predictor))
        fit = groups.cases @ np.log(risk) + groups.controls @ np.log(1 - risk)
        return fit - point[16:] @ point[16:] / 50

    point, score = np.random.default_rng(1).normal(size=18), np.empty(18)
    assert log_likelihood(groups, point, score, True) == pytest.approx(textbook(point))
    slopes = [(textbook(point + h) - textbook(point - h)) / 2e-5 for h in 1e-5 * np.eye(18)]
    assert_allclose(score, slopes, atol=1e-5)


def test_car_agrees_with_jags(program):
    program("jags")
    study = grid_study(700, -2, 1)
    theirs = jags(study, "car", 1000).levels
    assert largest_z(car_levels(study, "car", 5000), theirs) < 4
    assert largest_z(car_levels(study, "car", 5000) * 1.1, theirs) > 4


@pytest.mark.parametrize("bym", [False, True])
def test_smooth_posterior_matches_weighted_draws_from_the_prior(bym):
    haplotypes, data = grid_study(40, -1.5, 4, TWO_BY_THREE, (1, 2)).collapsed(phased=False)
    weights, groups, rng = graph.nearest(haplotypes), data.groups, np.random.default_rng(1)
    size = 300_000
    share = (rng.integers(6, size=(size, 1)) + 0.5) / 6 if bym else 1
    spatial = rng.multivariate_normal(np.zeros(6), car_covariance(weights), size)
    sigma = np.abs(rng.normal(size=(size, 1)))
    level = sigma * (share**0.5 * spatial + (1 - share) ** 0.5 * rng.normal(size=(size, 6)))
    level += rng.uniform(-2, 1.2, (size, 1)) - level.mean(axis=1, keepdims=True)
    risk = expit(level[:, groups.first] + level[:, groups.second]) * groups.weight
    risk = np.add.reduceat(risk, groups.start[:-1], axis=1)
    fit = np.exp(np.log(risk) @ groups.cases + np.log1p(-risk) @ groups.controls)

    chain = CarChain(car_model(data, weights, bym=bym), rng)
    chain.warm_up(300)
    draws = chain.draw(40_000, 1)
    found = np.c_[draws["effect"] + draws["baseline"][:, None], draws["scale"]].mean(axis=0)
    assert_allclose(found, fit @ np.c_[level, sigma] / fit.sum(), atol=0.03)


def test_car_prior_has_the_papers_conditionals_and_frees_separate_pieces():
    weights = graph.allele_count(np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [2, 2, 2]]))
    linked = weights[:3, :3]
    precision = np.linalg.pinv(car_covariance(linked, scaled=False), rcond=1e-9)
    assert_allclose(precision, np.diag(linked.sum(axis=1)) - linked, atol=1e-9)
    covariance = car_covariance(weights)
    assert covariance[3].tolist() == [0, 0, 0, 1]
    assert np.prod(np.diag(covariance)[:3] - 1) == pytest.approx(1)
