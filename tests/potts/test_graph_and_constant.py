import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

from cladescan.core.trees import LocalTrees
from cladescan.potts import constant, graph
from cladescan.potts.prior import potts_prior
from tests.naive import potts as naive
from validation.haplotypes import KNOWN_CONSTANTS


def grid(side):
    return np.indices((side, side)).reshape(2, -1).T


@pytest.mark.parametrize(("side", "expected"), KNOWN_CONSTANTS.items())
def test_exact_constant_matches_values_computed_elsewhere(side, expected):
    found = constant.exact(graph.shared_allele(grid(side)), np.array([0.5, 1.0]), 4)
    assert_allclose(found[1:].T, expected, atol=1e-6, rtol=0)


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 7))
def test_exact_constant_matches_enumeration_on_weighted_graphs(seed, size, most):
    weights = np.triu(np.random.default_rng(seed).integers(0, 40, (size, size)), 1) / 2
    weights, psi = weights + weights.T, np.array([0, 0.03, 1])
    assert_allclose(
        constant.exact(weights, psi, most), naive.log_constants(weights, psi, most), atol=1e-9
    )


def test_integration_crosses_the_phase_transition():
    weights, psi = graph.shared_allele(grid(4)), np.linspace(0, 1, 11)
    found = constant.integrated(weights, psi, 4, np.random.default_rng(1))
    assert_allclose(found, constant.exact(weights, psi, 4), atol=0.1)


@pytest.mark.parametrize(
    ("name", "chance"), [("geometric", [4, 2, 1]), ("uniform", [1, 1, 1]), ("poisson", [6, 9, 9])]
)
def test_prior_chance_of_one_cluster(name, chance):
    weights = graph.shared_allele(grid(2))
    prior = potts_prior(weights, cluster_prior=name, max_clusters=3, poisson_mean=3)
    _, log_prior = naive.partition_prior(weights, prior.psi, np.array(chance) / sum(chance))
    assert prior.chance_of_one_cluster() == pytest.approx(np.exp(log_prior[0]))


def test_the_default_graph_is_the_papers_on_a_full_grid():
    assert_array_equal(graph.nearest(grid(4)), graph.shared_allele(grid(4)))


def test_graphs_on_a_worked_example():
    haplotypes = np.array([[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    upper = np.triu_indices(4, 1)
    assert graph.allele_count(haplotypes)[upper].tolist() == [3, 2, 0, 3, 1, 2]
    assert graph.shared_allele(haplotypes)[upper].tolist() == [1, 1, 0, 1, 1, 1]
    assert graph.nearest(haplotypes)[upper].tolist() == [1, 0, 0, 1, 0, 0.5]


@given(st.integers(0, 10**6))
def test_the_default_graph_is_connected_and_sparse_for_many_snps(seed):
    haplotypes = np.unique(np.random.default_rng(seed).integers(2, size=(40, 25)), axis=0)
    weights = graph.nearest(haplotypes)
    assert_array_equal(weights, weights.T)
    assert connected_components(weights)[0] == 1
    assert np.mean(weights > 0) < 0.25 < 0.9 < graph.shared_allele(haplotypes).mean()


def test_kinship_falls_with_the_size_of_the_joining_clade():
    merges = np.array([[[0, 1], [2, 3], [6, 4], [7, 5], [8, 9]]])
    weights = graph.kinship(LocalTrees(np.array([1]), merges, np.ones((1, 10))), np.eye(6))
    assert_allclose(weights[0], [0, 1, 0, 0, 0.5, 0.2])
