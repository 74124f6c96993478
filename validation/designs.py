"""The simulated design of the genealogy checks, on 1000 Genomes Europeans (20:1-4 Mb).

Each study has its own 500 kb stretch, its own panel of 60 people thinned to a SNP a kb, and a chip
with a real chip's SNP every 6 kb. Its people are mosaics of the other 442 people's haplotypes.
"""

import os
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.core.stacking import rows_in
from cladescan.core.threads import available_threads
from cladescan.options.panel import PanelOptions
from cladescan.prepare.reference import open_reference
from cladescan.simulation.designs import NoSuchAlleles
from cladescan.workflows.trial import STRETCH_REACH, Scenario, Trial, draw_trial

COMMON, RARE = (0.05, 0.2), (0.005, 0.02)
MODEL_A = ((COMMON, 1.3), (RARE, 2.5))
MODEL_B = ((COMMON, 1.3), (COMMON, 1.5))
CHIP_GAP = 6000
MIDDLES = 1_250_000, 3_750_000


def design(*alleles: Any, people: int = 2000, **changes: Any) -> Scenario:
    """The usual design, with `people` cases and as many controls."""
    return replace(Scenario(alleles, people, people, panel_gap=1000), **changes)


def read_panel(panel: Path, genetic_map: Path) -> tuple[Panel, GeneticMap]:
    """A one-chromosome panel, whole."""
    reference = open_reference(panel, genetic_map, PanelOptions())
    [chrom] = reference.chromosomes()
    return reference.read(Region(chrom)), reference.genetic_map(chrom)


@cache
def europeans(data: Path) -> tuple[Panel, GeneticMap, np.ndarray]:
    """The SNPs of `eur502`, their map, and which are on the real chip."""
    folder = data / "kg3_eur_chr20"
    panel, genetic_map = read_panel(folder / "eur502.vcf.gz", folder / "chr20.b37.gmap.gz")
    sites = panel.variants
    alone = np.isin(sites.pos, np.flatnonzero(np.bincount(sites.pos) == 1))
    panel = panel.take(alone & [len(r + a) == 2 for r, a in zip(sites.ref, sites.alt, strict=True)])
    chip = np.loadtxt(folder / "chip_sites.tsv", usecols=1, dtype=int)
    return panel, genetic_map, np.isin(panel.variants.pos, chip) & (panel.minor_frequency > 0.01)


def draw(
    data: Path,
    chosen: Scenario,
    rng: np.random.Generator,
    **options: Any,
) -> Trial:
    """One study at a random place."""
    panel, genetic_map, real_chip = europeans(data)
    while True:
        middle = int(rng.integers(*MIDDLES))
        rows = rows_in(panel.variants, Region("20", middle, middle).widened(STRETCH_REACH))
        typed = rng.permutation(np.flatnonzero(real_chip[rows]))[: 2 * STRETCH_REACH // CHIP_GAP]
        stretch, on_chip = panel.take(rows), np.isin(np.arange(rows.stop - rows.start), typed)
        try:
            return draw_trial(stretch, genetic_map, on_chip, middle, chosen, rng, **options)
        except NoSuchAlleles:
            continue


def _seeded(function: Callable[[np.random.Generator], Any], name: str, index: int) -> Any:
    with threadpool_limits(1):
        return function(np.random.default_rng([zlib.crc32(name.encode()), index]))


@cache
def _pool() -> ProcessPoolExecutor:
    from multiprocessing import get_context

    return ProcessPoolExecutor(available_threads(), get_context("spawn"))


def repeat(function: Callable[[np.random.Generator], Any], name: str, count: int) -> list[Any]:
    """`count` calls on every CPU, seeded by the cell's name. `function` must pickle."""
    seeded = partial(_seeded, function, name)
    if available_threads() == 1 or count < 2:
        return list(map(seeded, range(count)))
    os.environ["POLARS_MAX_THREADS"] = "1"
    return list(_pool().map(seeded, range(count), chunksize=1 + count // 50))
