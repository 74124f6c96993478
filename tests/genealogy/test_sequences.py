import msprime
import numpy as np
import pytest
import tskit

from cladescan.core.trees import LocalTrees
from cladescan.genealogy.builders import build_merges
from cladescan.genealogy.prior import branch_prior
from cladescan.genealogy.sequences import covered, from_sequence, nearest_covered, to_tables
from cladescan.simulation.founders import coalescent_panel


def weighted_clades(sequence, position, kind="length", tips=None):
    """{tips below a branch: its prior}, over the branches that have any."""
    tips = sequence.samples() if tips is None else tips
    children, times = from_sequence(sequence, tips, np.array([position]))
    trees = LocalTrees(np.array([position]), children, branch_prior(children, kind, times))
    assert (children[0].max(axis=1) < np.arange(len(tips), 2 * len(tips) - 1)).all()
    pairs = zip(trees.clades(0), trees.prior[0], strict=True)
    return {frozenset(tips[clade].tolist()): prior for clade, prior in pairs if prior > 0}


def tskit_clades(tree, tips):
    clades = {frozenset(tree.samples(node)) & set(tips) for node in tree.nodes()}
    return clades - {frozenset(), frozenset(tips)}


@pytest.mark.parametrize("spacing", [1, 333, 5000])
def test_round_trip_is_exact(spacing):
    panel, genetic_map = coalescent_panel(24, 200_000, np.random.default_rng(1))
    grid = spacing * np.arange(1, 40)
    children = build_merges(panel, genetic_map, grid)
    tables = to_tables(grid, children, spacing)
    sequence = tables.tree_sequence()
    back, times = from_sequence(sequence, sequence.samples(), grid)
    np.testing.assert_array_equal(back, children)
    np.testing.assert_array_equal(branch_prior(back, "rare", times), branch_prior(children, "rare"))
    rebuilt = tables.copy()
    rebuilt.sort()
    rebuilt.build_index()
    assert rebuilt.edges == tables.edges
    assert (
        rebuilt.indexes.edge_insertion_order.tolist()
        == tables.indexes.edge_insertion_order.tolist()
    )
    assert rebuilt.indexes.edge_removal_order.tolist() == tables.indexes.edge_removal_order.tolist()


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"record_full_arg": True},  # Unary nodes.
        {"end_time": 30},  # Several roots.
        {"model": "dtwf"},  # Tied times and polytomies.
        {"model": msprime.BetaCoalescent(alpha=1.1)},
    ],
)
@pytest.mark.parametrize("tips", [np.arange(20), np.array([7, 2, 19, 11, 4, 5])])
def test_any_tree_keeps_its_clades(model, tips):
    samples = [msprime.SampleSet(8), msprime.SampleSet(2, time=3)]
    sequence = msprime.sim_ancestry(
        samples,
        population_size=20,
        sequence_length=100,
        recombination_rate=1e-3,
        random_seed=1,
        **model,
    )
    for position in (0, 37, 99):
        found = weighted_clades(sequence, position, tips=tips.astype(np.int32))
        assert set(found) == tskit_clades(sequence.at(position), tips.tolist())
        assert sum(found.values()) == pytest.approx(1)


def test_tied_nodes_and_polytomies_share_alike():
    balanced = weighted_clades(tskit.Tree.generate_balanced(4).tree_sequence, 0)
    assert balanced[frozenset({0, 1})] == balanced[frozenset({2, 3})]
    star = weighted_clades(tskit.Tree.generate_star(5).tree_sequence, 0, "uniform")
    assert star == {frozenset({tip}): pytest.approx(0.2) for tip in range(5)}


def test_a_sample_may_be_an_ancestor():
    tables = tskit.Tree.generate_comb(3).tree_sequence.dump_tables()
    tables.nodes[3] = tables.nodes[3].replace(flags=tskit.NODE_IS_SAMPLE)
    assert frozenset({1, 2, 3}) in weighted_clades(tables.tree_sequence(), 0)


def test_gaps_take_the_nearest_tree():
    sequence = tskit.Tree.generate_comb(4, span=100).tree_sequence
    stretches = covered(sequence.keep_intervals([[10, 20], [50, 100]]))
    assert stretches.tolist() == [[10, 20], [50, 100]]
    found = nearest_covered(stretches, np.array([0, 15, 20, 34, 36, 99, 300]))
    assert found.astype(int).tolist() == [10, 15, 19, 19, 50, 99, 99]
