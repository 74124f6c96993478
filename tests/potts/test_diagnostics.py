import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from cladescan.potts.convergence import diagnose, sample
from cladescan.potts.score import mlog10p_chi2, score_test
from validation.haplotype_studies import grid_study


class Autoregression:
    monitored = ("x",)

    def __init__(self, seed, memory, centre=0):
        self.rng, self.memory, self.centre, self.last = (
            np.random.default_rng(seed),
            memory,
            centre,
            [0],
        )

    def warm_up(self, sweeps):
        self.draw(1, sweeps)

    def draw(self, count, thin):
        noise = self.rng.standard_normal(count * thin)
        series, self.last = lfilter([1], [1, -self.memory], noise, zi=self.last)
        return {"x": series[thin - 1 :: thin] + self.centre}


@pytest.mark.parametrize("memory", [0, 0.6, 0.95])
@pytest.mark.parametrize("change", [np.exp, np.round, lambda x: x * [[1], [1], [1], [3]]])
def test_diagnostics_match_arviz(memory, change):
    draws = change(np.stack([Autoregression(s, memory).draw(1000, 1)["x"] for s in range(4)]))
    rhat, ess = diagnose(draws[..., None])
    assert rhat[0] == pytest.approx(array_stats.rhat(draws, chain_axis=0, draw_axis=1), abs=1e-6)
    assert ess[0] == pytest.approx(array_stats.ess(draws, chain_axis=0, draw_axis=1), rel=0.02)


def test_slow_chains_run_longer_and_disagreeing_ones_stop_at_the_cap():
    quick, slow = (sample([Autoregression(s, m) for s in range(4)], 10**5) for m in (0, 0.98))
    assert quick.converged and slow.converged and slow.sweeps > 5 * quick.sweeps
    apart = sample([Autoregression(s, 0, centre=s) for s in range(4)], 10**4)
    assert not apart.converged and 4000 < apart.sweeps <= 10**4


def test_chains_stuck_apart_have_not_converged():
    assert diagnose(np.repeat([0.0, 0, 1, 1], 100).reshape(4, 100, 1))[0] > 2


def test_score_test_matches_statsmodels():
    study = grid_study(900, -0.5, 1, covariates=2)
    copies = np.eye(16)[study.alleles[:, 0] * 4 + study.alleles[:, 1]].sum(axis=1)
    design = sm.add_constant(study.trait.covariates)
    null = sm.GLM(study.trait.values, design, sm.families.Binomial()).fit()
    statistic, p = map(np.ravel, tuple(null.score_test(exog_extra=copies[:, 1:]))[:2])
    found = score_test(study.collapsed()[1])
    assert found.df == 15
    assert (found.statistic, found.mlog10p) == pytest.approx((statistic[0], -np.log10(p[0])), 1e-3)


@pytest.mark.parametrize("df", [1, 2, 15, 200])
@pytest.mark.parametrize("statistic", [3.0, 250.0, 9000.0])
def test_chi_square_tail_never_underflows(statistic, df):
    tail = mpmath.gammainc(df / 2, statistic / 2, regularized=True)
    assert mlog10p_chi2(statistic, df) == pytest.approx(-float(mpmath.log10(tail)), abs=1e-8)
