"""`cladescan scan`: Bayes factors along the genome."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from cladescan.association.null_model import make_design
from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.traits import Trait
from cladescan.io.output import check_folder, result_folder, write_table
from cladescan.options.scan import ScanOptions
from cladescan.prepare.window import unscanned_sites
from cladescan.results.scan import ScanResult
from cladescan.workflows.analysis import (
    Analysis,
    FilePath,
    Inputs,
    in_genome_order,
    keeping_sites,
    open_analysis,
)
from cladescan.workflows.job import progress, running
from cladescan.workflows.locus_files import write_locus
from cladescan.workflows.scan_checks import check_table
from cladescan.workflows.scan_loci import follow_up
from cladescan.workflows.scan_regions import named_regions, passing_regions, region_table
from cladescan.workflows.scan_window import WindowTables, scan_tiles, window_tables


def scan(
    study: FilePath | Study,
    *,
    panel: FilePath | Panel | None = None,
    map: FilePath | GeneticMap | None = None,
    traits: Sequence[Trait] | None = None,
    **options: Any,
) -> ScanResult:
    """Test for one and two mutations on the panel's genealogy, and every typed and imputed SNP.

    `options` are the fields of `ScanOptions`. Files are written only if `out` is given.

    >>> import cladescan
    >>> data = cladescan.example()
    >>> result = cladescan.scan(
    ...     data.study, panel=data.panel, map=data.map, traits=[data.trait], loci=False
    ... )
    >>> len(result.regions), result.scan.columns
    (1, ['trait', 'chrom', 'pos', 'log10_bf1', 'log10_bf2'])
    """
    chosen = ScanOptions(**options)
    out = None if chosen.out is None else Path(chosen.out)
    with running("scan", chosen, study=study, panel=panel, map=map) as job:
        if out is not None:
            check_folder(out, "scan")
        with keeping_sites(out):
            analysis = open_analysis(Inputs(study, panel, map, traits), chosen)
            wanted = named_regions(chosen.regions, analysis) if chosen.regions else None
            tables = _scan_windows(analysis)
        if tables.scan.is_empty() and tables.snps.is_empty():
            raise InputError(
                "Nothing was left to test: the region holds no multiple of --spacing and no "
                "variant that passes quality control. Widen --region."
            )
        grid, snps = tables.scan.lazy(), tables.snps.lazy()
        if wanted is None:
            wanted = passing_regions(grid, snps, chosen.threshold)
        regions, loci = follow_up(analysis, region_table(grid, snps, wanted, analysis), job, chosen)
        outside = unscanned_sites(analysis.cohort, analysis.regions, chosen.region)
        sites = in_genome_order(pl.concat([tables.sites, outside]), analysis)
        checks = check_table(analysis.models, snps, tables.fit)
        record = job.record(**analysis.counts(sites))
        result = ScanResult(
            tables.scan, tables.snps, regions, sites, checks, loci, chosen.threshold, record, out
        )
        if out is not None:
            _write(result, out, chosen)
    return result


def _scan_windows(analysis: Analysis) -> WindowTables:
    design = make_design(analysis.models)
    tiles, parts = scan_tiles(analysis, design), []
    with progress("Scanning", len(tiles)) as advance:
        for tile in tiles:
            window = analysis.window(tile)
            parts.append(
                window_tables(analysis, design, window, analysis.options.num_threads, advance)
            )
    fit = parts[0].fit
    for part in parts[1:]:
        fit += part.fit
    scan, snps, sites = (
        pl.concat(getattr(part, name) for part in parts) for name in ("scan", "snps", "sites")
    )
    return WindowTables(scan, snps, sites, fit)


def _write(result: ScanResult, out: Path, options: ScanOptions) -> None:
    with result_folder(out, result.run) as folder:
        write_table(result.scan, folder / "scan.tsv")
        write_table(result.snps, folder / "snp_bfs.tsv")
        write_table(result.regions, folder / "regions.tsv")
        write_table(result.sites, folder / "sites.tsv")
        write_table(result.checks, folder / "checks.tsv")
        for row, locus in result.loci.items():
            write_locus(locus, folder / result.regions["folder"][row], options.report)
        if options.report:
            from cladescan.report.scan import write_scan_report

            write_scan_report(result, folder)
