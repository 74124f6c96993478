"""The Bayes factor of any haplotype effect (t > 1 occupied clusters) against none (t = 1)."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from cladescan.potts.constant import cumulative_simpson
from cladescan.potts.convergence import Posterior
from cladescan.potts.sampler import PottsChain

RARE = 0.01  # Below this share of the draws, counting visits to t = 1 is too noisy.
COMMON = 0.2
RUNG = np.log(2) / 2  # Step in ln(power).
MAX_RUNGS = 48
RUNG_DRAWS = 400


@dataclass(frozen=True)
class BayesFactor:
    """`is_bound` marks a lower bound."""

    log10: float
    is_bound: bool = False


def is_one_rare(posterior: Posterior) -> bool:
    """Whether too few draws have one cluster for their share to give the Bayes factor."""
    return bool(np.mean(posterior.draws["clusters"] == 1) < RARE)


def bayes_factor(posterior: Posterior, chain: PottsChain, thin: int) -> BayesFactor:
    """Posterior over prior odds, by counting draws or, when t = 1 is rare, by path sampling."""
    one = posterior.pooled("clusters") == 1
    log_one, is_bound = np.log((one.sum() + 0.5) / (len(one) + 1)), False
    if is_one_rare(posterior):
        log_one, is_bound = _log_chance_of_one(chain, thin)
        log_one = min(log_one, np.log(10 * RARE))  # Anything more would have been seen.
    prior = chain.prior.chance_of_one_cluster()
    log_factor = np.log1p(-np.exp(log_one)) - log_one - np.log((1 - prior) / prior)
    return BayesFactor(float(log_factor / np.log(10)), is_bound)


def _log_chance_of_one(chain: PottsChain, thin: int) -> tuple[float, bool]:
    """Raise the likelihood L to ever smaller powers b until the chain often visits t = 1.

    d/db ln P(t = 1 | b) = E[ln L | t = 1, b] - E[ln L | b], which Simpson's rule integrates back
    to b = 1. A second chain, held to one cluster, gives the first term.
    """
    chain = deepcopy(chain)
    null_prior = chain.prior._replace(log_weight=chain.prior.log_weight[:1].copy())
    null = PottsChain(chain.data, null_prior, chain.rng)
    null.warm_up(RUNG_DRAWS // 8)
    slopes, visits = [], 0.0
    for rung in range(MAX_RUNGS + 1):
        chain.power = null.power = float(np.exp(-RUNG * rung))
        free, held = chain.draw(RUNG_DRAWS, thin), null.draw(RUNG_DRAWS, 1)
        gain = (free["log_likelihood"] - held["log_likelihood"])[RUNG_DRAWS // 8 :]
        slopes.append(chain.power * gain.mean())
        if rung % 2 == 0 and (visits := np.mean(free["clusters"] == 1)) > COMMON:
            visits = np.mean(chain.draw(RUNG_DRAWS, 8 * thin)["clusters"] == 1)
            if visits > COMMON:
                break
    area = cumulative_simpson(np.array(slopes), RUNG)[-1]
    return float(np.log(max(visits, 3 / RUNG_DRAWS)) - area), bool(visits <= COMMON)
