"""The paper's Table 1: the regions where any Bayes factor passes the threshold."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import Region, contig_key
from cladescan.io.features import read_features
from cladescan.io.table import listing
from cladescan.workflows.analysis import Analysis, in_genome_order
from cladescan.workflows.scan_parts import Parts

log = logging.getLogger(__name__)

MERGE_WITHIN = 250_000  # Hits nearer than this are one region.
_AROUND_A_POSITION = 100_000
SNP_MARGIN = 25_000  # A region of one position still has a best SNP this near.

_SNP_COLUMNS = {"id": pl.String, "pos": pl.Int64, "log10_bf": pl.Float32, "mlog10p": pl.Float32}
SCHEMA: dict[str, Any] = {
    "trait": pl.String,
    "chrom": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "name": pl.String,
    "pos": pl.Int64,
    "log10_bf1": pl.Float32,
    "log10_bf2": pl.Float32,
    "prob_two": pl.Float32,
    **{
        f"{kind}_{name}": dtype
        for kind in ("typed", "imputed")
        for name, dtype in _SNP_COLUMNS.items()
    },
}


class Wanted(NamedTuple):
    """A region to report for one trait."""

    trait: str
    region: Region
    name: str | None = None


def named_regions(path: Path, analysis: Analysis) -> list[Wanted]:
    """The user's regions that the scan covers, for every trait. A lone position is widened."""
    wanted, missed = [], []
    scanned_on = {contig_key(region.chrom): region for region in analysis.regions}
    for chrom, start, end, name, _ in read_features(Path(path)).unique(maintain_order=True).rows():
        region = Region(chrom, start, end).widened(_AROUND_A_POSITION * (start == end))
        scanned = scanned_on.get(chrom)
        if scanned is None or region.start > scanned.end or region.end < scanned.start:
            missed.append(name or region)
            continue
        inside = Region(
            scanned.chrom, max(region.start, scanned.start), min(region.end, scanned.end)
        )
        wanted += [Wanted(model.trait.name, inside, name) for model in analysis.models]
    if not wanted:
        covered = listing(analysis.regions, 3)
        raise InputError(f"No region of {path} lies in what is scanned ({covered}).")
    if missed:
        log.info("Not reported, as they lie outside what is scanned: %s.", listing(missed))
    return wanted


def passing_regions(scan: pl.LazyFrame, snps: pl.LazyFrame, threshold: float) -> list[Wanted]:
    """A region for each run of hits."""
    keys = "trait", "chrom", "pos"
    hits = pl.concat(
        [
            scan.filter(pl.max_horizontal("log10_bf1", "log10_bf2") > threshold).select(keys),
            snps.filter(pl.col("log10_bf") > threshold).select(keys),
        ]
    )
    run = (pl.col("pos").diff() > MERGE_WITHIN).fill_null(False).cum_sum().over("trait", "chrom")
    spans = (
        hits.sort("pos")
        .with_columns(run=run)
        .group_by("trait", "chrom", "run", maintain_order=True)
        .agg(start=pl.min("pos"), end=pl.max("pos"))
        .collect(engine="streaming")
    )
    return [
        Wanted(trait, Region(chrom, start, end)) for trait, chrom, _, start, end in spans.rows()
    ]


def region_table(parts: Parts, regions: list[Wanted], analysis: Analysis) -> pl.DataFrame:
    """The best of each kind of evidence in each region, in the order of the genome."""
    rows, spacing = [], analysis.options.spacing
    for trait, region, label in regions:
        chrom = region.chrom
        row: dict[str, Any] = {
            "trait": trait,
            "chrom": chrom,
            "start": region.start,
            "end": region.end,
        }
        row |= {"name": label, "pos": (region.start + region.end) // 2}
        grid = parts.within("scan", region.widened(spacing - 1)).filter(trait=trait).collect()
        if len(grid):
            one, two = grid["log10_bf1"].to_numpy(), grid["log10_bf2"].to_numpy()
            odds_of_one = 10.0 ** min(float(one.max() - two.max()), 30)
            row |= {"pos": grid["pos"][int(two.argmax())], "prob_two": 1 / (1 + odds_of_one)}
            row |= {"log10_bf1": float(one.max()), "log10_bf2": float(two.max())}
        near = parts.within("snps", region.widened(SNP_MARGIN)).filter(trait=trait).collect()
        for kind, typed in (("typed", True), ("imputed", False)):
            best = near.filter(typed=typed).sort("log10_bf", descending=True, maintain_order=True)
            for snp in best.head(1).iter_rows(named=True):
                row |= {f"{kind}_{name}": snp[name] for name in _SNP_COLUMNS}
        rows.append(row)
    return in_genome_order(pl.DataFrame(rows, schema=SCHEMA), analysis).rename({"pos": "peak_pos"})
