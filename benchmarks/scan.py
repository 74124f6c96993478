"""The whole scan beside imputation alone: Beagle for unphased studies, Minimac4 for phased."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import Cost, measure
from benchmarks.workloads import Workload, european, hapmap
from cladescan.core.region import Region
from cladescan.io.maps import open_maps
from cladescan.io.source import open_genotypes
from validation import peers
from validation.checks import Check, main

HAPMAP_REGION = "1:215000001-220000000"


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _beagle(work: Workload, region: str, scratch: Path) -> Cost:
    chrom = Region.parse(region).chrom
    study = open_genotypes(work.study).read(Region(chrom))
    files = peers.write_unphased_vcf(study, scratch / "unphased.vcf"), work.panel
    genetic_map = open_maps(work.map).of(chrom)
    return measure(*peers.beagle_command(*files, genetic_map, region, scratch, nthreads=2))


def _minimac(work: Workload, region: str, scratch: Path) -> Cost:
    """Compressing the panel, which is done once for all studies, is not counted."""
    part, packed = scratch / "part.vcf.gz", scratch / "panel.msav"
    _run("bcftools", "view", "-r", region, "-m2", "-M2", "-Oz", "-o", part, work.panel)
    _run("minimac4", "--compress-reference", part, "-o", packed)
    _run("tabix", "-f", work.study)
    return measure("minimac4", packed, work.study, "-t", 2, "-o", scratch / "imputed.sav")


def run(data: Path, quick: bool) -> list[Check]:
    checks = []
    with tempfile.TemporaryDirectory() as name:
        scratch, people = Path(name), 500 if quick else 5000
        for phased, peer, time_peer, most in (
            (False, "Beagle", _beagle, 0.1),
            (True, "Minimac4", _minimac, 0.4),
        ):
            workloads = {"1000 Genomes, 3 Mb": (european(data, scratch, people, phased), "20")}
            if not quick:
                work = hapmap(data, scratch, phased, region=HAPMAP_REGION)
                workloads["HapMap, 5 Mb"] = work, HAPMAP_REGION
            european(data, scratch, 100, phased).time("scan", "--no-loci")  # Warms the cache.
            for label, (work, region) in workloads.items():
                ours, theirs = work.time("scan", "--no-loci"), time_peer(work, region, scratch)
                label = f"{label}, {'phased' if phased else 'unphased'}"
                limit = {} if quick else {"high": most}
                beside = f"{ours}; {peer} {theirs}"
                checks.append(
                    Check(
                        f"{label}: share of {peer}'s CPU",
                        ours.cpu / theirs.cpu,
                        beside=beside,
                        **limit,
                    )
                )
                checks.append(Check(f"{label}: GB", ours.peak_gb, high=2))
    return checks


if __name__ == "__main__":
    main(run)
