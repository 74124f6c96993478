import numpy as np
import pytest

from cladescan.association.joint_tempering import jointly_tempered
from cladescan.association.saddlepoint import temper_scores

PRIOR_VARIANCE = 1 / 6


def rare_trait_scores(effects, rng):
    """Nested alleles, and one apart, with one case to 100 controls."""
    draws, risk = rng.random((2, 40_000)), 0.01
    carriers = [draws < limit for limit in (0.05, 0.1, 0.3)] + [draws > 0.98]
    dosages = np.array(carriers).sum(axis=1).astype(float)
    dosages -= dosages.mean(axis=1, keepdims=True)
    weight = risk * (1 - risk)
    covariance = (weight * dosages @ dosages.T).astype(np.float32)
    third, fourth = (1 - 2 * risk) * dosages**3, (1 - 6 * weight) * dosages**4
    cumulants = tuple((weight * power).sum(axis=1).astype(np.float32) for power in (third, fourth))
    u = (covariance @ effects).astype(np.float32)
    alone = u.copy()
    temper_scores(alone, np.diagonal(covariance).copy(), *cumulants, PRIOR_VARIANCE)
    return jointly_tempered(u, covariance, cumulants, PRIOR_VARIANCE), alone, covariance


def test_one_strong_allele_leaves_no_effect_on_its_proxies():
    joint, alone, covariance = rare_trait_scores([0, 2.5, 0, 0], np.random.default_rng(1))
    assert joint[1] == pytest.approx(alone[1], rel=1e-4)
    assert abs(np.linalg.solve(covariance, alone)[[0, 2]]).max() > 0.1
    assert np.linalg.solve(covariance, joint)[[0, 2, 3]] == pytest.approx(0, abs=1e-3)


def test_two_strong_alleles_leave_no_third():
    joint, _, covariance = rare_trait_scores([0, 2.5, 0, 3], np.random.default_rng(2))
    effects = np.linalg.solve(covariance, joint)
    assert effects[[0, 2]] == pytest.approx(0, abs=1e-3)
    assert 1 < effects[1] < 2.5 and 1 < effects[3] < 3


def test_weak_scores_are_shrunk_one_by_one():
    joint, alone, _ = rare_trait_scores([0, 0, 0, 0.9], np.random.default_rng(3))
    assert joint == pytest.approx(alone)
