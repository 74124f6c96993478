"""`cladescan trees` beside tsinfer, and `cladescan simulate` on a whole chromosome."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cladescan
from benchmarks.measure import CLADESCAN, measure
from cladescan.core.region import Region
from cladescan.options.panel import PanelOptions
from cladescan.prepare.reference import open_reference
from validation.checks import Check, main

# What a user of tsinfer would run: from the VCF to a saved tree sequence.
TSINFER = """
import sys, cyvcf2, tsinfer
vcf, keep, region, out = sys.argv[1:]
last = 0
with tsinfer.SampleData() as data:
    for record in cyvcf2.VCF(vcf, samples=open(keep).read().split())(region):
        if record.POS > last:
            last, alleles = record.POS, record.genotype.array()[:, :2].ravel()
            data.add_site(last, alleles ^ (alleles.mean() > 0.5))
tsinfer.infer(data, num_threads=2).dump(out)
"""


def beside_tsinfer(data: Path, scratch: Path, size: int, region: str) -> Iterator[Check]:
    """Whole commands on two threads, on the first people of `eur502`."""
    panel, genetic_map = (
        data / "kg3_eur_chr20" / f"{n}.gz" for n in ("eur502.vcf", "chr20.b37.gmap")
    )
    keep, out = scratch / "keep.txt", scratch / "panel.trees"
    names = open_reference(panel, genetic_map, PanelOptions()).samples.iid
    keep.write_text("\n".join(names[: size // 2]))
    theirs = measure(sys.executable, "-c", TSINFER, panel, keep, region, out)
    for method in ("paint", "treesim") if size == 120 else ("paint",):
        given = ("--panel", panel, "--map", genetic_map, "--panel-keep", keep, "--method", method)
        command = (*CLADESCAN, "trees", *given, "--threads", 2, "--out", out, "--region")
        measure(*command, "20:1000000-1005000")  # Warms the compile cache.
        ours = measure(*command, region)
        name = f"trees, {method}, {size:,} haplotypes: share of tsinfer's CPU"
        limit = 0.5 if method == "paint" else 1
        yield Check(name, ours.cpu / theirs.cpu, high=limit, beside=f"{ours}; tsinfer {theirs}")


def whole_chromosome(data: Path, scratch: Path, people: tuple[int, ...]) -> Iterator[Check]:
    """HapMap chromosome 1, with every seventh site typed: about one in 6 kb."""
    panel, genetic_map = (data / "hapmap2_ceu" / f"chr1.{end}.gz" for end in ("vcf", "b37.gmap"))
    sites = open_reference(panel, genetic_map, PanelOptions()).read(Region("1")).variants
    chip = scratch / "chip.txt"
    chip.write_text("".join(f"1\t{pos}\n" for pos in sites.pos[::7]))
    design = {"cases": 1, "controls": 1, "causal": "67705958:0.39", "region": "1:67000000-68000000"}
    cladescan.simulate(panel=panel, map=genetic_map, **design)  # Warms the compile cache.
    given = ("--panel", panel, "--map", genetic_map, "--typed", chip, "--causal", design["causal"])
    for count in people:
        groups = ("--cases", count // 2, "--controls", count // 2, "--threads", 2)
        cost = measure(*CLADESCAN, "simulate", *given, *groups, "--out", scratch / "study")
        name = f"simulate, {count:,} people at {len(sites.pos[::7]):,} sites: peak GB"
        yield Check(name, cost.peak_gb, high=1, beside=str(cost))


def run(data: Path, quick: bool) -> list[Check]:
    """The `trees` workload at both sizes; quickly, the smaller alone."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        checks = list(beside_tsinfer(data, scratch, 120, "20:1000000-4000000"))
        if not quick:
            checks += beside_tsinfer(data, scratch, 1004, "20:1000000-4000000")
        return [*checks, *whole_chromosome(data, scratch, (5000,) if quick else (5000, 50_000))]


if __name__ == "__main__":
    main(run)
