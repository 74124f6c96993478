"""The share of a scan that goes on reading and harmonising, and opening a region of a huge file."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cladescan
from cladescan.core.region import Region
from cladescan.io.source import open_genotypes
from cladescan.options.scan import ScanOptions
from cladescan.workflows.analysis import Inputs, open_analysis
from validation.checks import Check, main


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def plink(*arguments: object) -> None:
    command = ["plink2", "--memory", "2000", "--threads", "1", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def share_of_scan(data: Path, scratch: Path, people: int) -> Iterator[Check]:
    """The `unphased` workload on one thread. Panel, map and quality control count as reading."""
    folder, prefix = data / "kg3_eur_chr20", scratch / "study"
    panel, genetic_map = folder / "reference300.vcf.gz", folder / "chr20.b37.gmap.gz"
    groups = {"cases": people // 2, "controls": people // 2, "typed": folder / "chip_sites.tsv"}
    founders, keep = folder / "heldout203.vcf.gz", scratch / "phased.txt"
    keep.write_text("\n".join(set(open_genotypes(founders).samples.iid) - {"NA12878"}))
    cladescan.simulate(panel=founders, panel_keep=keep, map=genetic_map, **groups, out=prefix)
    for form in ("--make-pgen", "--export bgen-1.2", "--export bcf id-paste=iid"):
        plink("--bfile", prefix, *form.split(), "--out", prefix)

    def options(study: Path) -> dict[str, object]:
        return {"threads": 1, "loci": False, "sample": study.with_suffix(".fam")}

    def read(study: Path) -> None:
        inputs = Inputs(study, panel, genetic_map, None)
        analysis = open_analysis(inputs, ScanOptions(**options(study)))
        for region in analysis.regions:
            list(analysis.window(region).tested())

    def scan(study: Path, region: str | None = None) -> None:
        cladescan.scan(study, panel=panel, map=genetic_map, region=region, **options(study))

    studies = [prefix.with_suffix(end) for end in (".bed", ".pgen", ".bcf", ".bgen")]
    scan(studies[0], "20:1000000-1010000")  # Loads the compiled kernels.
    for study in studies:
        read(study)
        part, whole = cpu_seconds(read, study), cpu_seconds(scan, study)
        name = f"reading and harmonising {study.suffix}, {people:,} people: share of the scan"
        yield Check(name, part / whole, high=0.2, beside=f"{part:.2f} of {whole:.1f} CPU s")


def region_of_large_file(scratch: Path, sites: int) -> Iterator[Check]:
    """1,000 sites from the middle of a file of random calls, opening included."""
    prefix = scratch / "large"
    plink("--dummy", 100, sites, "acgt", "--make-pgen", "--out", prefix)
    for form, ending in (("vcf bgz", ".vcf.gz"), ("bcf", ".bcf")):
        plink("--pfile", prefix, "--export", *form.split(), "--out", prefix)
        subprocess.run(["bcftools", "index", f"{prefix}{ending}"], check=True)

    def read(path: str) -> None:
        study = open_genotypes(path).read(Region("1", sites // 2, sites // 2 + 999))
        assert len(study.variants) == 1000

    for ending in (".vcf.gz", ".bcf", ".pgen"):
        read(f"{prefix}{ending}")
        name = f"a region of {ending} with {sites:,} sites: CPU s"
        yield Check(name, cpu_seconds(read, f"{prefix}{ending}"), high=3)


def run(data: Path, quick: bool) -> list[Check]:
    """Both measurements; quickly, with a smaller large file."""
    with tempfile.TemporaryDirectory() as folder:
        return [
            *share_of_scan(data, Path(folder), 5000),
            *region_of_large_file(Path(folder), 100_000 if quick else 2_000_000),
        ]


if __name__ == "__main__":
    main(run)
