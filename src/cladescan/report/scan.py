"""The figures and page of `scan`."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from cladescan.core.region import Region
from cladescan.report.genome import GenomeLayout, draw_manhattan, draw_qq
from cladescan.report.page import write_page
from cladescan.report.style import BLUE, GREY, INK, RED, new_figure
from cladescan.results.scan import ScanResult

MAX_PLOTTED_TRAITS = 12
MAX_LISTED_REGIONS = 500
_SPOTS = 4000  # Along the genome, ...
_STEPS = 20  # and up to each unit of arcsinh(log10 BF).
_QQ_STEPS = 1000  # To each unit of -log10 p.
KINDS = {
    "typed_log10_bf": ("Typed SNP", INK, "o"),
    "imputed_log10_bf": ("Imputed SNP", GREY, "s"),
    "log10_bf1": ("One mutation", BLUE, "^"),
    "log10_bf2": ("Two mutations", RED, "D"),
}


def _sketch(table: pl.LazyFrame, column: str, bases: int, *kinds: str) -> pl.DataFrame:
    """One row for all that would be drawn on one spot, so that a genome fits in memory."""
    spot = pl.col("pos") // bases, (_STEPS * pl.col(column).arcsinh()).round()
    return (
        table.group_by("chrom", *kinds, spot[0].alias("x"), spot[1].alias("y"))
        .agg(pl.min("pos"), pl.max(column))
        .sort("chrom", "pos", column)
        .collect(engine="streaming")
    )


def genome_figure(result: ScanResult, trait: str) -> Figure:
    """Bayes factors of SNPs above those of the genealogy."""
    scan, snps = result.lazy("scan").filter(trait=trait), result.lazy("snps").filter(trait=trait)
    spans = [Region.parse(text) for text in result.run["scanned"]]
    layout = GenomeLayout.of(
        pl.Series([span.chrom for span in spans] * 2),
        np.array([span.start for span in spans] + [span.end for span in spans]),
    )
    bases = max(1, int(layout.span * 1e6 / _SPOTS))
    points = _sketch(snps, "log10_bf", bases, "typed")
    with new_figure(9, 4.6) as figure:
        upper, lower = figure.subplots(2, sharex=True, sharey=True)
        series = (
            (upper, _sketch(scan, "log10_bf2", bases), "log10_bf2", "log10_bf2"),
            (upper, _sketch(scan, "log10_bf1", bases), "log10_bf1", "log10_bf1"),
            (lower, points.filter(typed=False), "log10_bf", "imputed_log10_bf"),
            (lower, points.filter(typed=True), "log10_bf", "typed_log10_bf"),
        )
        for axes, table, column, kind in series:
            label, color, _ = KINDS[kind]
            drawn = table["chrom"], table["pos"].to_numpy(), table[column].to_numpy()
            draw_manhattan(
                axes, *drawn, layout=layout, label=label, color=color, threshold=result.threshold
            )
        for axes in (upper, lower):
            axes.set_ylabel("log10 Bayes factor")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=2)
        upper.set_xlabel("")
        upper.set_title(trait, loc="left")
    return figure


def qq_figure(result: ScanResult, trait: str) -> Figure:
    """Typed and imputed SNPs' p-values against their null."""
    tallies = (
        result.lazy("snps")
        .filter(trait=trait)
        .group_by("typed", (pl.col("mlog10p") * _QQ_STEPS).round() / _QQ_STEPS)
        .len()
        .collect(engine="streaming")
    )
    with new_figure(3.8, 3.4) as figure:
        axes = figure.subplots()
        for typed, kind in ((False, "imputed_log10_bf"), (True, "typed_log10_bf")):
            values, counts = tallies.filter(typed=typed).select("mlog10p", "len")
            draw_qq(axes, values.to_numpy(), *KINDS[kind][:2], weights=counts.to_numpy())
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
    peak = (
        result.lazy("scan").group_by("trait").agg(pl.max("log10_bf2")).collect(engine="streaming")
    )
    strongest = result.checks.join(peak, "trait", "left", maintain_order="left").sort(
        "log10_bf2", descending=True, nulls_last=True, maintain_order=True
    )
    plotted = strongest["trait"].head(MAX_PLOTTED_TRAITS)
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
            trait: (genome_figure(result, trait), qq_figure(result, trait)) for trait in plotted
        },
        comparison=comparison_figure(result.regions) if len(result.regions) > 1 else None,
        checks=result.checks.drop("warning"),
    )
