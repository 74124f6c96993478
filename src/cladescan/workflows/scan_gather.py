"""From a scan's finished windows to its result, without holding the long tables in memory."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.fingerprint import Stamps
from cladescan.io.output import result_folder, scan_table, write_table
from cladescan.options.scan import ScanOptions
from cladescan.prepare.sites import unscanned_sites
from cladescan.results.scan import LongTable, ScanResult
from cladescan.workflows.analysis import Analysis, in_genome_order
from cladescan.workflows.job import Job
from cladescan.workflows.locus_files import write_locus
from cladescan.workflows.scan_checks import check_table
from cladescan.workflows.scan_loci import follow_up
from cladescan.workflows.scan_parts import Parts
from cladescan.workflows.scan_regions import Wanted, passing_regions, region_table

FILES: dict[LongTable, str] = {"scan": "scan.tsv", "snps": "snp_bfs.tsv", "sites": "sites.tsv"}
HELD_ROWS = 1_000_000  # A longer table stays in its file until it is asked for.


def _rows(table: pl.LazyFrame) -> int:
    return int(table.select(pl.len()).collect().item())


def _all_sites(analysis: Analysis, parts: Parts) -> pl.LazyFrame:
    """The windows' sites, with those that were not scanned in their places among them."""
    outside = unscanned_sites(analysis.cohort, analysis.regions, analysis.options.region)
    marks = pl.DataFrame(
        [(region.chrom, region.start, index) for index, region in enumerate(analysis.regions)],
        ["chrom", "pos", "region"],
        orient="row",
    )
    merged = in_genome_order(pl.concat([outside, marks], how="diagonal"), analysis)
    pieces, start = [], 0
    for row in merged["region"].is_not_null().arg_true():
        scanned = parts.within("sites", replace(analysis.regions[merged["region"][row]], start=0))
        pieces += [merged[start:row].drop("region").lazy(), scanned]
        start = row + 1
    return pl.concat([*pieces, merged[start:].drop("region").lazy()])


def _summed_fit(parts: Parts) -> pl.DataFrame:
    total = parts.read("fit", parts.tiles[:1]).collect()
    for tile in parts.tiles[1:]:
        total = total + parts.read("fit", [tile]).collect()
    return total


def gather(
    analysis: Analysis,
    parts: Parts,
    wanted: list[Wanted] | None,
    job: Job,
    options: ScanOptions,
    resumed: int,
) -> ScanResult:
    """Find and follow up the regions. The long tables still read the parts."""
    grid, snps, sites = parts.whole("scan"), parts.whole("snps"), _all_sites(analysis, parts)
    positions = _rows(grid) // len(analysis.models)
    if not positions and not _rows(snps):
        raise InputError(
            "Nothing was left to test: the region holds no multiple of --spacing and no "
            "variant that passes quality control. Widen --region."
        )
    if wanted is None:
        wanted = passing_regions(grid, snps, options.threshold)
    regions, loci = follow_up(analysis, region_table(parts, wanted, analysis), job, options)
    checks = check_table(analysis.models, snps, _summed_fit(parts))
    record = job.record(
        **analysis.counts(sites),
        scanned=list(map(str, analysis.regions)),
        positions=positions,
        windows={"in_all": len(parts.tiles), "from_earlier_runs": resumed},
    )
    tables: dict[LongTable, pl.LazyFrame] = {"scan": grid, "snps": snps, "sites": sites}
    return ScanResult(tables, regions, checks, loci, options.threshold, record, None)


def publish(result: ScanResult, out: Path, job: Job, report: bool) -> ScanResult:
    """Write the result folder, and return a result that no longer needs the parts."""
    with result_folder(out, result.run) as folder:
        for table, name in FILES.items():
            write_table(result.lazy(table), folder / name)
        write_table(result.regions, folder / "regions.tsv")
        write_table(result.checks, folder / "checks.tsv")
        for row, locus in result.loci.items():
            write_locus(locus, folder / result.regions["folder"][row], report)
        if report:
            from cladescan.report.scan import write_scan_report

            write_scan_report(result, folder)
        result.run.update(job.record())
    tables, files = {}, []
    for table, rows in result.tables.items():
        if _rows(rows) <= HELD_ROWS:
            tables[table] = rows.collect().lazy()
        else:
            files.append((out / FILES[table]).absolute())
            tables[table] = scan_table(files[-1], rows.collect_schema())
    return replace(result, tables=tables, out=out, stamps=Stamps(files))
