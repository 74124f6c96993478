"""Moves that relabel haplotypes: the Gibbs scan, and dimension-changing splits and merges.

A split replaces one level by two and then visits every haplotype in turn, drawing its label from
the exact conditional under the new levels while those not yet visited keep the old. A merge does
the same backwards. The likelihood, Potts and proposal terms of the acceptance ratio telescope to

    product over haplotypes of (its conditional's sum over the new labels) / (over the old).

All clusters are redrawn, not just the one that splits, because with hundreds of haplotypes the
Potts prior fixes the clusters' sizes so tightly that halving one would never be accepted.
"""

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.constant import pick
from cladescan.potts.diplotypes import multiply, saturated
from cladescan.potts.prior import PottsPrior, log_level_prior
from cladescan.potts.state import PSI, SCALE, K, Layout, State, level_odds, softplus_sum

GIBBS, SPLIT, MERGE = 0, 1, -1


@kernel
def scan(
    layout: Layout,
    prior: PottsPrior,
    state: State,
    power: float,
    move: int | np.int64,
    k: int,
    parent: int,
    rng: np.random.Generator,
) -> float:
    """Redraw every label among k, or between the k of a split state and the k-1 of a merged one.

    In a split or merge, labels `parent` and k-1 are the two parts, and slot k holds the merged
    level, which the prior sees as label `parent`. Returns ln of the product above, split : merged.
    """
    label, level, cases, people = state.label, state.level, state.cases, state.people
    size, absent, slots = len(label) - 1, len(level) - 1, k + int(move != GIBBS)
    psi, odds = prior.psi[state.discrete[PSI]], level_odds(level)
    softplus = np.empty((absent + 1, slots))  # ln(1 + odds), by the partner's slot and one's own.
    for other in range(slots):
        softplus[absent, other] = np.log1p(odds[other])
        for slot in range(other + 1):
            softplus[other, slot] = softplus[slot, other] = np.log1p(odds[slot] * odds[other])
    like, partners = np.empty(absent + 1), np.empty(absent + 1)
    chance, room = np.empty(slots), len(cases) + 1 if layout.adjusted else 0
    rest, times = np.empty(room), np.empty(room)  # Of the rows with one copy of a haplotype,
    rest_twice, times_twice = np.empty(room), np.empty(room)  # and of those with two.
    log_ratio, ratio = 0.0, 1.0
    for step in range(size):
        haplotype = size - 1 - step if move == MERGE else step
        for slot in range(absent + 1):
            like[slot] = partners[slot] = 0
        for link in range(prior.start[haplotype], prior.start[haplotype + 1]):
            like[np.uint64(label[np.uint64(prior.neighbour[link])])] += prior.weight[link]
        if move != GIBBS:
            like[parent] = like[k] = like[parent] + like[k]

        case_copies, homozygotes, held, held_twice = 0.0, 0.0, 0, 0
        for entry in range(layout.start[haplotype], layout.start[haplotype + 1]):
            row, partner = layout.row[np.uint64(entry)], layout.partner[np.uint64(entry)]
            beside = np.uint64(label[partner])
            case_copies += cases[row]
            if partner == haplotype:
                case_copies += cases[row]
                homozygotes += people[row]
                if layout.adjusted:
                    rest_twice[held_twice], times_twice[held_twice] = state.odds[row], people[row]
                    held_twice += people[row] > 0
            elif layout.adjusted:
                rest[held], times[held] = state.odds[row] * odds[beside], people[row]
                held += people[row] > 0
            else:
                partners[beside] += people[row]
        top = -np.inf
        for slot in range(slots):
            if layout.adjusted:
                cost = softplus_sum(rest, times, held, odds[slot])
                cost += softplus_sum(rest_twice, times_twice, held_twice, odds[slot] ** 2)
            else:
                cost = (
                    homozygotes * softplus[slot, slot] + partners[absent] * softplus[absent, slot]
                )
                for column in range(slots):
                    cost += partners[column] * softplus[slot, column]
            chance[slot] = psi * like[slot] + power * (case_copies * saturated(level[slot]) - cost)
            top = max(top, chance[slot])
        split_sum, merged_sum = 0.0, 0.0
        for slot in range(slots):
            chance[slot] = np.exp(chance[slot] - top)
            in_split, in_merged = slot < k, slot != parent and slot != k - 1
            split_sum += chance[slot] * in_split
            merged_sum += chance[slot] * in_merged
            chance[slot] *= in_merged if move == MERGE else in_split
        total = merged_sum if move == MERGE else split_sum
        label[haplotype] = pick(chance, slots, total * rng.random())
        if move != GIBBS:
            log_ratio, ratio = multiply(log_ratio, ratio, split_sum / merged_sum, 1.0)
            if min(split_sum, merged_sum) < 1e-200:  # Beyond floating point: refused both ways.
                return -move * np.inf
    return log_ratio + np.log(ratio)


@kernel
def jump(
    layout: Layout,
    prior: PottsPrior,
    state: State,
    power: float,
    move: int | np.int64,
    rng: np.random.Generator,
) -> float:
    """Split or merge in place, and return ln of the acceptance ratio; the caller may undo it.

    A merged level m and a gap u correspond to the levels m - share u and m + (1 - share) u, with
    Jacobian 1. A share of 0 suits a small new cluster, and a half suits two of one size.
    """
    label, level, discrete = state.label, state.level, state.discrete
    k = discrete[K] + (move == SPLIT)  # Labels in the split state.
    if not 2 <= k <= len(prior.log_weight):
        return -np.inf
    scale, psi = prior.scales[discrete[SCALE]], discrete[PSI]
    spreads = (1.4 * scale, 0.5 * min(scale, 2.0), 0.12 * min(scale, 1.0))
    share = min(max(0.75 * rng.random() - 0.125, 0.0), 0.5)
    parent = int(rng.random() * (k - 1))
    if move == SPLIT:
        gap = spreads[int(rng.random() * 3)] * rng.standard_normal()
        level[k - 1] = level[parent] + (1 - share) * gap
        level[k] = level[parent] - share * gap
        _exchange(label, level, parent, k)
    else:
        _exchange(label, level, int(rng.random() * k), k - 1)
        gap = level[k - 1] - level[parent]
        level[k] = level[parent] + share * gap

    log_ratio = scan(layout, prior, state, power, move, k, parent, rng)
    log_ratio += prior.log_weight[k - 1, psi] - prior.log_weight[k - 2, psi]
    log_ratio += log_level_prior(level, k, scale, prior.intercept)
    _exchange(label, level, parent, k)
    log_ratio -= log_level_prior(level, k - 1, scale, prior.intercept)
    if move == SPLIT:
        _exchange(label, level, parent, k)
    density = 0.0
    for spread in spreads:
        density += np.exp(-((gap / spread) ** 2) / 2) / (3 * spread * np.sqrt(2 * np.pi))
    discrete[K] += move
    return move * (log_ratio - np.log(density))


@kernel
def _exchange(label: np.ndarray, level: np.ndarray, one: int, other: int) -> None:
    """Swap the names of two slots."""
    level[one], level[other] = level[other], level[one]
    for haplotype in range(len(label) - 1):
        if label[haplotype] == one or label[haplotype] == other:
            label[haplotype] = one + other - label[haplotype]
