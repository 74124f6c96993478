"""How much memory windows take, and so how long they are and how many run side by side."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cladescan.association.features import variant_stops
from cladescan.association.moments import NUM_POWERS
from cladescan.association.null_model import Design
from cladescan.core.region import Region
from cladescan.prepare.thinning import BIN_BASES, sites_per_bin
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.placing import window_stops

TILE_BASES = 5_000_000
_SUMS_BYTES = 150e6  # For each thread's running sums over a window's grid.
_PROBES = 3
_CALL_COPIES = 4  # Of a window's calls, while they are joined and harmonised.
_PANEL_COPIES = 4
_WINDOW_BYTES = 100e6  # Chunks being read and tested, and the tables.
_SHARE_OF_MEMORY = 0.5


def available_memory() -> float:
    """The bytes that this job was given, by the machine, its container and SLURM."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    with suppress(KeyError, ValueError):
        cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
        limits.append(cpus * int(os.environ["SLURM_MEM_PER_CPU"]) << 20)
    return min(filter(None, limits))


def _sums_bytes(
    analysis: Analysis, design: Design, stops: float, positions: float, variants: int = 0
) -> float:
    """The size of one thread's `Sums`, with trees at `positions` of its stops."""
    tips = analysis.reference.num_haplotypes
    rows = tips * (stops + positions * analysis.trees.count) + variants
    return 4 * (stops * tips * design.columns.shape[1] + rows * len(design.groups) * NUM_POWERS)


def scan_tiles(analysis: Analysis, design: Design) -> list[Region]:
    """Fixed tiles of the genome: 5 Mb, or less where the grid's sums would be too large."""

    def too_long(bases: int) -> bool:
        stops = bases / min(analysis.options.spacing, 5000)
        return stops > 2500 or _sums_bytes(analysis, design, stops, stops) > _SUMS_BYTES

    size = TILE_BASES
    while size > 200_000 and too_long(size):
        size //= 2
    return [tile for region in analysis.regions for tile in region.tiles(size)]


def window_bytes(analysis: Analysis, design: Design, tile: Region, threads: int = 1) -> float:
    """About the most that a window holds at once."""
    cohort, reference = analysis.cohort, analysis.reference
    genetic_map = reference.genetic_map(tile.chrom)
    read = genetic_map.flanked(tile)
    people, tips = len(cohort.people), reference.num_haplotypes
    most = sites_per_bin(cohort.imputed, people) * (read.end - read.start) / BIN_BASES
    typed = min(len(cohort.source.variants(read)), most)
    calls = typed * people * (3 if cohort.phased else 1)
    sites = reference.source.variants(read).pos
    panel, inside = len(sites) * tips, sites[tile.holds(sites)]
    grid = tile.grid(analysis.options.spacing)
    stops = window_stops(tile, grid, variant_stops(inside, genetic_map))
    sums = _sums_bytes(analysis, design, len(stops), len(grid), len(inside))
    return _WINDOW_BYTES + _CALL_COPIES * calls + _PANEL_COPIES * panel + threads * sums


def windows_at_once(analysis: Analysis, design: Design, tiles: Sequence[Region]) -> int:
    """One for each thread, if they fit in half of the job's memory."""
    most = min(analysis.options.num_threads, len(tiles))
    if most <= 1:
        return 1
    probes = tiles[: -1 : max(1, len(tiles) // _PROBES)]
    largest = max(window_bytes(analysis, design, tile) for tile in probes)
    return max(1, min(most, int(_SHARE_OF_MEMORY * available_memory() / largest)))
