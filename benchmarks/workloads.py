"""The simulated studies that `scan` and `locus` are timed on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cladescan
from benchmarks.measure import CLADESCAN, Cost, measure
from cladescan.io.source import open_genotypes
from cladescan.simulation.designs import thinned_rows
from validation.designs import CHIP_GAP, read_panel


@dataclass(frozen=True)
class Workload:
    study: Path
    panel: Path
    map: Path

    def time(self, command: str, *options: object, threads: int = 2) -> Cost:
        """The whole command, with its report."""
        given = ["--panel", self.panel, "--map", self.map, "--threads", threads, *options]
        if self.study.suffix == ".gz" and "--pheno" not in options:
            given += ["--pheno", str(self.study).replace(".vcf.gz", ".pheno")]
        out = self.study.parent / f"{command}-result"
        return measure(*CLADESCAN, command, self.study, *given, "--out", out)


def _simulated(scratch: Path, phased: bool, **options) -> Path:
    prefix = Path(scratch) / f"study{len(list(scratch.glob('study*.json')))}"
    cladescan.simulate(phased=phased, out=prefix, **options)
    return prefix.with_suffix(".vcf.gz" if phased else ".bed")


def european(
    data: Path, scratch: Path, people: int = 5000, phased: bool = False, **options
) -> Workload:
    """Mosaics of 202 Europeans at 2,173 chip sites over 3 Mb; the panel is 300 others."""
    folder, keep = data / "kg3_eur_chr20", scratch / "phased_people.txt"
    source, genetic_map = folder / "heldout203.vcf.gz", folder / "chr20.b37.gmap.gz"
    keep.write_text("\n".join(sorted(set(open_genotypes(source).samples.iid) - {"NA12878"})))
    given = {
        "panel": source,
        "panel_keep": keep,
        "map": genetic_map,
        "typed": folder / "chip_sites.tsv",
    }
    study = _simulated(scratch, phased, cases=people // 2, controls=people // 2, **given, **options)
    return Workload(study, folder / "reference300.vcf.gz", genetic_map)


def hapmap(data: Path, scratch: Path, phased: bool = False, **options) -> Workload:
    """1,748 cases and 2,938 controls with a SNP every 6 kb; the panel is HapMap CEU."""
    panel, genetic_map = (data / "hapmap2_ceu" / f"chr1.{end}.gz" for end in ("vcf", "b37.gmap"))
    chip = scratch / "hapmap_chip.txt"
    if not chip.exists():
        whole = read_panel(panel, genetic_map)[0]
        typed = whole.variants.pos[thinned_rows(whole, CHIP_GAP, np.random.default_rng(1), 0.02)]
        chip.write_text("\n".join(f"1:{pos}" for pos in typed if pos not in (67705958, 67725120)))
    given = {"panel": panel, "map": genetic_map, "typed": chip, "cases": 1748, "controls": 2938}
    return Workload(_simulated(scratch, phased, **given, **options), panel, genetic_map)
