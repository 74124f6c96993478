"""TREESIM's state: the lineages of a recombination graph, and what each event does to them."""

from typing import NamedTuple

import numpy as np

from cladescan.copying.haploid import Donors
from cladescan.copying.model import MIN_SWITCH
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, aligned_zeros

STALE = -1.0  # In place of a score that an event may have changed.


class Lineages(NamedTuple):
    """Row x is ancestral at sites start[x] <= j < stop[x]; a free row has both at 0."""

    alleles: np.ndarray  # uint8 (rows, sites).
    start: np.ndarray
    stop: np.ndarray
    node: np.ndarray  # Its latest node in the graph.
    surprise: np.ndarray  # 1 / π(x | H - x).
    split_score: np.ndarray  # Of its best split, or when sampling of all its splits.
    split_site: np.ndarray  # The first site right of that split.
    track: np.ndarray
    likeness: np.ndarray  # float32 (rows, rows), from 0 to 1: it breaks ties between merges.
    depth: np.ndarray  # (sites,): lineages.
    ones: np.ndarray  # (sites,): lineages with allele 1.
    rank: np.ndarray  # (sites + 1,): informative sites before each site.
    informative: np.ndarray  # The sites where each allele has two copies or more.
    pairs: np.ndarray  # (room, 2): lineages that overlap and agree, so that they can merge.
    pair_score: np.ndarray
    used: np.ndarray  # How many rows and pairs are in use.


@kernel
def pack(lineages: Lineages, rho: np.ndarray, donors: Donors) -> None:
    """Lay the lineages out as donors at the informative sites. `rho` is cumulative 4 Ne r.

    Other sites say nothing of who copies whom, and their emissions cancel in every score.
    """
    alleles, start, stop, track = lineages.alleles, lineages.start, lineages.stop, lineages.track
    depth, ones, rank, sites = lineages.depth, lineages.ones, lineages.rank, lineages.informative
    cells, joined, width, crossing = donors.cells, donors.joined, donors.width, donors.crossing
    count = 0
    for site in range(len(depth)):
        sites[count] = site
        count += 1 < ones[site] < depth[site] - 1
        rank[site + 1] = count
    for k in range(count + 1):
        width[k] = crossing[k] = 0
    flat_cells, flat_joined = cells.reshape(-1), joined.reshape(-1)
    for cell in range((count + 1) * cells.shape[1]):
        flat_cells[cell] = flat_joined[cell] = 0
    first = np.full(count + 1, -1)
    following, free_from = np.full(lineages.used[0], -1), np.full(cells.shape[1], 0)
    for row in range(lineages.used[0]):
        if rank[start[row]] < rank[stop[row]]:
            following[row], first[rank[start[row]]] = first[rank[start[row]]], row
    for k in range(count):
        row, lane = first[k], 0
        while row >= 0:
            while free_from[lane] > k:
                lane += 1
            track[row], free_from[lane] = lane, rank[stop[row]]
            for later in range(k, free_from[lane]):
                cells[later, lane], joined[later, lane] = 1 + alleles[row, sites[later]], later > k
            crossing[k] -= 1
            row = following[row]
        top = max(lane + 1, width[k - 1] if k else 0)
        while free_from[top - 1] <= k:
            top -= 1
        width[k], donors.depth[k] = top, depth[sites[k]]
        crossing[k] += depth[sites[k]]
        if k:
            rate = (rho[sites[k]] - rho[sites[k - 1]]) / (
                max(depth[sites[k]], depth[sites[k - 1]]) - 1
            )
            donors.switch[k] = max(1 - np.exp(-rate), MIN_SWITCH)


@kernel
def find_partners(lineages: Lineages, row: int, first: int, last: int) -> None:
    """List the pairs of `row` with the rows that have any site from `first` to `last`."""
    alleles, start, stop, used = lineages.alleles, lineages.start, lineages.stop, lineages.used
    for other in range(used[0]):
        low, high = max(start[row], start[other]), min(stop[row], stop[other])
        if other == row or low > last or high <= first:
            continue
        while low < high and alleles[row, low] == alleles[other, low]:
            low += 1
        if low == high:
            lineages.pairs[used[1], 0], lineages.pairs[used[1], 1] = row, other
            lineages.pair_score[used[1]] = STALE
            used[1] += 1


@kernel
def _forget(lineages: Lineages, a: int, b: int, low: int, high: int) -> None:
    """Drop the pairs of rows a and b, and the scores of whatever touches sites low to high."""
    start, stop, pairs, used = lineages.start, lineages.stop, lineages.pairs, lineages.used
    for row in range(used[0]):
        if (start[row] < high and stop[row] > low) or row in (a, b):
            lineages.surprise[row] = lineages.split_score[row] = STALE
    kept = 0
    for pair in range(used[1]):
        x, y = pairs[pair, 0], pairs[pair, 1]
        if x != a and x != b and y != a and y != b:
            touched = min(start[x], start[y]) < high and max(stop[x], stop[y]) > low
            lineages.pair_score[kept] = STALE if touched else lineages.pair_score[pair]
            pairs[kept, 0], pairs[kept, 1] = x, y
            kept += 1
    used[1] = kept


@kernel
def merge(lineages: Lineages, a: int, b: int, node: int) -> None:
    """Row a becomes the common ancestor of a and b."""
    alleles, start, stop = lineages.alleles, lineages.start, lineages.stop
    low, high = max(start[a], start[b]), min(stop[a], stop[b])
    for site in range(start[b], stop[b]):
        alleles[a, site] = alleles[b, site]
    for site in range(low, high):
        lineages.depth[site] -= 1
        lineages.ones[site] -= alleles[a, site]
    likeness = lineages.likeness
    for row in range(lineages.used[0]):
        likeness[a, row] = likeness[row, a] = (likeness[a, row] + likeness[b, row]) / 2
    start[a], stop[a], lineages.node[a] = min(start[a], start[b]), max(stop[a], stop[b]), node
    start[b] = stop[b] = 0
    _forget(lineages, a, b, low, high)
    find_partners(lineages, a, start[a], stop[a] - 1)


@kernel
def undo_mutation(lineages: Lineages, site: int) -> int:
    """Flip the allele that one lineage alone carries, and return that row. No score changes."""
    lone = 1 if lineages.ones[site] == 1 else 0
    row = 0
    while not (
        lineages.start[row] <= site < lineages.stop[row] and lineages.alleles[row, site] == lone
    ):
        row += 1
    lineages.alleles[row, site] = 1 - lone
    lineages.ones[site] += 1 - 2 * lone
    find_partners(lineages, row, site, site)
    return row


@kernel
def split(lineages: Lineages, row: int, site: int) -> None:
    """Move a lineage's sites from `site` on to a free row."""
    alleles, start, stop, used = lineages.alleles, lineages.start, lineages.stop, lineages.used
    right = 0
    while stop[right]:
        right += 1
    used[0] = max(used[0], right + 1)
    for moved in range(site, stop[row]):
        alleles[right, moved] = alleles[row, moved]
    likeness = lineages.likeness
    for other in range(used[0]):
        likeness[right, other] = likeness[other, right] = likeness[row, other]
    start[right], stop[right], lineages.node[right] = site, stop[row], lineages.node[row]
    stop[row] = site
    _forget(lineages, row, right, site, site)
    for part in (row, right):
        find_partners(lineages, part, start[part], stop[part] - 1)


def initial_state(
    haplotypes: np.ndarray, tip_likeness: np.ndarray, miscopy: np.ndarray, rows: int
) -> tuple[Lineages, Donors]:
    """The sample (sites, N) as lineages, with room for `rows` of them."""
    sites, size = haplotypes.shape
    alleles = np.zeros((rows, sites), np.uint8)
    alleles[:size] = haplotypes.T
    start, stop, split_site, track = np.zeros((4, rows), np.int64)
    stop[:size] = sites
    surprise, split_score = np.full((2, rows), STALE)
    rank, informative, width, depth, crossing = np.zeros((5, sites + 1), np.int64)
    likeness = np.zeros((rows, rows), np.float32)
    likeness[:size, :size] = tip_likeness
    room = rows * (rows - 1) // 2
    lineages = Lineages(
        *(
            alleles,
            start,
            stop,
            np.arange(rows),
            surprise,
            split_score,
            split_site,
            track,
            likeness,
        ),
        *(np.full(sites, size), haplotypes.sum(axis=1, dtype=np.int64), rank, informative),
        *(np.empty((room, 2), np.int64), np.empty(room), np.array([size, 0])),
    )
    cells, joined = np.zeros((2, sites + 1, -(-size // LANES) * LANES), np.uint8)
    state = aligned_zeros(cells.shape[1] + 12, LANES)
    switch = np.zeros(sites + 1)
    return lineages, Donors(cells, joined, width, depth, crossing, switch, miscopy, state)
