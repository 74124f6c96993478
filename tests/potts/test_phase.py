from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cladescan.core.errors import InputError
from cladescan.potts.phase import resolve


def by_name(phasing):
    return dict(zip(map(tuple, phasing.haplotypes.tolist()), phasing.counts, strict=True))


def textbook_em(alleles, shape):
    """Maximum likelihood over every ordered pair of haplotypes; whole genotypes may be missing."""
    haplotypes = np.array(list(product(*map(range, shape))))
    pairs = np.sort(np.stack(np.broadcast_arrays(haplotypes[:, None], haplotypes), -1))
    seen = np.sort(alleles)[:, None, None]
    fits = np.all((seen == pairs) | (seen < 0), axis=(3, 4))
    frequency = np.full(len(haplotypes), 1 / len(haplotypes))
    for _ in range(200):
        weight = fits * np.outer(frequency, frequency)
        frequency = (weight / weight.sum(axis=(1, 2), keepdims=True)).sum(axis=1).mean(axis=0)
    return dict(zip(map(tuple, haplotypes.tolist()), frequency, strict=True))


def test_frequencies_match_the_textbook_em_with_missing_genotypes():
    rng = np.random.default_rng(1)
    pool = np.array(list(product(range(2), range(3), range(2))))
    alleles = pool[rng.choice(12, (1500, 2), p=rng.dirichlet([0.7] * 12))].transpose(0, 2, 1).copy()
    alleles[rng.random((1500, 3)) < 0.1] = -1
    ours = by_name(resolve(alleles, phased=False))
    for name, frequency in textbook_em(alleles, (2, 3, 2)).items():
        assert ours.get(name, 0) / 3000 == pytest.approx(frequency, abs=0.001)


def test_a_phase_that_nobody_else_speaks_to_stays_open():
    alleles = np.array([[[0, 0], [0, 0]]] * 20 + [[[1, 2], [1, 2]]])
    phasing = resolve(alleles, phased=False)
    assert_allclose(phasing.weight[phasing.genotype == phasing.genotype_of[-1]], [0.5, 0.5])


def test_phased_input_keeps_its_phase():
    alleles = np.array([[[0, 0], [0, 0]]] * 9 + [[[1, 1], [1, 1]]] * 9 + [[[0, 1], [1, 0]]])
    assert by_name(resolve(alleles, phased=True)) == {(0, 0): 18, (1, 1): 18, (0, 1): 1, (1, 0): 1}
    assert by_name(resolve(alleles, phased=False))[0, 0] > 18.99


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 2), st.booleans())
def test_every_candidate_fits_its_genotype(seed, markers, ploidy, phased):
    rng = np.random.default_rng(seed)
    alleles = rng.integers(-1, 3, (25, markers, ploidy))
    alleles[0] = 0
    phasing = resolve(alleles, phased)
    assert_allclose(np.bincount(phasing.genotype, phasing.weight), 1)
    assert phasing.counts.sum() == pytest.approx(25 * ploidy)
    for seen, genotype in zip(alleles, phasing.genotype_of, strict=True):
        pairs = phasing.haplotypes[phasing.pairs[phasing.genotype == genotype]].transpose(0, 2, 1)
        straight, crossed = (((p == seen) | (seen < 0)).all(2) for p in (pairs, pairs[..., ::-1]))
        assert np.all(straight if phased else straight | crossed)


def test_too_many_haplotypes_are_refused_with_advice():
    alleles = np.random.default_rng(1).integers(2, size=(2000, 30, 2))
    with pytest.raises(InputError, match="--window"):
        resolve(alleles, phased=True)
