"""One window of a scan: an independent task, from reading to tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.association.features import variant_stops
from cladescan.association.null_model import Design
from cladescan.association.snp_evidence import COLUMNS, study_snp_evidence
from cladescan.association.window_scan import Targets, scan_window
from cladescan.core.genotypes import MISSING, Variants
from cladescan.core.trees import LocalTrees
from cladescan.io.genotypes import variant_table
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.window import Window
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.placing import place, untyped_rows, window_stops


@dataclass(frozen=True, eq=False)
class WindowTables:
    """Rows of the scan's tables, and how well the panel explained each person."""

    scan: pl.DataFrame
    snps: pl.DataFrame
    sites: pl.DataFrame
    fit: pl.DataFrame  # A row a person: log_likelihood, and the number of sites called.


def _snp_table(
    names: list[str],
    variants: Variants,
    typed: bool,
    evidence: np.ndarray,
    options: GenealogyOptions,
) -> pl.DataFrame:
    frequency, info = (evidence[:, :, COLUMNS.index(name)] for name in ("alt_freq", "info"))
    minor = np.minimum(frequency, 1 - frequency)
    trait, row = np.nonzero((minor >= options.min_maf) & (minor > 0) & (info >= options.min_info))
    return (
        variant_table(variants)[row]
        .select(
            pl.Series("trait", names).gather(trait),
            pl.lit(variants.chrom).alias("chrom"),
            pl.all(),
            typed=pl.lit(typed),
        )
        .with_columns(
            pl.Series(name, column, nan_to_null=True)
            for name, column in zip(COLUMNS, evidence[trait, row].T, strict=True)
        )
    )


def window_tables(
    analysis: Analysis,
    design: Design,
    window: Window,
    threads: int = 1,
    advance: Callable[[float], None] = lambda _share: None,
    trees: list[LocalTrees] | None = None,
    snps_only: bool = False,
) -> WindowTables:
    """Test every grid position, study variant and panel variant of a prepared window."""
    options, core = analysis.options, window.core
    names, use_counts = [model.trait.name for model in analysis.models], options.model == "counts"
    grid, imputed = core.grid(options.spacing), window.panel.take(untyped_rows(window))
    if snps_only:
        grid = grid[:0]
    if not len(window.typed_rows):  # With nothing to place people by, there is nothing to test.
        grid, imputed = grid[:0], imputed.take(slice(0))
    imputed_at = variant_stops(imputed.variants.pos, window.map)
    stops = window_stops(core, grid, imputed_at)
    trees = trees or analysis.trees.at(window.panel, window.map, grid, threads)
    targets = Targets(
        trees, np.searchsorted(stops, grid), imputed.haplotypes, np.searchsorted(stops, imputed_at)
    )
    own_sites = slice(*np.searchsorted(window.typed.variants.pos, (core.start, core.end + 1)))
    evidence = scan_window(
        place(window, stops, options),
        design,
        targets,
        use_counts=use_counts,
        fit_sites=own_sites,
        threads=threads,
        advance=advance,
    )
    snps = [
        _snp_table(
            names, study.variants, True, study_snp_evidence(design, study, use_counts), options
        )
        for study in window.tested()
    ]
    snps.append(_snp_table(names, imputed.variants, False, evidence.snps, options))
    bayes_factors = evidence.log10_bf.reshape(-1, 2).astype(np.float32)
    scan = pl.DataFrame(
        {
            "trait": pl.Series(names).gather(np.tile(np.arange(len(names)), len(grid))),
            "pos": np.repeat(grid, len(names)),
            "log10_bf1": bayes_factors[:, 0],
            "log10_bf2": bayes_factors[:, 1],
        }
    )
    called = (window.typed.calls[own_sites] != MISSING).sum(axis=0)
    chrom = pl.lit(core.chrom).alias("chrom")
    return WindowTables(
        scan.select("trait", chrom, pl.exclude("trait")),
        pl.concat(snps).with_columns(chrom).sort("pos", maintain_order=True),
        window.sites,
        pl.DataFrame({"log_likelihood": evidence.log_likelihood, "called": called}),
    )
