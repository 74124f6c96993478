"""How the scan grows with threads, traits, people and length."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.workloads import Workload, european, hapmap
from cladescan.io.source import open_genotypes
from validation.checks import Check, main

TRAITS = 20


def _with_traits(work: Workload, binary: bool):
    people, rng = open_genotypes(work.study).samples.iid.tolist(), np.random.default_rng(1)
    shape = TRAITS, len(people)
    values = rng.integers(1, 3, shape) if binary else rng.normal(size=shape)
    table = work.study.parent / "traits.tsv"
    columns = {f"trait{index}": row for index, row in enumerate(values)}
    pl.DataFrame({"IID": people, **columns}).write_csv(table, separator="\t")
    return work.time("scan", "--no-loci", "--pheno", table)


def run(data: Path, quick: bool) -> list[Check]:
    with tempfile.TemporaryDirectory() as name:
        scratch, people = Path(name), 500 if quick else 5000
        european(data, scratch, 100).time("scan", "--no-loci")  # Warms the cache.
        work = european(data, scratch, people)
        one, two = (work.time("scan", "--no-loci", threads=threads) for threads in (1, 2))
        quantities, statuses = _with_traits(work, False), _with_traits(work, True)
        large = european(data, scratch, 10 * people).time("scan", "--no-loci")
        checks = [
            Check(
                "Two threads over one, 3 Mb", one.wall / two.wall, low=1.8, beside=f"{one}; {two}"
            ),
            Check(
                "20 quantitative traits over one trait",
                quantities.cpu / two.cpu,
                high=2,
                beside=str(quantities),
            ),
            Check("20 binary traits over one trait", statuses.cpu / two.cpu, beside=str(statuses)),
            Check("Ten times the people: CPU", large.cpu / two.cpu, high=11, beside=str(large)),
            Check("Ten times the people: GB", large.peak_gb, high=4),
        ]
        if quick:
            return checks
        work = hapmap(data, scratch)
        regions = "1:20000001-40000000", "1:20000001-220000000", "1"
        short, long, whole = (work.time("scan", "--no-loci", "--region", part) for part in regions)
        alone = work.time("scan", "--no-loci", "--region", regions[0], threads=1)
        sliced = ("scan", "--no-loci", "--region", "1:30000001-30500000", "--hmm")
        fast, exact = (work.time(*sliced, hmm) for hmm in ("fast", "exact"))
    return [
        *checks,
        Check(
            "From 20 Mb to 200 Mb: CPU", long.cpu / short.cpu, high=11, beside=f"{short}; {long}"
        ),
        Check("Chromosome 1: GB", whole.peak_gb, high=2, beside=str(whole)),
        Check(
            "Two threads over one, 20 Mb",
            alone.wall / short.wall,
            beside=str(alone),
        ),
        Check("`--hmm exact` over `fast`, 500 kb", exact.cpu / fast.cpu, beside=f"{exact}; {fast}"),
    ]


if __name__ == "__main__":
    main(run)
