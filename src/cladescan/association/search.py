"""Bayes factors for any number of mutations, summed over sets of candidates.

Sets grow one mutation at a time, and the last is always summed over exactly. While the sets are
few all are kept, which is enumeration. Beyond that each is kept with a chance that rises with its
weight, and is weighted by the inverse of that chance, so that the sum stays unbiased.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cladescan.association.counts_model import Chromosomes, class_log_evidence
from cladescan.association.score_model import single_log_bf
from cladescan.association.terms import Terms
from cladescan.core.logspace import log_sum

SETS_AT_ONCE = 400_000  # Sets weighed for each number of mutations.
_BEST_KEPT = 8
_FLATTENING = 0.7  # A power of the weights: some poor sets stay, which a mutation may make good.

# From sets (rows, k) to the rise in ln BF (rows, candidates) that adding each candidate gives.
Extend = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Level:
    """The models with one number of mutations."""

    log_bf: float
    best: np.ndarray  # (sets, mutations): the sets of most weight, best first.
    best_log_bf: np.ndarray


def score_extension(terms: Terms) -> Extend:
    """The score model: each candidate's Bayes factor given the set."""
    u, covariance = terms.tempered, terms.covariance

    def extend(sets: np.ndarray) -> np.ndarray:
        rest_u = np.repeat(u[None], len(sets), axis=0)
        rest_v = np.repeat(terms.variance[None], len(sets), axis=0)
        each = np.arange(len(sets))
        swept: list[np.ndarray] = []
        for member in sets.T:  # A Cholesky factorisation of V + diag(1/σ²), a row at a time.
            shared = covariance[member]
            for earlier in swept:
                shared -= earlier * earlier[each, member, None]
            pivot = np.sqrt(np.maximum(rest_v[each, member], 0) + 1 / terms.effect_variance[member])
            shared /= pivot[:, None]
            rest_u -= shared * (rest_u[each, member] / pivot)[:, None]
            rest_v -= shared * shared
            swept.append(shared)
        return single_log_bf(rest_u, np.maximum(rest_v, 0), terms.effect_variance)

    return extend


def counts_extension(clades: np.ndarray, counts: np.ndarray, study: Chromosomes) -> Extend:
    """The paper's model on one tree: a new mutation splits the class in which its branch lies."""
    members = np.vstack((clades, np.ones(clades.shape[1]))).astype(np.float32)
    sizes = members.sum(axis=1)
    holds = members @ members.T == sizes  # holds[a, b]: b's tips are all a's. The root is last.
    counts = np.vstack((counts, (study.cases, study.controls)))

    def extend(sets: np.ndarray) -> np.ndarray:
        sets = np.column_stack((sets, np.full(len(sets), len(clades))))
        sets = np.take_along_axis(sets, sizes[sets].argsort(axis=1), axis=1)
        own = counts[sets]  # Of each mutation's class: its clade less the classes inside it.
        inner = np.repeat(counts[None, :-1], len(sets), axis=0)
        for index, member in enumerate(sets.T):
            for smaller in range(index):
                own[:, index] -= own[:, smaller] * holds[member, sets[:, smaller], None]
            inner -= own[:, index, None] * holds[:-1, member].T[:, :, None]
        host = np.take_along_axis(own, holds[sets, :-1].argmax(axis=1)[:, :, None], axis=1)
        split, rest, whole = (
            class_log_evidence(part, study) for part in (inner, host - inner, host)
        )
        return split + rest - whole

    return extend


def _log_prior_masses(prior: np.ndarray, most: int) -> list[float]:
    """ln Σ Π prior over the sets of 1, 2, ... distinct candidates."""
    masses, before = [], np.ones(len(prior))
    for _ in range(most):
        running = np.cumsum(prior * before)
        masses.append(float(np.log(running[-1])))
        before = np.concatenate(([0], running[:-1]))
    return masses


def _thin(
    log_weight: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `most` indexes, and the log of each one's chance of being among them."""
    possible = np.flatnonzero(log_weight > -np.inf)
    if len(possible) <= most:
        return possible, np.zeros(len(possible))
    size = (
        np.exp(_FLATTENING * (log_weight[possible] - log_weight.max()), dtype=np.float64) + 1e-300
    )
    top = np.sort(np.partition(size, -most)[-most:])
    rest = np.partition(size, -most)[:-most].sum()
    sure_from = ((rest + np.cumsum(top)) / np.arange(1, most + 1)).min()
    chance = np.minimum(size / sure_from, 1)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0))
    return possible[kept], np.log(chance[kept])


def sum_over_sets(
    extend: Extend,
    prior: np.ndarray,
    max_mutations: int,
    rng: np.random.Generator,
    sets_at_once: int = SETS_AT_ONCE,
) -> list[Level]:
    """The levels for 1, 2, ... mutations; fewer than asked for if candidates run out."""
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior.astype(np.float64))
    masses = _log_prior_masses(prior.astype(np.float64), min(max_mutations, (prior > 0).sum()))
    # A set's weight is its prior times its Bayes factor; its multiple undoes the thinning.
    sets, log_weight, log_multiple = np.empty((1, 0), np.int64), np.zeros(1), np.zeros(1)
    levels = []
    for count, log_mass in enumerate(masses, 1):
        grown = extend(sets) + log_prior + log_weight[:, None]
        np.put_along_axis(grown, sets, -np.inf, axis=1)
        shares = _log_shares(extend, sets, log_prior)
        weights, counted = grown.ravel(), (grown + shares + log_multiple[:, None]).ravel()
        most = min(count * _BEST_KEPT, len(weights) - 1)
        top = np.argpartition(-weights, most)[: most + 1]
        top = top[np.argsort(-weights[top], kind="stable")]
        top = top[weights[top] > -np.inf]
        best, first = np.unique(_joined(sets, top, len(prior)), axis=0, return_index=True)
        order = np.argsort(first)[:_BEST_KEPT]
        best, top = best[order], top[first[order]]
        levels.append(
            Level(log_sum(counted) - log_mass, best, weights[top] - log_prior[best].sum(axis=1))
        )
        if count < len(masses):
            kept, log_chance = _thin(counted, max(100, sets_at_once // len(prior)), rng)
            joined = _joined(sets, kept, len(prior))
            sets, first, same = np.unique(joined, axis=0, return_index=True, return_inverse=True)
            log_weight, log_multiple = weights[kept[first]], np.full(len(sets), -np.inf)
            np.logaddexp.at(log_multiple, same.ravel(), counted[kept] - weights[kept] - log_chance)
    return levels


def _log_shares(extend: Extend, sets: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """A grown set can come from any of its subsets, which share it by their flattened weights."""
    each, others = np.arange(len(sets)), np.ones((len(sets), len(log_prior)), np.float32)
    for index, member in enumerate(sets.T):
        gain = extend(np.delete(sets, index, axis=1)) + log_prior
        exchanged = _FLATTENING * (gain - gain[each, member, None])
        others += np.exp(np.minimum(exchanged, 60).astype(np.float32))
    return -np.log(others)


def _joined(sets: np.ndarray, flat: np.ndarray, candidates: int) -> np.ndarray:
    parent, added = np.divmod(flat, candidates)
    return np.sort(np.column_stack((sets[parent], added)), axis=1)
