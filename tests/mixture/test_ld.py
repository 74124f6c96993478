import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cladescan.mixture.ld import PackedLd, pack
from tests.snps_studies import as_study


def drifting(rng, people, frequency):
    """Each SNP is its neighbour with a few genotypes drawn afresh."""
    calls = [rng.binomial(2, frequency, people)]
    for _ in range(59):
        calls.append(
            np.where(rng.random(people) < 0.06, rng.binomial(2, frequency, people), calls[-1])
        )
    return np.where(rng.random((60, people)) < 0.02, -1, calls)


def plain_r2(calls):
    return (
        np.array(
            [
                [np.corrcoef(a[(a >= 0) & (b >= 0)], b[(a >= 0) & (b >= 0)])[0, 1] for a in calls]
                for b in calls
            ]
        )
        ** 2
    )


@pytest.mark.parametrize(
    ("people", "frequency"), [(29, 0.5), (3001, 0.3), (9000, 0.02), (9000, 0.6)]
)
def test_partners_and_index_snps_match_plain_correlations(people, frequency):
    rng = np.random.default_rng(people)
    calls, members = drifting(rng, people, frequency), rng.random(people) < 0.8
    genotypes, r2 = PackedLd(pack(as_study(calls)), members), plain_r2(calls[:, members])
    rows = np.arange(len(calls))
    for target in rows:
        close, values = genotypes.partners(target, rows)
        assert_array_equal(close, np.flatnonzero(r2[target] >= 0.2))
        assert_allclose(values, r2[target, close])
    pos, strength = 40_000 * rows, np.where(rows % 7, np.nan, rng.random(len(rows)))
    beaten = (strength > strength[:, None]) & (abs(pos - pos[:, None]) <= 500_000) & (r2 >= 0.1)
    assert_array_equal(
        genotypes.independent(rows, pos, strength), ~beaten.any(axis=1) & (strength > 0)
    )


def test_a_snp_is_judged_against_every_stronger_one_not_only_index_snps():
    first, last = np.random.default_rng(1).binomial(1, 0.5, (2, 400))
    genotypes = PackedLd(
        pack(as_study(np.array([2 * first, first + last, 2 * last]))), np.ones(400, bool)
    )
    rows = np.arange(3)
    assert genotypes.independent(rows, rows, np.array([9.0, 8, 7])).tolist() == [True, False, False]
    assert genotypes.independent(rows, rows, np.array([9.0, 7, 8])).tolist() == [True, False, True]
