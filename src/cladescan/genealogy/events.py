"""TREESIM's search: score the possible events, take one, and repeat (Su et al. 2009, step 1).

With π(x|S) the copying model's probability of x, and H the lineages, an event scores

    a and b merge into c           π(c|H-a-b) / [π(a|H-a) π(b|H-a-b)]
    a's own allele is undone       (θ/2) π(a'|H-a) / π(a|H-a) = m + θ/2, with m donors at the site
    a splits into l and r          (ρ/2) π(l|H-a) π(r|H-a) / π(a|H-a)

Scores are refreshed lazily and yet exactly. An event spoils only those of the lineages that it
overlaps, and a spoiled score is recomputed only if its upper bound could win.
"""

from typing import Any

import numpy as np

from cladescan.copying.haploid import Donors, overhang_chance, walk_all
from cladescan.core.kernel import kernel
from cladescan.genealogy.lineages import (
    STALE,
    Lineages,
    find_partners,
    merge,
    pack,
    split,
    undo_mutation,
)

MERGE, MUTATION, SPLIT, FINISHED = 0, 1, 2, 3
FORWARDS: Any = np.int64(1)  # Numba would compile a second copy for a literal.
TIE = 1e-3  # Merges whose scores are this close count as equally probable.
LEAST_RHO = 1e-30  # Where the map is flat, a split is the last resort.


@kernel(inline=True)
def _span(lineages: Lineages, row: int) -> tuple[int, int, int]:
    rank = lineages.rank
    return lineages.track[row], rank[lineages.start[row]], rank[lineages.stop[row]]


@kernel
def _walk_stale(
    lineages: Lineages, donors: Donors, scores: np.ndarray, step: int, chances: np.ndarray
) -> None:
    """One pass over the sites of every lineage whose entry in `scores` is stale."""
    first, stop = len(lineages.depth), 0
    for row in range(lineages.used[0]):
        _, low, high = _span(lineages, row)
        if scores[row] == STALE and low < high:
            first, stop = min(first, low), max(stop, high)
    walk_all(donors, first, stop, step, chances)


@kernel
def _refresh_surprise(lineages: Lineages, donors: Donors, chances: np.ndarray) -> None:
    _walk_stale(lineages, donors, lineages.surprise, FORWARDS, chances)
    for row in range(lineages.used[0]):
        if lineages.surprise[row] == STALE:
            track, first, stop = _span(lineages, row)
            product = 1.0
            for site in range(first, stop):
                product *= chances[site, track]
            lineages.surprise[row] = 1 / max(product, 1e-250)


@kernel
def _refresh_splits(
    lineages: Lineages,
    donors: Donors,
    rho: np.ndarray,
    chances: np.ndarray,
    sampled: bool,
    rng: np.random.Generator,
) -> None:
    """Score all splits of each stale lineage from one pass each way, and pick one.

    The gaps between two informative sites make one event, with their ρ pooled.
    """
    sites = lineages.informative
    for side in range(2):
        _walk_stale(lineages, donors, lineages.split_score, 1 - 2 * side, chances[side])
    for row in range(lineages.used[0]):
        if lineages.split_score[row] != STALE:
            continue
        track, first, stop = _span(lineages, row)
        ratio, total, chosen = 1.0, 0.0, 0
        for k in range(first + 1, stop):
            ratio *= chances[0, k - 1, track] / chances[1, k - 1, track]
            score = ratio * max(rho[sites[k]] - rho[sites[k - 1]], LEAST_RHO) / 2
            if (rng.random() * (total + score) < score) if sampled else score > total:
                chosen = k
            total = total + score if sampled else max(total, score)
        lineages.split_score[row] = total
        if chosen:
            site, last = sites[chosen - 1] + 1, sites[chosen]
            cut = rho[site - 1] + (rng.random() if sampled else 0.5) * (rho[last] - rho[site - 1])
            while site < last and rho[site] < cut:
                site += 1
            lineages.split_site[row] = site


@kernel
def _split_bound(lineages: Lineages, donors: Donors, rho: np.ndarray) -> float:
    """No split scores above ρ/(2s), since π(a) >= s π(l) π(r) for a switch chance s."""
    bound, sites = 0.0, lineages.informative
    for k in range(1, lineages.rank[-1]):
        bound = max(bound, max(rho[sites[k]] - rho[sites[k - 1]], LEAST_RHO) / 2 / donors.switch[k])
    return bound


@kernel(inline=True)
def _luck(sampled: bool, rng: np.random.Generator) -> float:
    """If each score is divided by an exponential, the largest wins in proportion to its score."""
    return -1 / np.log(rng.random()) if sampled else 1.0


@kernel
def _choose(
    lineages: Lineages,
    donors: Donors,
    rho: np.ndarray,
    mutation_score: np.ndarray,
    chances: np.ndarray,
    sampled: bool,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """The next event: its kind, and its site, pair or row."""
    depth, ones, pairs, used = lineages.depth, lineages.ones, lineages.pairs, lineages.used
    start, stop, surprise = lineages.start, lineages.stop, lineages.surprise
    best, kind, which = 0.0, FINISHED, 0
    for site in range(len(depth)):
        if depth[site] > 1 and (ones[site] == 1 or ones[site] == depth[site] - 1):
            score = mutation_score[depth[site] - 1] * _luck(sampled, rng)
            if score > best:
                best, kind, which = score, MUTATION, site
    _refresh_surprise(lineages, donors, chances[0])
    for pair in range(used[1]):
        a, b, luck = pairs[pair, 0], pairs[pair, 1], _luck(sampled, rng)
        luck *= 1 + TIE * lineages.likeness[a, b]
        if lineages.pair_score[pair] == STALE:
            if (stop[a] - start[a], start[a]) > (stop[b] - start[b], start[b]):
                a, b = b, a
            if surprise[a] * luck <= best:  # π(c|H-a-b) / π(b|H-a-b) is a probability.
                continue
            short, long = _span(lineages, a), _span(lineages, b)
            lineages.pair_score[pair] = surprise[a]
            if short[1] < long[1] or short[2] > long[2]:
                lineages.pair_score[pair] *= overhang_chance(donors, long, short)
        if lineages.pair_score[pair] * luck > best:
            best, kind, which = lineages.pair_score[pair] * luck, MERGE, pair
    if sampled or best < _split_bound(lineages, donors, rho):
        _refresh_splits(lineages, donors, rho, chances, sampled, rng)
        for row in range(used[0]):
            score = lineages.split_score[row] * _luck(sampled, rng)
            if score > best:
                best, kind, which = score, SPLIT, row
    return kind, which


@kernel
def run_events(
    lineages: Lineages,
    donors: Donors,
    rho: np.ndarray,
    mutation_score: np.ndarray,
    sampled: bool,
    rng: np.random.Generator,
    events: np.ndarray,
) -> int:
    """Fill `events` until every site has one lineage; return how many, or -1 if room ran out.

    An event is its kind, then (node, start, stop) of its lineage, then the same of its partner in
    a merge, or else its site. The k-th merge makes node N + k.
    """
    chances = np.empty((2, len(rho), donors.cells.shape[1]), np.float32)
    node = lineages.used[0]
    for row in range(node):  # Each meets those before it.
        lineages.used[0] = row + 1
        find_partners(lineages, row, lineages.start[row], len(rho) - 1)
    kind = SPLIT
    for count, event in enumerate(events):
        if lineages.used[0] == len(lineages.start):
            break
        if kind != MUTATION:
            pack(lineages, rho, donors)
        kind, which = _choose(lineages, donors, rho, mutation_score, chances, sampled, rng)
        if kind == FINISHED:
            return count
        row = other = which
        if kind == MERGE:
            row, other = lineages.pairs[which, 0], lineages.pairs[which, 1]
        elif kind == MUTATION:
            row = other = undo_mutation(lineages, which)
        event[0] = kind
        for column, each in ((1, row), (4, other)):
            event[column], event[column + 1] = lineages.node[each], lineages.start[each]
            event[column + 2] = lineages.stop[each]
        if kind == MERGE:
            merge(lineages, row, other, node)
            node += 1
        else:
            event[4] = which if kind == MUTATION else lineages.split_site[row]
            if kind == SPLIT:
                split(lineages, row, event[4])
    return -1
