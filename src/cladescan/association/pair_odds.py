"""The statistic of the verdict: the odds that a second allele adds to a first."""

import math
from typing import NamedTuple

import numpy as np

from cladescan.association.score_model import log_weighted_sum
from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add
from cladescan.core.simd import LANES, lane_sum, load, maximum, splat, sqrt, store

_MOST_LEADS = 32
_LEAD_WITHIN = 10.0  # In ln posterior, of the best.
# Alleles of one gene lie close: the prior of the second falls to a half at this distance.
NEAR_BASES = 20_000
_FAR_WEIGHT = 0.05


class Pairs(NamedTuple):
    """float32 vectors with an entry a candidate, then zeros for two more vectors of lanes."""

    covariance: np.ndarray  # A row a candidate, as wide as the vectors.
    variance: np.ndarray
    prior: np.ndarray
    effect_variance: np.ndarray
    slack: np.ndarray  # Variance that imperfect tagging of the lead adds to each score.
    place: np.ndarray  # Position, in units of NEAR_BASES.


def padded(values: np.ndarray) -> np.ndarray:
    """float32, with the spare lanes that `Pairs` needs on the last axis."""
    out = np.zeros((*values.shape[:-1], values.shape[-1] + 3 * LANES), np.float32)
    out[..., : values.shape[-1]] = values
    return out


@kernel(allocates=False)
def _log_second(pairs: Pairs, lead: int, ridge: float, u: np.ndarray, work: np.ndarray) -> float:
    """ln Σ_b P(b | lead) BF(b | lead), where b's score has variance V_b|lead + slack."""
    count, stride = pairs.covariance.shape
    squares, weights = work[0], work[1]
    inverse = 1 / (pairs.variance[lead] + ridge)
    effect, mass = u[lead] * inverse, splat(0)
    for at in range(0, count, LANES):
        shared = load(pairs.covariance, lead * stride + at)
        v = maximum(load(pairs.variance, at) - shared * shared * inverse, 1e-6)
        null = v + load(pairs.slack, at)
        added = v * v * load(pairs.effect_variance, at)
        score = load(u, at) - shared * effect
        store(squares, at, score * score * added / (null * (null + added)))
        gap = load(pairs.place, at) - pairs.place[lead]
        weight = load(pairs.prior, at) * (_FAR_WEIGHT + 1 / (1 + gap * gap))
        store(weights, at, weight * sqrt(null / (null + added)))
        mass += weight
    return log_weighted_sum(squares, weights, 0, count) - math.log(float(lane_sum(mass)))


@kernel
def log_pair_odds(
    pairs: Pairs,
    ridge: float,
    scores: np.ndarray,
    log_leads: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each padded row of `scores`, average the second's Bayes factor over the likely leads.

    `log_leads` holds their unnormalised log posteriors, and is overwritten.
    """
    count, stride = pairs.covariance.shape
    work = np.zeros((2, stride), np.float32)
    for row in range(len(scores)):
        log_lead, floor = log_leads[row], -math.inf
        for b in range(count):
            floor = max(floor, log_lead[b] - _LEAD_WITHIN)
        one = two = -math.inf
        for _ in range(_MOST_LEADS):
            lead = 0
            for b in range(count):
                if log_lead[b] > log_lead[lead]:
                    lead = b
            if log_lead[lead] < floor:
                break
            second = _log_second(pairs, lead, ridge, scores[row], work)
            one, two = log_add(one, log_lead[lead]), log_add(two, log_lead[lead] + second)
            log_lead[lead] = -math.inf
        out[row] = two - one
