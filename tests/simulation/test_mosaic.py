from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare

from cladescan.copying.model import miscopy_probability, switch_probability
from cladescan.core.errors import InputError
from cladescan.simulation.mosaic import Causal, simulate_study

PANEL = np.array(
    [[0, 1, 1, 0, 1], [1, 1, 0, 0, 0], [0, 1, 0, 1, 1], [0, 1, 0, 1, 0], [1, 0, 0, 1, 1]]
)
CM = np.array([0, 0.004, 0.01, 0.016, 0.03])


def haplotype_probabilities(exact_rows):
    """The chance of every possible new haplotype, by the forward algorithm."""
    size = PANEL.shape[1]
    switch = switch_probability(np.diff(CM, prepend=-np.inf), size, 1e4)
    alleles, chances = np.array(list(product((0, 1), repeat=len(PANEL)))), []
    for haplotype in alleles:
        state = np.full(size, 1 / size)
        for row, allele in enumerate(haplotype):
            error = 0 if row in exact_rows else miscopy_probability(size)
            state = (1 - switch[row]) * state + switch[row] * state.mean()
            state = state * np.where(PANEL[row] == allele, 1 - error, error)
        chances.append(state.sum())
    return alleles, np.array(chances)


@pytest.mark.parametrize(
    "causal", [[], [Causal(2, 1, 4)], [Causal(3, 0.5, 3), Causal(1, 2.5, 2.5), Causal(4, 2, 1)]]
)
def test_diplotypes_follow_the_definition(causal):
    people = 400_000
    drawn = simulate_study(
        PANEL,
        CM,
        cases=people,
        controls=people,
        causal=causal,
        ne=1e4,
        rng=np.random.default_rng(1),
    )
    alleles, chance = haplotype_probabilities([site.row for site in causal])
    population = np.outer(chance, chance)
    cases = population.copy()
    for site in causal:
        copies = alleles[:, None, site.row] + alleles[:, site.row]
        cases *= np.array([1, site.het_risk, site.hom_risk])[copies]
    codes = np.tensordot(2 ** np.arange(len(PANEL))[::-1], drawn, 1) @ [len(chance), 1]
    for group, expected in ((codes[:people], cases), (codes[people:], population)):
        counts = np.bincount(group, minlength=expected.size)
        assert chisquare(counts, people * expected.ravel() / expected.sum()).pvalue > 1e-3


def test_rows_may_skip_the_causal_site_and_come_in_any_order():
    def frequencies(rows):
        design = {"cases": 100_000, "controls": 0, "causal": [Causal(1, 3, 9)], "ne": 1e4}
        drawn = simulate_study(PANEL, CM, rows=rows, rng=np.random.default_rng(2), **design)
        return drawn.mean(axis=(1, 2))

    np.testing.assert_allclose(frequencies([4, 0, 2]), frequencies(None)[[4, 0, 2]], atol=0.006)


def test_risks_that_allow_no_case_are_refused():
    with pytest.raises(InputError, match="nobody"):
        simulate_study(
            np.ones((1, 4), np.uint8),
            np.zeros(1),
            cases=1,
            controls=1,
            causal=[Causal(0, 0, 0)],
            ne=1e4,
            rng=np.random.default_rng(0),
        )
