"""The statistic of the verdict: the odds that a second allele adds to a first."""

import math
from typing import NamedTuple

import numpy as np

from cladescan.association.moments import people_block
from cladescan.association.score_model import log_weighted_sum
from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add
from cladescan.core.simd import LANES, lane_sum, load, maximum, splat, sqrt, store, where_less

# The best single term may tag both alleles and be neither, so the leads tried are the likeliest
# few, and then the likeliest that are no close proxy of an earlier one.
_LIKELIEST_LEADS, _MOST_LEADS, _PROXY_R2 = 8, 40, 0.8
# Alleles of one gene lie close: the prior of the second falls to a half at this distance.
NEAR_BASES = 20_000
_FAR_WEIGHT = 0.05
# A tree may misplace a small clade of an allele's carriers. The allele is then a candidate with
# another added or taken out, at one effect. Such a repair is half as likely at this relative size.
# Two known SNPs are two mutations, and no repair.
_REPAIRED_SHARE, _REPAIR_SIZE = 0.3, 0.35


class Pairs(NamedTuple):
    """float32 vectors with an entry a candidate, then zeros for three more vectors of lanes."""

    covariance: np.ndarray  # A row a candidate, as wide as the vectors.
    variance: np.ndarray
    prior: np.ndarray
    effect_variance: np.ndarray
    slack: np.ndarray  # Variance that imperfect tagging of the lead adds to each score.
    known: np.ndarray  # 1 for a SNP, and 0 for a branch that is none.
    place: np.ndarray  # Position, in units of NEAR_BASES.


def padded(values: np.ndarray) -> np.ndarray:
    """float32, with the spare lanes that `Pairs` needs on the last axis."""
    return people_block(values, 0, values.shape[-1] + 3 * LANES)


@kernel(allocates=False)
def _log_second(
    pairs: Pairs, lead: int, ridge: float, best_chi2: float, u: np.ndarray, work: np.ndarray
) -> float:
    """ln Σ_b P(b | lead) BF(b | lead).

    What a pair explains beyond the best single term is discounted by V / (V + slack).
    """
    count, stride = pairs.covariance.shape
    squares, weights = work[0], work[1]
    inverse = 1 / (pairs.variance[lead] + ridge)
    effect, mass = u[lead] * inverse, splat(0)
    behind = best_chi2 - effect * u[lead]
    for at in range(0, count, LANES):
        shared = load(pairs.covariance, lead * stride + at)
        v = maximum(load(pairs.variance, at) - shared * shared * inverse, 1e-6)
        slack, effect_variance = load(pairs.slack, at), load(pairs.effect_variance, at)
        shrink, score = 1 / (1 + v * effect_variance), load(u, at) - shared * effect
        chi2 = score * score * effect_variance * shrink
        store(squares, at, chi2 - maximum(chi2 - behind, 0) * slack / (v + slack))
        gap = load(pairs.place, at) - pairs.place[lead]
        weight = load(pairs.prior, at) * (_FAR_WEIGHT + 1 / (1 + gap * gap))
        store(weights, at, weight * sqrt(shrink))
        mass += weight
    return log_weighted_sum(squares, weights, 0, count) - math.log(float(lane_sum(mass)))


@kernel(allocates=False)
def _log_repaired(pairs: Pairs, lead: int, ridge: float, u: np.ndarray, work: np.ndarray) -> float:
    """ln of the Bayes factor of the lead, repaired or not, over that of the lead as it is."""
    count, stride = pairs.covariance.shape
    squares, weights, own, mass = work[0], work[1], pairs.variance[lead], splat(1e-30)
    for at in range(0, count, LANES):
        shared, v = load(pairs.covariance, lead * stride + at), load(pairs.variance, at)
        sign, size = where_less(v, 2 * shared, -1, 1), v / (_REPAIR_SIZE * own)
        score = u[lead] + sign * load(u, at)
        store(squares, at, score * score / (maximum(own + v + 2 * sign * shared, 0) + ridge))
        weight = where_less(v, own, load(pairs.prior, at) / (1 + size * size), 0)
        store(weights, at, weight * (1 - pairs.known[lead] * load(pairs.known, at)))
        mass += weight
    repaired = log_weighted_sum(squares, weights, 0, count) - u[lead] ** 2 / (own + ridge) / 2
    repaired += math.log(_REPAIRED_SHARE / float(lane_sum(mass)))
    return log_add(repaired, math.log(1 - _REPAIRED_SHARE))


@kernel
def log_pair_odds(
    pairs: Pairs,
    ridge: float,
    scores: np.ndarray,
    log_leads: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each padded row of `scores`, ln of two alleles' Bayes factor over one's.

    `log_leads` holds the leads' unnormalised log posteriors, and is overwritten.
    """
    count, stride = pairs.covariance.shape
    work = np.zeros((2, stride), np.float32)
    for row in range(len(scores)):
        log_lead, one, two = log_leads[row], -math.inf, -math.inf
        best_chi2 = 0.0
        for b in range(count):
            best_chi2 = max(best_chi2, scores[row, b] ** 2 / (pairs.variance[b] + ridge))
        for rank in range(_MOST_LEADS):
            lead, best = 0, np.float32(-math.inf)
            for b in range(count):
                if log_lead[b] > best:
                    lead, best = b, log_lead[b]
            if best == -math.inf:
                break
            second = _log_second(pairs, lead, ridge, best_chi2, scores[row], work)
            repaired = _log_repaired(pairs, lead, ridge, scores[row], work)
            one, two = log_add(one, float(best) + repaired), log_add(two, float(best) + second)
            log_lead[lead] = -math.inf
            shared, bound = pairs.covariance[lead], np.float32(_PROXY_R2) * pairs.variance[lead]
            for b in range(count if rank >= _LIKELIEST_LEADS else 0):
                proxy = shared[b] * shared[b] > bound * pairs.variance[b]
                log_lead[b] = np.float32(-math.inf) if proxy else log_lead[b]
        out[row] = two - one
