"""A picture of a simulated study."""

import polars as pl
from matplotlib.figure import Figure

from cladescan.report.style import GREY, RED, new_figure


def draw_differences(sites: pl.DataFrame, causal: pl.DataFrame) -> Figure:
    """ALT's frequency in cases less that in controls, a panel for each chromosome."""
    chromosomes = sites["chrom"].unique(maintain_order=True)
    with new_figure(9, 1.5 + 2 * len(chromosomes)) as figure:
        panels = figure.subplots(len(chromosomes), squeeze=False, sharey=True)[:, 0]
        for axes, chrom in zip(panels, chromosomes, strict=True):
            for table, label, colour, size in (
                (sites, "Typed", GREY, 5),
                (causal, "Causal", RED, 40),
            ):
                rows = table.filter(pl.col("chrom") == chrom)
                difference = rows["case_frequency"] - rows["control_frequency"]
                axes.scatter(rows["pos"] / 1e6, difference, size, colour, label=label, linewidths=0)
            axes.set(xlabel=f"Chromosome {chrom} (Mb)", ylabel="ALT frequency, cases − controls")
        panels[0].set_title("Simulated study")
        panels[0].legend()
    return figure
