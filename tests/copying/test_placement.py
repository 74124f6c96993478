import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cladescan.copying.genotype_probabilities import genotype_probabilities
from cladescan.copying.placement import EXACT, FAST, PHASED, Placement, Placer
from cladescan.copying.track import lay_track
from cladescan.core.genetic_map import GeneticMap
from tests.loads import all_loads
from tests.naive import placement as naive

MAP, NE = GeneticMap.constant(1.0), 11418


def example(seed, model, sites=25, tips=9, people=19, stops=11, most_hets=None):
    rng = np.random.default_rng(seed)
    alleles = (rng.random((sites, tips)) < rng.random((sites, 1))).astype(np.uint8)
    places = rng.choice(30_000, sites + stops, replace=False) + 1
    positions, stop_positions = np.sort(places[:sites]), np.sort(places[sites:])
    genotypes = alleles[:, rng.integers(tips, size=(people, 2))].astype(np.int8)
    genotypes ^= rng.random(genotypes.shape) < 0.03
    if model != PHASED:
        genotypes = genotypes.sum(axis=2, dtype=np.int8)
    if most_hets is not None:
        genotypes[(genotypes == 1) & (np.cumsum(genotypes == 1, axis=0) > most_hets)] = -1
    genotypes[rng.random(genotypes.shape) < 0.1] = -1
    placement = Placement(lay_track(alleles, positions, stop_positions, MAP, NE), genotypes, model)
    return placement, (alleles, MAP.at(positions), MAP.at(stop_positions))


# With two heterozygous sites there are two phasings, so the fast model merges nothing.
EXACT_CASES = [(PHASED, None), (EXACT, None), (FAST, 2)]


@pytest.mark.parametrize(("model", "most_hets"), EXACT_CASES)
@pytest.mark.parametrize("shape", [{}, {"sites": 1}, {"sites": 0}, {"stops": 1}, {"stops": 70}])
def test_loads_match_the_textbook(model, most_hets, shape):
    placement, data = example(1, model, most_hets=most_hets, **shape)
    expected = naive.loads(*data, placement.genotypes, NE)
    assert_allclose(all_loads(placement), expected, atol=2e-5)


@pytest.mark.parametrize(("model", "most_hets"), EXACT_CASES)
def test_genotype_probabilities_and_likelihood_match_the_textbook(model, most_hets):
    placement, data = example(2, model, most_hets=most_hets)
    carriers = np.random.default_rng(0).random((4, placement.num_tips)) < 0.4
    found = genotype_probabilities(placement, 5, carriers)
    placer = Placer(placement, 32)
    list(placer.blocks(0))
    seen = placement.track.stop_gap[-1]
    for person, genotype in enumerate(placement.genotypes.swapaxes(0, 1)):
        pairs = naive.pair_posteriors(*data, genotype, NE)[0][5]
        for members, probabilities in zip(carriers, found[:, person], strict=True):
            copies = members[:, None].astype(int) + members
            assert_allclose(probabilities, [pairs[copies == g].sum() for g in range(3)], atol=2e-5)
        _, expected = naive.pair_posteriors(data[0], data[1][:seen], [], genotype, NE)
        assert_allclose(np.log(placer.likelihoods[:seen, person]).sum(), expected, atol=1e-3)


@given(st.integers(0, 10_000), st.sampled_from([PHASED, FAST, EXACT]))
def test_loads_sum_to_two_and_do_not_depend_on_other_people(seed, model):
    placement, _ = example(seed, model, sites=60)
    loads = all_loads(placement)
    assert loads.min() > -1e-6
    assert_allclose(loads.sum(axis=1), 2, atol=1e-4)
    alone = Placement(placement.track, placement.genotypes[:, 17:18], model)
    assert_allclose(all_loads(alone)[..., 0], loads[..., 17], atol=1e-6)
