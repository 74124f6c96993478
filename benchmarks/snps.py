"""`cladescan snps` beside PLINK, on simulated .bed files of up to 6 GB."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CLADESCAN, Cost, measure
from validation.checks import Check, main

THREADS = "--threads", 2
# People, SNPs, and how many times as fast as PLINK 1.9 the command must be.
WORKLOADS = {
    "snps": (5000, 500_000, 1),
    "four times the SNPs": (5000, 2_000_000, 2),
    "ten times the people": (50_000, 500_000, 2),
}


def dummy(prefix: Path, people: int, snps: int) -> Path:
    """PLINK's simulated study, with a SNP every 400 bases."""
    measure("plink2", "--dummy", people, snps, "--seed", 1, *THREADS, "--make-bed", "--out", prefix)
    path = prefix.with_suffix(".bim")
    bim = pl.read_csv(path, separator="\t", has_header=False, new_columns=[*"cigpar"])
    bim.with_columns(p=400 * pl.int_range(1, snps + 1)).write_csv(
        path, separator="\t", include_header=False
    )
    return prefix


def ours(prefix: Path, *options: object) -> Cost:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as out:
        return measure(*CLADESCAN, "snps", f"{prefix}.bed", *THREADS, "--out", out, *options)


def plink(program: str, prefix: Path, *options: object) -> Cost:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as out:
        return measure(program, "--bfile", prefix, *THREADS, "--out", f"{out}/peer", *options)


def compared(name: str, pairs: list[tuple[Cost, Cost]], times: float) -> list[Check]:
    """The best run of each program. Peak memory includes the pages of the mapped .bed file."""
    mine, theirs = (min(costs, key=lambda cost: cost.wall) for costs in zip(*pairs, strict=True))
    beside = f"ours {mine}; PLINK {theirs}"
    return [Check(f"{name}: times PLINK's speed", theirs.wall / mine.wall, times, beside=beside)]


def counts(name: str, prefix: Path, times: float, repeats: int) -> list[Check]:
    peer = "plink1.9", prefix, "--model", "--hardy", "--allow-no-sex"
    pairs = [(ours(prefix, "--no-report"), plink(*peer)) for _ in range(repeats)]
    reported, mapped = ours(prefix), prefix.with_suffix(".bed").stat().st_size / 1e9
    plain = min(mine.wall for mine, _ in pairs)
    peak = max(reported.peak_gb, *(mine.peak_gb for mine, _ in pairs))
    return [
        *compared(name, pairs, times),
        Check(f"{name}: seconds that the report adds", reported.wall - plain, high=15),
        Check(f"{name}: GB beyond the mapped file", peak - mapped, high=1),
    ]


def covariates(prefix: Path, people: int, repeats: int) -> list[Check]:
    path = prefix.with_suffix(".covar")
    values = pl.DataFrame(np.random.default_rng(1).normal(size=(people, 10)))
    ids = pl.format("per{}", pl.int_range(people)).alias("#IID")
    values.select(ids, pl.all()).write_csv(path, separator="\t")
    mine = [ours(prefix, "--covar", path, "--no-report") for _ in range(repeats + 1)]
    theirs = plink("plink2", prefix, "--covar", path, "--glm", "genotypic", "hide-covar")
    return compared("ten covariates", [(cost, theirs) for cost in mine], 5)


def run(data: Path, quick: bool) -> list[Check]:
    """Every check; with `quick`, the smallest workloads. `data` is not read."""
    checks, repeats = [], 1 if quick else 3
    with tempfile.TemporaryDirectory() as scratch:
        prefix = dummy(Path(scratch) / "study", 5000, 50_000)
        ours(prefix)  # Warms the compile cache.
        checks += covariates(prefix, 5000, repeats)
        for name, (people, snps, times) in list(WORKLOADS.items())[: 1 if quick else None]:
            checks += counts(name, dummy(prefix, people, snps), times, repeats)
    return checks


if __name__ == "__main__":
    main(run)
