import msprime
import numpy as np

from cladescan.simulation.founders import coalescent_panel


def summaries(pos, haplotypes):
    """Sites, diversity, and r² between common variants within 5 kb and within 50 kb."""
    frequency = haplotypes.mean(axis=1)
    common = np.abs(frequency - 0.5) < 0.4
    r2, gap = np.corrcoef(haplotypes[common]) ** 2, pos[common][:, None] - pos[common]
    near, far = (r2[(gap > 0) & (gap < reach)].mean() for reach in (5_000, 50_000))
    return len(pos), np.sum(frequency * (1 - frequency)), near, far


def test_diversity_and_ld_match_msprime():
    ours, theirs = [], []
    for seed in range(1, 9):
        panel, genetic_map = coalescent_panel(20, 1_000_000, np.random.default_rng(seed))
        ours.append(summaries(panel.variants.pos, panel.haplotypes))
        rate = np.diff(genetic_map.cm) / np.diff(genetic_map.pos) / 100
        rates = msprime.RateMap(position=genetic_map.pos - 1, rate=rate)
        history = msprime.sim_ancestry(
            10, population_size=1e4, recombination_rate=rates, random_seed=seed
        )
        history = msprime.sim_mutations(history, 1.25e-8, model="binary", random_seed=seed)
        theirs.append(summaries(history.sites_position, history.genotype_matrix()))
    np.testing.assert_allclose(np.mean(ours, axis=0), np.mean(theirs, axis=0), rtol=0.12)


def test_panel_is_seeded_sorted_and_polymorphic():
    first, second = (coalescent_panel(10, 100_000, np.random.default_rng(3))[0] for _ in range(2))
    assert np.array_equal(first.haplotypes, second.haplotypes)
    assert (np.diff(first.variants.pos) > 0).all()
    assert set(first.haplotypes.sum(axis=1)) <= set(range(1, 10))
