"""The haploid copying model of every panel haplotype against all the others.

Sixteen recipients share a vector. Switches fall only between short blocks of sites, so that a
block costs one multiply a donor: donors with the same alleles in it share one emission.
"""

from typing import NamedTuple

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, maximum, splat, store, where_less
from cladescan.core.simd_tiles import lane_numbers, load_bytes, log2, transpose_tile
from cladescan.genealogy.linkage import FAR

MAX_BLOCK_SITES = 12
LEAST_EMISSION = 1e-20  # A block's emission is held above this, so that nothing underflows.


class Blocks(NamedTuple):
    """Blocks of sites. In each, a donor's minor alleles are a path in a trie.

    Node 0 is padding, which emits nothing, and node 1 carries no minor allele. Every further
    node is its parent with one more.
    """

    minor: np.ndarray  # uint8 (sites, N padded to 16).
    lacks: np.ndarray  # float32 (sites,): emission if the recipient alone has the minor allele.
    adds: np.ndarray  # float32 (sites,): emission if the donor alone has it.
    first_site: np.ndarray  # int64 (blocks + 1,).
    node: np.ndarray  # uint16 (blocks, N padded to 16).
    first_edge: np.ndarray  # int64 (blocks + 1,).
    edges: (
        np.ndarray
    )  # uint16 (edges, 2): for nodes 2, 3, ..., the parent and the site in the block.


@kernel
def _grow_tries(
    minor: np.ndarray,
    size: int,
    first_site: np.ndarray,
    node: np.ndarray,
    first_edge: np.ndarray,
    edges: np.ndarray,
    node_of: np.ndarray,
    codes: np.ndarray,
) -> None:
    count = 0
    for block in range(len(node)):
        sites, code = first_site[block + 1] - first_site[block], node[block]
        for bit in range(sites):
            alleles = minor[first_site[block] + bit]
            for donor in range(size):
                code[donor] |= alleles[donor] << bit
        node_of[0], nodes = 1, 2
        for donor in range(size):
            if not node_of[code[donor]]:
                prefix = 0
                for bit in range(sites):
                    longer = prefix | (code[donor] & (1 << bit))
                    if not node_of[longer]:
                        edges[count, 0], edges[count, 1] = node_of[prefix], bit
                        node_of[longer], codes[nodes] = nodes, longer
                        count, nodes = count + 1, nodes + 1
                    prefix = longer
            code[donor] = node_of[code[donor]]
        for used in range(2, nodes):
            node_of[codes[used]] = 0
        first_edge[block + 1] = count


def make_blocks(
    minor: np.ndarray, size: int, lacks: np.ndarray, adds: np.ndarray, first_site: np.ndarray
) -> Blocks:
    """Index the patterns of blocks that begin at `first_site`."""
    node = np.zeros((len(first_site) - 1, minor.shape[1]), np.uint16)
    first_edge = np.zeros(len(first_site), np.int64)
    edges = np.empty((np.sum(2 ** np.diff(first_site)), 2), np.uint16)
    scratch = np.zeros((2, 2**MAX_BLOCK_SITES + 1), np.uint16)
    _grow_tries(minor, size, first_site, node, first_edge, edges, *scratch)
    lacks, adds = lacks.astype(np.float32), adds.astype(np.float32)
    return Blocks(minor, lacks, adds, first_site, node, first_edge, edges)


@kernel
def sweep(
    blocks: Blocks,
    size: int,
    group: int,
    step: int,
    switch: np.ndarray,
    stops: np.ndarray,
    stop_switch: np.ndarray,
    state: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """One pass for recipients 16 * group onwards: forwards if `step` is 1, backwards if -1.

    switch : (blocks,), the chance of a switch on entering each block in this direction.
    stops : increasing; stop k lies just before block stops[k], `stop_switch[k]` from the last
        block passed. There the forward pass sets out[k, group, donor, recipient] and the backward
        pass multiplies it, which leaves the posterior up to a factor for each recipient.
    """
    minor, lacks, adds, first_site, node, first_edge, edges = blocks
    width, own, ratios = minor.shape[1], group * LANES, len(table) - MAX_BLOCK_SITES * LANES
    uniform = np.float32(1 / (size - 1))
    for offset in range(0, width * LANES, LANES):
        store(state, offset, splat(uniform))
    scale = splat(1)
    block, stop = (0, 0) if step > 0 else (len(node) - 1, len(stops) - 1)
    while 0 <= stop < len(stops):
        if stops[stop] == block + (step < 0):
            stay, arrive = scale * (1 - stop_switch[stop]), splat(stop_switch[stop] * uniform)
            start = (stop * width + own) * width
            for offset in range(0, width * LANES, LANES):
                value = load(state, offset) * stay + arrive
                store(out, start + offset, value if step > 0 else value * load(out, start + offset))
            stop += step
            continue

        emission = splat(1)
        for site in range(first_site[block], first_site[block + 1]):
            has = load_bytes(minor, site * width + own)
            emission *= where_less(has, 0.5, 1, lacks[site])
            ratio = where_less(has, 0.5, adds[site], 1 / lacks[site])
            store(table, ratios + (site - first_site[block]) * LANES, ratio)
        store(table, LANES, maximum(emission, LEAST_EMISSION))
        for edge in range(first_edge[block], first_edge[block + 1]):
            ratio = load(table, ratios + edges[edge, 1] * LANES)
            slot = edge - first_edge[block] + 2
            store(table, slot * LANES, load(table, edges[edge, 0] * LANES) * ratio)

        stay, arrive = scale * (1 - switch[block]), splat(switch[block] * uniform)
        total, pattern = splat(0), node[block]
        for first in range(0, width, LANES):
            part = splat(0)
            for lane in range(LANES):
                donor = np.uint64(first + lane)
                value = load(state, donor * np.uint64(LANES)) * stay + arrive
                value *= load(table, pattern[donor] * LANES)
                if first == own:  # Nobody copies themselves.
                    apart = lane_numbers() - lane
                    value = where_less(apart * apart, 0.5, 0, value)
                store(state, donor * np.uint64(LANES), value)
                part += value
            total += part
        scale = 1 / total
        block += step


@kernel
def distances(posterior: np.ndarray, size: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] = d(i, j) + d(j, i), where d(i, j) = log2 max_k P(i copies k) / P(i copies j).

    `posterior` is one stop of `sweep`, and `scratch` has room for 256 + N values.
    """
    width, scales = len(out), LANES * LANES
    for group in range(width // LANES):
        for lane in range(LANES):
            posterior[group, group * LANES + lane, lane] = 0
        best = splat(0)
        for donor in range(size):
            best = maximum(best, load(posterior, (group * width + donor) * LANES))
        store(scratch, scales + group * LANES, 1 / best)
    for rows in range(0, width, LANES):
        for columns in range(0, width, LANES):
            transpose_tile(posterior, rows * width + columns * LANES, scratch)
            scale = load(scratch, scales + columns)
            for lane in range(LANES):
                copies = load(scratch, lane * LANES) * scratch[scales + rows + lane]
                copied = load(posterior, columns * width + (rows + lane) * LANES) * scale
                value = 0 - log2(maximum(copies * copied, 1e-37))
                value = where_less(lane_numbers() + columns, size, value, FAR)
                store(out, (rows + lane) * width + columns, value)
    for tip in range(size):
        out[tip, tip] = FAR
