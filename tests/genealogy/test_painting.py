import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from cladescan.core.simd import aligned_zeros
from cladescan.core.trees import LocalTrees
from cladescan.genealogy import painting
from cladescan.genealogy.builders import build_merges
from cladescan.genealogy.fit import best_clade_r2
from cladescan.genealogy.linkage import FAR, average_linkage, in_order_of_height
from cladescan.genealogy.posteriors import distances, make_blocks, sweep
from cladescan.genealogy.prior import branch_prior
from cladescan.simulation.founders import coalescent_panel
from tests.naive.painting import copying_posterior


def padded(size):
    return -(-size // 16) * 16


def cluster(distance):
    size = len(distance)
    matrix = np.full((padded(size),) * 2, FAR)
    matrix[:size, :size] = distance + FAR * np.eye(size)
    children, heights = np.empty((1, size - 1, 2), np.int32), np.empty((1, size - 1), np.float32)
    average_linkage(matrix, children[0], heights[0])
    return in_order_of_height(children, heights)[0]


@pytest.fixture(scope="module")
def world():
    return coalescent_panel(40, 1_500_000, np.random.default_rng(1))


@pytest.mark.parametrize("size", [2, 5, 16, 37])
def test_distances_match_the_textbook(size):
    rng, width = np.random.default_rng(size), padded(size)
    minor = np.zeros((40, width), np.uint8)
    minor[:, :size] = rng.random((40, size)) < 0.25
    first_site, stops = np.array([0, 1, 13, 16, 17, 25, 31, 40]), np.array([0, 3, 3, 7])
    switch, before, after = (rng.uniform(0.001, 0.3, n).astype(np.float32) for n in (8, 4, 4))
    blocks = make_blocks(minor, size, np.full(40, 0.1), np.full(40, 0.5), first_site)
    posterior, matrix = aligned_zeros(4, width // 16, width, 16), aligned_zeros(width, width)
    state, table = aligned_zeros(width * 16 + 256), aligned_zeros(5000 * 16)
    for group in range(width // 16):
        sweep(blocks, size, group, 1, switch[:-1], stops, before, state, table, posterior)
        sweep(blocks, size, group, -1, switch[1:], stops, after, state, table, posterior)
    block_of, apart = np.repeat(np.arange(7), np.diff(first_site)), ~np.eye(size, dtype=bool)
    for k, stop in enumerate(stops):
        model = block_of, switch, stop, before[k], after[k], 0.1, 0.5
        copies = np.array([copying_posterior(minor[:, :size], i, *model) for i in range(size)])
        one_way = np.log2(copies.max(axis=1, keepdims=True) / (copies + ~apart))
        distances(posterior[k], size, state, matrix)
        np.testing.assert_allclose(
            matrix[:size, :size][apart], (one_way + one_way.T)[apart], atol=1e-4
        )


@pytest.mark.parametrize("size", [2, 3, 17, 130])
def test_linkage_matches_scipy(size):
    gaps = pdist(np.random.default_rng(size).normal(size=(size, 4)))
    np.testing.assert_array_equal(cluster(squareform(gaps)), linkage(gaps, "average")[:, :2])


@pytest.mark.parametrize("seed", range(20))
def test_ties_and_asymmetry_still_give_a_tree(seed):
    children = cluster(np.random.default_rng(seed).integers(1 + seed % 4, size=(30, 30)))
    assert sorted(children.ravel()) == list(range(58))
    assert (children.max(axis=1) < np.arange(30, 59)).all()


@pytest.mark.parametrize("sample", [0, 1])
def test_a_tree_depends_on_its_position_alone(world, sample, monkeypatch):
    panel, genetic_map = world
    grid = np.arange(5_000, 400_000, 5_000)
    whole = build_merges(panel, genetic_map, grid, sample=sample)
    monkeypatch.setattr(painting, "BATCH_BYTES", 20_000)
    near = panel.take(panel.variants.pos < 1_400_000)
    some = build_merges(near, genetic_map, grid[::-3], sample=sample, threads=2)
    np.testing.assert_array_equal(some, whole[::-3])


def test_samples_differ_by_seed_and_the_best_tree_does_not(world):
    def trees(seed, sample):
        return build_merges(*world, np.array([700_000]), seed=seed, sample=sample).tobytes()

    assert trees(1, 0) == trees(2, 0)
    assert len({trees(1, 0), trees(1, 1), trees(1, 2), trees(2, 1)}) == 4


def test_a_stretch_without_sites_still_has_a_tree(world):
    children = build_merges(*world, np.array([9_000_000]))
    assert sorted(children.ravel()) == list(range(78))


def test_hidden_variants_are_nearly_clades(world):
    panel, genetic_map = world
    hidden = np.arange(len(panel.variants)) % 10 == 0
    alleles = panel.haplotypes[hidden]
    children = build_merges(panel.take(~hidden), genetic_map, panel.variants.pos[hidden])
    found = best_clade_r2(children, np.arange(len(alleles)), alleles)
    trees = LocalTrees(panel.variants.pos[hidden], children, branch_prior(children, "length"))
    by_definition = [
        (np.corrcoef(alleles[v], trees.clades(v))[0, 1:] ** 2).max() for v in range(30)
    ]
    np.testing.assert_allclose(found[:30], by_definition)
    assert found[alleles.sum(axis=1) > 1].mean() > 0.85


def test_priors_follow_their_definitions(world):
    children = build_merges(*world, np.array([500_000]))
    length, alive = np.zeros(79), set(range(40))
    for node, pair in enumerate(children[0], 40):
        length[list(alive)] += 2 / (len(alive) * (len(alive) - 1))
        alive = alive - set(pair) | {node}
    share = LocalTrees(np.zeros(1), children, np.zeros((1, 78))).clades(0).mean(axis=1)
    rare = length[:-1] / np.sqrt(share * (1 - share))
    for kind, weight in {"length": length[:-1], "uniform": np.ones(78), "rare": rare}.items():
        np.testing.assert_allclose(
            branch_prior(children, kind)[0], weight / weight.sum(), rtol=1e-5
        )
