"""Trees by painting: cluster the panel by who copies whom, after Relate (Speidel et al. 2019)."""

import numpy as np

from cladescan.copying.model import switch_probability
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.simd import LANES, aligned_zeros
from cladescan.genealogy.linkage import average_linkage, in_order_of_height
from cladescan.genealogy.posteriors import MAX_BLOCK_SITES, Blocks, distances, make_blocks, sweep

TILE = 100_000
FLANK = 100_000
CELL = 1_000  # Sites in one cell of a tile share a block,
FLANK_CELL = 4_000  # and in the flanks those of a wider cell.
BATCH_BYTES = 512 * 2**20  # For the posteriors that are held at once.

# A minor allele is usually the derived one, so a donor that lacks the recipient's is a far worse
# relative than one that has an allele of its own.
LACKS, ADDS = 0.03, 0.5
NE = 70_000  # About six times the usual switch rate keeps a tree local.
WEIGHT_SHAPE, MAX_WEIGHT = 2.0, 2.5  # Of the gamma weights that perturb a sampled tree.


def _tile_blocks(
    panel: Panel, start: int, rng: np.random.Generator | None
) -> tuple[Blocks, np.ndarray]:
    """The blocks of a tile and its flanks, and the position of each site in them."""
    size = panel.num_haplotypes
    rows = slice(*np.searchsorted(panel.variants.pos, [start - FLANK, start + TILE + FLANK]))
    count = panel.haplotypes[rows].sum(axis=1, dtype=np.uint16).astype(np.int64)
    shared = np.flatnonzero((count > 1) & (count < size - 1))  # A singleton links nobody.
    pos, count = panel.variants.pos[rows][shared], count[shared]
    minor = np.zeros((len(pos), -(-size // LANES) * LANES), np.uint8)
    np.bitwise_xor(panel.haplotypes[rows][shared], (2 * count > size)[:, None], minor[:, :size])
    weight = np.ones(len(pos))
    if rng is not None:  # A Bayesian bootstrap of the sites.
        weight = np.minimum(rng.gamma(WEIGHT_SHAPE, 1 / WEIGHT_SHAPE, len(pos)), MAX_WEIGHT)

    cell = pos - pos % np.where((pos >= start) & (pos < start + TILE), CELL, FLANK_CELL)
    rank_in_cell = np.arange(len(pos)) - np.searchsorted(cell, cell)
    first_site = np.append(np.flatnonzero(rank_in_cell % MAX_BLOCK_SITES == 0), len(pos))
    return make_blocks(minor, size, LACKS**weight, ADDS**weight, first_site), pos


def paint_tile(
    panel: Panel,
    genetic_map: GeneticMap,
    positions: np.ndarray,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """The merges (positions, N-1, 2) at increasing multiples of CELL in one tile.

    With `rng`, the sites get random weights, which samples a tree near the usual one.
    """
    size = panel.num_haplotypes
    blocks, pos = _tile_blocks(panel, int(positions[0]) // TILE * TILE, rng)
    first, last = pos[blocks.first_site[:-1]], pos[blocks.first_site[1:] - 1]
    cm = np.concatenate([[-np.inf], genetic_map.at((first + last) / 2), [np.inf]])
    stops, stop_cm = np.searchsorted(first, positions), genetic_map.at(positions)
    switch, before, after = (
        switch_probability(gap, size, NE).astype(np.float32)
        for gap in (np.diff(cm), stop_cm - cm[stops], cm[stops + 1] - stop_cm)
    )

    width = blocks.minor.shape[1]
    batch = min(len(positions), max(1, BATCH_BYTES // (4 * width**2)))
    posterior = aligned_zeros(batch, width // LANES, width, LANES)
    state, matrix = aligned_zeros(width * LANES + LANES**2), aligned_zeros(width, width)
    nodes = 2 + np.diff(blocks.first_edge).max(initial=0)
    table = aligned_zeros((nodes + MAX_BLOCK_SITES) * LANES)
    children = np.empty((len(positions), size - 1, 2), np.int32)
    heights = np.empty((len(positions), size - 1), np.float32)
    for start in range(0, len(positions), batch):
        part = slice(start, start + batch)
        for group in range(width // LANES):
            for step, entering, reach in ((1, switch[:-1], before), (-1, switch[1:], after)):
                route = step, entering, stops[part], reach[part]
                sweep(blocks, size, group, *route, state, table, posterior)
        for row, copying in zip(range(start, len(positions)), posterior, strict=False):
            distances(copying, size, state, matrix)
            average_linkage(matrix, children[row], heights[row])
    return in_order_of_height(children, heights)
