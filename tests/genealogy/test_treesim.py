from collections import Counter

import numpy as np
import pytest
import tskit
from scipy.stats import chisquare

from cladescan.core.errors import InputError
from cladescan.core.trees import LocalTrees
from cladescan.genealogy.builders import build_merges, check_size
from cladescan.genealogy.events import MERGE, MUTATION, SPLIT, TIE
from cladescan.genealogy.fit import best_clade_r2
from cladescan.genealogy.treesim import NE, build_graph, marginal_trees
from cladescan.simulation.founders import coalescent_panel
from tests.naive.treesim import replay, score_events


def small_input(seed, size, sites):
    """Every fifth site of a simulated panel, so that there is recombination to find."""
    panel, genetic_map = coalescent_panel(size, 600_000, np.random.default_rng(seed))
    panel = panel.take(slice(0, 5 * sites, 5))
    return panel.haplotypes, genetic_map.at(panel.variants.pos)


def key_of(event, scores):
    """A split is scored at the next informative site."""
    later = (key for key in scores if key[:2] == event[:2] and key[2] >= event[2])
    return min(later) if event[0] == SPLIT else event


@pytest.mark.parametrize(
    ("seed", "size", "sites"), [(1, 8, 30), (2, 10, 30), (3, 12, 25), (5, 20, 24)]
)
def test_lazy_scores_take_a_most_probable_event(seed, size, sites):
    haplotypes, cm = small_input(seed, size, sites)
    likeness = np.corrcoef(np.random.default_rng(seed).random((size, 5))) ** 2
    events = build_graph(haplotypes, cm, likeness=likeness)
    assert set(events[:, 0]) == {MERGE, MUTATION, SPLIT}
    for lineages, event in replay(haplotypes, events):
        scores = score_events(lineages, 4 * NE * cm / 100)
        assert scores[key_of(event, scores)] >= max(scores.values()) * (1 - 1.1 * TIE)


def test_sampled_events_are_drawn_in_proportion_to_their_scores():
    haplotypes = np.array(
        [[0, 0, 1, 1, 1], [0, 1, 0, 1, 1], [1, 0, 0, 0, 0], [0, 0, 1, 1, 1]], "u1"
    )
    cm, rng = np.array([0, 0.01, 0.02, 0.04]), np.random.default_rng(1)
    firsts = [next(replay(haplotypes, build_graph(haplotypes, cm, rng))) for _ in range(4000)]
    scores = score_events(firsts[0][0], 4 * NE * cm / 100)
    counts = Counter(key_of(event, scores) for _, event in firsts)
    expected = 4000 * np.array(list(scores.values())) / sum(scores.values())
    assert chisquare([counts[key] for key in scores], expected).pvalue > 1e-3


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_graph_explains_its_haplotypes_with_one_mutation_a_site(seed, sampled):
    haplotypes, cm = small_input(seed, 40, 60)
    rng = np.random.default_rng(seed)
    if seed % 2:  # Noise needs so many splits that the first allocation runs out.
        haplotypes = rng.permuted(haplotypes, axis=1)
    events = build_graph(haplotypes, cm, rng if sampled else None)
    mutations = events[events[:, 0] == MUTATION]
    assert sorted(mutations[:, 4]) == list(range(60))

    tables = tskit.TableCollection(60)
    for _ in range(40):
        tables.nodes.add_row(tskit.NODE_IS_SAMPLE, 0)
    for time, event in enumerate(events[events[:, 0] == MERGE], 1):
        parent = tables.nodes.add_row(0, time)
        for child, left, right in (event[1:4], event[4:7]):
            tables.edges.add_row(left, right, parent, child)
    for _, node, _, _, site, _, _ in mutations:
        tables.mutations.add_row(tables.sites.add_row(site, "0"), node, "1")
    tables.sort()
    sequence = tables.tree_sequence()
    assert all(tree.num_roots == 1 for tree in sequence.trees())
    assert (np.ptp(sequence.genotype_matrix() ^ haplotypes, axis=1) == 0).all()
    trees = marginal_trees(events, 40, np.arange(60))
    np.testing.assert_allclose(best_clade_r2(trees, np.arange(60), haplotypes), 1)


@pytest.mark.parametrize("seed", range(5))
def test_without_recombination_it_returns_the_perfect_phylogeny(seed):
    rng = np.random.default_rng(seed)
    truth = tskit.Tree.generate_random_binary(30, random_seed=seed + 1)
    clades = np.array([np.isin(range(30), list(truth.samples(node))) for node in truth.nodes()])[1:]
    haplotypes = (rng.permutation(clades) ^ (rng.random((58, 1)) < 0.5)).astype(np.uint8)
    events = build_graph(haplotypes, np.zeros(58))
    assert SPLIT not in events[:, 0]
    tree = LocalTrees(np.zeros(1), marginal_trees(events, 30, np.array([0])), np.zeros((1, 58)))

    def splits(rows):
        return {(row ^ row[0]).tobytes() for row in rows}

    assert splits(tree.clades(0)) == splits(clades)


@pytest.mark.parametrize("sample", [0, 1])
def test_a_tree_depends_on_its_position_alone(sample):
    panel, genetic_map = coalescent_panel(20, 500_000, np.random.default_rng(1))
    grid = np.append(np.arange(5_000, 250_000, 5_000), 5_000_000)
    whole = build_merges(panel, genetic_map, grid, "treesim", sample=sample)
    some = build_merges(panel, genetic_map, grid[::-7], "treesim", sample=sample, threads=2)
    np.testing.assert_array_equal(some, whole[::-7])
    assert (np.sort(whole.reshape(len(grid), -1)) == np.arange(38)).all()


def test_a_panel_past_the_limit_is_refused():
    with pytest.raises(InputError, match="at most .* haplotypes"):
        check_size("treesim", 5008)
