"""The figures and page of `scan`."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from cladescan.report.genome import GenomeLayout, draw_manhattan, draw_qq
from cladescan.report.page import write_page
from cladescan.report.style import BLUE, GREY, RED, new_figure
from cladescan.results.scan import ScanResult

MAX_PLOTTED_TRAITS = 12
MAX_LISTED_REGIONS = 500
_BLACK = "#222222"
KINDS = {
    "typed_log10_bf": ("Typed SNP", _BLACK, "o"),
    "imputed_log10_bf": ("Imputed SNP", GREY, "s"),
    "log10_bf1": ("One mutation", BLUE, "^"),
    "log10_bf2": ("Two mutations", RED, "D"),
}


def genome_figure(result: ScanResult, trait: str) -> Figure:
    """Bayes factors of SNPs above those of the genealogy."""
    scan, snps = result.scan.filter(trait=trait), result.snps.filter(trait=trait)
    both = pl.concat([table.select("chrom", "pos") for table in (snps, scan)])
    layout = GenomeLayout.of(both["chrom"], both["pos"].to_numpy())
    with new_figure(9, 4.6) as figure:
        upper, lower = figure.subplots(2, sharex=True, sharey=True)
        series = (
            (upper, scan, "log10_bf2", "log10_bf2"),
            (upper, scan, "log10_bf1", "log10_bf1"),
            (lower, snps.filter(typed=False), "log10_bf", "imputed_log10_bf"),
            (lower, snps.filter(typed=True), "log10_bf", "typed_log10_bf"),
        )
        for axes, table, column, kind in series:
            label, color, _ = KINDS[kind]
            points = table["chrom"], table["pos"].to_numpy(), table[column].to_numpy()
            draw_manhattan(
                axes, *points, layout=layout, label=label, color=color, threshold=result.threshold
            )
        for axes in (upper, lower):
            axes.set_ylabel("log10 Bayes factor")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=2)
        upper.set_xlabel("")
        upper.set_title(trait, loc="left")
    return figure


def qq_figure(result: ScanResult, trait: str) -> Figure:
    """Typed and imputed SNPs' p-values against their null."""
    snps = result.snps.filter(trait=trait)
    with new_figure(3.8, 3.4) as figure:
        axes = figure.subplots()
        for typed, kind in ((False, "imputed_log10_bf"), (True, "typed_log10_bf")):
            draw_qq(axes, snps.filter(typed=typed)["mlog10p"].to_numpy(), *KINDS[kind][:2])
        axes.set_title(trait, loc="left")
        if axes.lines:
            axes.legend(markerscale=2)
    return figure


def comparison_figure(regions: pl.DataFrame) -> Figure:
    """Each region's best Bayes factor of each kind (Figures 6 and 7 of Su et al. 2009)."""
    regions = regions.sort("log10_bf2", descending=True, nulls_last=True).head(60)
    names = regions.select(
        pl.coalesce("name", pl.format("{}:{}", "chrom", "start")).str.slice(0, 30)
        + (" " + pl.col("trait").str.slice(0, 20) if regions["trait"].n_unique() > 1 else "")
    ).to_series()
    with new_figure(9, max(3.4, 1.2 + 0.17 * len(regions))) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        for column, (label, color, marker) in KINDS.items():
            values = regions[column].to_numpy()
            left.plot(values, np.arange(len(regions)), marker, color=color, ms=5, label=label)
        left.set_yticks(range(len(regions)), names.to_list())
        left.set(ylim=(len(regions) - 0.5, -0.5), xlabel="Best log10 Bayes factor")
        left.grid(axis="y", color="#e8e8e8")
        best_snp = regions.select(pl.max_horizontal("typed_log10_bf", "imputed_log10_bf"))
        for column in ("log10_bf1", "log10_bf2"):
            _, color, marker = KINDS[column]
            right.plot(best_snp.to_numpy(), regions[column].to_numpy(), marker, color=color, ms=5)
        right.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        right.set(xlabel="Best typed or imputed SNP", ylabel="Genealogy")
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def write_scan_report(result: ScanResult, folder: Path) -> None:
    """Write report.html, after the folders of the loci, whose figures it embeds."""
    peak = result.scan.group_by("trait").agg(pl.max("log10_bf2"))
    strongest = result.checks.join(peak, "trait", "left", maintain_order="left").sort(
        "log10_bf2", descending=True, nulls_last=True, maintain_order=True
    )
    plotted = strongest["trait"].head(MAX_PLOTTED_TRAITS)
    has_points = set(result.scan["trait"].unique()) | set(result.snps["trait"].unique())
    write_page(
        "scan.html",
        folder / "report.html",
        run=result.run,
        result=result,
        regions=result.regions.head(MAX_LISTED_REGIONS).rows(named=True),
        pictures={
            row: (folder / result.regions["folder"][row] / "locus.png").read_bytes()
            for row in result.loci
        },
        figures={
            trait: (genome_figure(result, trait), qq_figure(result, trait))
            for trait in plotted
            if trait in has_points
        },
        comparison=comparison_figure(result.regions) if len(result.regions) > 1 else None,
        checks=result.checks.drop("warning"),
    )
