"""Saddlepoint shrinkage of scores that will be weighed together.

Shrunk one by one, an allele and its proxies lose different shares of their scores, and the
mismatch reads as a further allele. So a strong signal is shrunk once, on its best term, and every
other term inherits that through its covariance. Only what is left of each is shrunk on its own.
"""

import numpy as np

from cladescan.association.saddlepoint import temper_scores

_STRONG_CHI2 = 16  # After shrinking.
_NOTABLE_LOSS = 1  # Of χ².
_MOST_SIGNALS = 6


def jointly_tempered(
    u: np.ndarray,
    covariance: np.ndarray,
    cumulants: tuple[np.ndarray, np.ndarray],
    prior_variance: float,
) -> np.ndarray:
    """float32 scores for one trait. `covariance` may have spare columns."""
    variance = np.maximum(np.diagonal(covariance), np.float32(1e-6))
    rest_u, rest_v, inherited = u.astype(np.float32), variance, np.zeros(len(u), np.float32)
    swept: list[np.ndarray] = []
    while True:
        own, share = rest_u.copy(), rest_v / variance  # What is left has jumps of the same size.
        temper_scores(own, rest_v, share * cumulants[0], share * cumulants[1], prior_variance)
        before, after = (scores**2 / (rest_v + 1 / prior_variance) for scores in (rest_u, own))
        strong = after >= max(_STRONG_CHI2, after.max() / 2)
        if len(swept) == _MOST_SIGNALS or not (strong & (before - after > _NOTABLE_LOSS)).any():
            return np.asarray(inherited + own)
        lead = np.argmax(before * strong)
        pivot = np.sqrt(rest_v[lead])
        shared = (covariance[lead, : len(u)] - sum(row * row[lead] for row in swept)) / pivot
        inherited += shared * (own[lead] / pivot)
        rest_u = rest_u - shared * (rest_u[lead] / pivot)
        rest_v = np.maximum(rest_v - shared * shared, np.float32(1e-5) * variance)
        swept.append(shared)
