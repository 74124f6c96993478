"""`cladescan trees`: build the panel's genealogies on a grid, and save them as tskit files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.genealogy.builders import REACH, build_merges, check_size
from cladescan.genealogy.sequences import to_tables
from cladescan.io.output import check_files
from cladescan.io.table import listing
from cladescan.io.trees import labelled_sequence, write_trees
from cladescan.options.trees import BuildTreesOptions
from cladescan.prepare.reference import Reference, open_reference
from cladescan.results.trees import TreesResult
from cladescan.workflows.job import progress, running
from cladescan.workflows.panel_regions import panel_regions, reading_tiles

MAX_BRANCHES = 150_000_000  # Over all positions and samples; each takes about 70 bytes.


def build_trees(
    *,
    panel: str | os.PathLike[str] | Panel,
    map: str | os.PathLike[str] | GeneticMap | None = None,
    **options: Any,
) -> TreesResult:
    """Build a ranked tree of the panel's haplotypes at each grid position of one chromosome.

    The options are those of `cladescan trees` (`BuildTreesOptions`). With `out`, the trees are
    saved in files that `scan` and `locus` take as `trees`.

    >>> from cladescan.simulation.founders import coalescent_panel
    >>> panel, genetic_map = coalescent_panel(20, 100_000, np.random.default_rng(1))
    >>> result = build_trees(panel=panel, map=genetic_map, region="1:40000-60000")
    >>> print(result.summary())
    Built a tree of 20 haplotypes at each of 5 positions, 1:40000-60000 (method paint).
    >>> result.sequences[0].at(50_000).num_samples()
    20
    """
    chosen = BuildTreesOptions(**options)
    with running("trees", chosen):
        reference = open_reference(panel, map, chosen, seed=chosen.seed)
        check_size(chosen.method, reference.num_haplotypes)
        region, files = _region(reference, chosen), _files(chosen)
        check_files(files, inputs=reference.files)
        grid, genetic_map = region.grid(chosen.spacing), reference.genetic_map(region.chrom)
        merges = np.concatenate(list(_build(reference, region, chosen)), axis=1)
        about = {"chrom": region.chrom, "spacing": chosen.spacing, "method": chosen.method}
        sequences = tuple(
            labelled_sequence(
                to_tables(grid, children, chosen.spacing),
                reference.samples.iid,
                {**about, "seed": chosen.seed, "sample": sample},
            )
            for sample, children in enumerate(merges)
        )
        for sequence, file in zip(sequences, files, strict=False):
            write_trees(sequence, file)
    table = pl.DataFrame({"chrom": region.chrom, "pos": grid, "cm": genetic_map.at(grid)})
    notes = tuple(reference.notes)
    return TreesResult(table, merges, sequences, reference.samples, chosen.method, files, notes)


def _region(reference: Reference, options: BuildTreesOptions) -> Region:
    region, *others = regions = panel_regions(reference, options.region)
    if others:
        raise InputError(
            "A tree file holds one chromosome, and the panel has "
            f"{listing([each.chrom for each in regions])}. Choose one with --region."
        )
    positions = region.end // options.spacing - (region.start - 1) // options.spacing
    if not positions:
        raise InputError(
            f"No multiple of --spacing {options.spacing} lies in {region}. Widen --region, or "
            "lower --spacing."
        )
    branches = positions * options.tree_samples * 2 * reference.num_haplotypes
    if branches > MAX_BRANCHES:
        raise InputError(
            f"These trees would have {branches:,} branches, and at most {MAX_BRANCHES:,} can be "
            "saved at once. Narrow --region or raise --spacing; `scan` needs no saved trees."
        )
    return region


def _files(options: BuildTreesOptions) -> tuple[Path, ...]:
    if options.out is None:
        return ()
    first = Path(options.out)
    numbers = range(2, options.tree_samples + 1)
    return first, *(first.parent / f"{first.stem}.{number}{first.suffix}" for number in numbers)


def _build(
    reference: Reference, region: Region, options: BuildTreesOptions
) -> Iterator[np.ndarray]:
    """The merges (samples, positions, N-1, 2), one stretch of the panel at a time."""
    genetic_map, tiles = reference.genetic_map(region.chrom), reading_tiles(reference, region)
    draw: dict[str, Any] = {"ne": options.ne, "seed": options.seed, "threads": options.num_threads}
    with progress("Building trees", len(tiles) * options.tree_samples) as advance:
        for tile in tiles:
            inputs = reference.read(tile.widened(REACH)), genetic_map, tile.grid(options.spacing)
            samples = []
            for sample in range(options.tree_samples):
                samples.append(build_merges(*inputs, options.method, sample=sample, **draw))
                advance(1)
            yield np.stack(samples)
