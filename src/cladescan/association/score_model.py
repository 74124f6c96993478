"""Bayes factors of the score model: U ~ N(Vβ, V) with effects β ~ N(0, σ²).

For a set of dosages, ln BF = Uᵀ(V + I/σ²)⁻¹U / 2 - ln det(I + σ²V) / 2.
"""

import math

import numpy as np

from cladescan.association.branch_covariance import fill_markov_covariance, preorder
from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add
from cladescan.core.simd import LANES, exp2, lane_sum, load, maximum, splat, sqrt, store, where_less

HALF_LOG2_E = 0.5 / math.log(2)


def single_log_bf(u: np.ndarray, v: np.ndarray, prior_variance: float | np.ndarray) -> np.ndarray:
    """Natural-log Bayes factor of each dosage on its own."""
    return (u * u / (v + 1 / prior_variance) - np.log1p(prior_variance * v)) / 2


@kernel(inline=True, allocates=False)
def log_weighted_sum(squares: np.ndarray, weights: np.ndarray, first: int, last: int) -> float:
    """ln Σ weight e^(square / 2) over whole vectors from `first`. Squares are not negative."""
    highest = splat(0)
    for at in range(first, last, LANES):
        highest = maximum(highest, where_less(0, load(weights, at), load(squares, at), 0))
    store(squares, last + LANES, highest)  # Scratch space past the end.
    shift = np.float32(0)
    for at in range(last + LANES, last + 2 * LANES):
        shift = max(shift, squares[at])
    total = splat(0)
    for at in range(first, last, LANES):
        power = maximum((load(squares, at) - shift) * HALF_LOG2_E, -80)
        total += load(weights, at) * exp2(where_less(power, 0, power, 0))
    return math.log(float(lane_sum(total))) + float(shift) / 2


@kernel
def branch_log_bfs(
    u: np.ndarray,
    variance: np.ndarray,
    covariance: np.ndarray,
    prior: np.ndarray,
    ridge: float,
    out: np.ndarray,
) -> None:
    """Fill `out` (traits, 2) with ln BF for one mutation and for two, summed over every pair.

    `u` is (traits, branches); `covariance` is read above its diagonal; `ridge` is 1/σ². With
    z = U / √(V + ridge) and r the correlation under that ridge, a pair's exponent is
    z_a² + (z_b - r z_a)² / (1 - r²), and its determinant adds a factor 1 / √(1 - r²).
    """
    num_traits, count = u.shape
    padded, stride = count + 2 * LANES, covariance.shape[1]
    work = np.zeros((5 + num_traits, padded), np.float32)
    scale, weight, spread, pull, pair_weight, z = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5:],
    )
    squares = np.zeros(padded, np.float32)
    prior_square = 0.0
    for branch in range(count):
        scale[branch] = 1 / math.sqrt(variance[branch] + ridge)
        weight[branch] = prior[branch] * math.sqrt(ridge) * scale[branch]
        prior_square += prior[branch] ** 2
    for trait in range(num_traits):
        for branch in range(count):
            z[trait, branch] = u[trait, branch] * scale[branch]
            squares[branch] = z[trait, branch] ** 2
        out[trait, 0], out[trait, 1] = log_weighted_sum(squares, weight, 0, count), -math.inf
    for a in range(count - 1):
        if weight[a] == 0:
            continue
        for b in range(a + 1, count, LANES):
            r = load(covariance, a * stride + b) * load(scale, b) * scale[a]
            inverse = 1 / sqrt(maximum(1 - r * r, 1e-6))
            store(spread, b, inverse)
            store(pull, b, r * inverse)
            store(pair_weight, b, load(weight, b) * inverse)
        for trait in range(num_traits):
            z_a = z[trait, a]
            for b in range(a + 1, count, LANES):
                given_a = load(z, trait * padded + b) * load(spread, b) - z_a * load(pull, b)
                store(squares, b, given_a * given_a)
            log_row = log_weighted_sum(squares, pair_weight, a + 1, count) + float(z_a) ** 2 / 2
            out[trait, 1] = log_add(out[trait, 1], log_row + math.log(weight[a]))
    for trait in range(num_traits):
        out[trait, 1] -= math.log((1 - prior_square) / 2)  # The prior mass of distinct pairs.


@kernel
def gather_branches(
    nodes: np.ndarray,
    first_tip: int,
    first_merge: int,
    u: np.ndarray,
    v: np.ndarray,
    prior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One tree's scores, variances and priors in preorder, from the rows of its tips and merges."""
    count, num_tips = len(nodes), (len(nodes) + 1) // 2
    own_u, own_v = np.empty((len(u), count), np.float32), np.empty(count, np.float32)
    own_prior = np.empty(count, np.float32)
    for place in range(count):
        node = nodes[place]
        row = first_tip + node if node < num_tips else first_merge + node - num_tips
        own_v[place], own_prior[place] = v[row], prior[node] if place else 0
        for trait in range(len(u)):
            own_u[trait, place] = u[trait, row]
    return own_u, own_v, own_prior


@kernel
def markov_log_bfs(
    children: np.ndarray,
    priors: np.ndarray,
    first_tips: np.ndarray,
    first_merges: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    ridge: float,
    out: np.ndarray,
) -> None:
    """Fill `out` (trees, traits, 2), taking the covariance of two branches from the tree."""
    count = 2 * children.shape[1] + 1
    covariance = np.zeros((count, count + LANES), np.float32)
    for tree in range(len(children)):
        nodes, parent, end = preorder(children[tree])
        scores, variance, prior = gather_branches(
            nodes, first_tips[tree], first_merges[tree], u, v, priors[tree]
        )
        fill_markov_covariance(variance, parent, end, covariance)
        branch_log_bfs(scores, variance, covariance, prior, ridge, out[tree])
