import mpmath
import numpy as np
from numpy.testing import assert_allclose

from cladescan.core.logspace import log_add, mlog10p_chi2_1


def test_chi2_tail_matches_mpmath_far_past_underflow():
    stats = np.array([1e-6, 0.5, 30, 999.9, 1000, 1500, 1e7])
    expected = [float(-mpmath.log10(mpmath.erfc(mpmath.sqrt(stat / 2)))) for stat in stats]
    assert_allclose(mlog10p_chi2_1(stats), expected, rtol=1e-11)


def test_chi2_tail_keeps_shape_and_special_values():
    assert_allclose(mlog10p_chi2_1(np.array([[-1e-9, np.inf, np.nan]])), [[0, np.inf, np.nan]])


def test_log_add():
    assert_allclose(log_add(-2000.0, -2001.0), np.logaddexp(-2000, -2001))
    assert log_add(-np.inf, -np.inf) == -np.inf
