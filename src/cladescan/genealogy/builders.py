"""Trees at any positions, from a builder that works on fixed tiles of the genome."""

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.threads import thread_map
from cladescan.genealogy import painting, treesim
from cladescan.options.panel import PanelOptions

_BUILDERS = {
    "paint": (painting.paint_tile, painting.TILE),
    "treesim": (treesim.treesim_tile, treesim.TILE),
}
REACH = 310_000  # No tree depends on a site further from its position: a tile and a flank.


def check_size(method: str, num_haplotypes: int) -> None:
    """Refuse a panel that this builder would take too long over."""
    if method == "treesim" and num_haplotypes > treesim.MAX_HAPLOTYPES:
        raise InputError(
            f"--method treesim takes at most {treesim.MAX_HAPLOTYPES:,} haplotypes, and the panel "
            f"has {num_haplotypes:,}. Use --method paint, or fewer samples with --panel-keep."
        )


def build_merges(
    panel: Panel,
    genetic_map: GeneticMap,
    positions: np.ndarray,
    method: str = "paint",
    *,
    ne: float = PanelOptions.ne,
    seed: int = 1,
    sample: int = 0,
    threads: int = 1,
) -> np.ndarray:
    """The merges (positions, N-1, 2) of `LocalTrees`. Sample 0 is the builder's best tree.

    A position takes the tree of the nearest kilobase. That tree depends on the seed, the sample
    and the panel within REACH, and not on which other positions are asked for.
    """
    build, tile_size = _BUILDERS[method]
    # Only Ne times distance matters, and the builders' rates suit the default Ne.
    scaled = GeneticMap(genetic_map.pos, genetic_map.cm * (ne / PanelOptions.ne))
    cell = painting.CELL
    cells, cell_of = np.unique((positions + cell // 2) // cell * cell, return_inverse=True)
    if not len(cells):
        return np.empty((0, panel.num_haplotypes - 1, 2), np.int32)

    def one_tile(inside: np.ndarray) -> np.ndarray:
        key = [seed, sample, int(inside[0]) // tile_size]
        return build(panel, scaled, inside, np.random.default_rng(key) if sample else None)

    tiles = np.split(cells, np.flatnonzero(np.diff(cells // tile_size)) + 1)
    return np.concatenate(list(thread_map(one_tile, tiles, threads)))[cell_of]
