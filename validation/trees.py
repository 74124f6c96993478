"""The quality of painted and TREESIM trees beside tsinfer's, on 1000 Genomes haplotypes."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.genealogy.builders import build_merges
from cladescan.options.panel import PanelOptions
from cladescan.prepare.reference import open_reference
from validation.checks import Check, main
from validation.tree_peers import SPACING, hide_variants, infer, merges_of, quality


def europeans(data: Path, size: int, region: Region) -> tuple[Panel, GeneticMap]:
    """`size` haplotypes of people drawn at random from `eur502`."""
    folder = data / "kg3_eur_chr20"
    files = folder / "eur502.vcf.gz", folder / "chr20.b37.gmap.gz"
    reference = open_reference(*files, PanelOptions())
    people = np.random.default_rng(1).choice(len(reference.samples), size // 2, replace=False)
    return reference.read(region).take_people(np.sort(people)), reference.genetic_map(region.chrom)


def beside_tsinfer(data: Path, size: int, end: int, methods: tuple[str, ...]) -> Iterator[Check]:
    """Every builder sees the same variants, and is judged on the same hidden ones."""
    region = Region("20", 1_000_000, end)
    panel, genetic_map = europeans(data, size, region)
    (seen, hidden), grid = hide_variants(panel, np.random.default_rng(2)), region.grid(SPACING)
    infer(seen.take(slice(200)))  # Its first call compiles.
    sequence, their_cpu = infer(seen)
    theirs = quality(merges_of(sequence, grid), grid, hidden)
    for method in methods:
        build_merges(seen, genetic_map, grid[:1], method)  # Loads the kernels.
        started = time.process_time()
        merges = build_merges(seen, genetic_map, grid, method)
        cpu, ours = time.process_time() - started, quality(merges, grid, hidden)
        name, painted = f"{method}, {size:,} haplotypes", method == "paint"
        beside = f"tsinfer {theirs.mean():.3f}; {len(ours):,} hidden variants"
        yield Check(f"{name}: quality", ours.mean(), -np.inf if painted else 0.81, beside=beside)
        gain = ours - theirs
        error = f"standard error {gain.std() / len(gain) ** 0.5:.3f}"
        yield Check(
            f"{name}: above tsinfer", gain.mean(), 0.02 if painted else -np.inf, beside=error
        )
        times = f"{cpu:.2f} and {their_cpu:.1f} CPU s"
        limit = 0.5 if painted else 1
        yield Check(f"{name}: share of tsinfer's time", cpu / their_cpu, high=limit, beside=times)


def run(data: Path, quick: bool) -> list[Check]:
    """All 3 Mb; quickly, 1 Mb and 0.3 Mb of them, and nothing that depends on a clock."""
    with threadpool_limits(1):  # As in every command. A waiting BLAS thread counts as CPU time.
        checks = [
            *beside_tsinfer(data, 120, 2_000_000 if quick else 4_000_000, ("paint", "treesim")),
            *beside_tsinfer(data, 1004, 1_300_000 if quick else 4_000_000, ("paint",)),
        ]
    return [check for check in checks if not (quick and check.name.endswith("time"))]


if __name__ == "__main__":
    main(run)
