"""Figures of single-SNP tests: the genome, the overlap between tests, and one region."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cladescan.core.region import Region
from cladescan.report.genome import GenomeLayout, draw_manhattan, draw_qq, thinned
from cladescan.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, new_figure
from cladescan.results.snps import KEY, LOCUS_TESTS, SnpsResult, features_in, passes_quality

COLORS = {"robust": BLUE, "lrth": ORANGE, "trend": GREEN, "genotypic": PURPLE, "hwe_case": GREY}
_LD_BANDS = ((0.0, "#26348c"), (0.2, SKY), (0.4, GREEN), (0.6, ORANGE), (0.8, RED))
_SAMPLED = 150_000  # More points than this add nothing to the picture.
_SET_ASIDE = "#b0b0b0"
_GENE_ROWS, _MOST_NAMES, _MOST_BARS, _MOST_CROSSES = 5, 40, 14, 100


def _overview(result: SnpsResult, trait: str) -> pl.DataFrame:
    """The p-values that pass quality control: every small one, and an even sample of the rest."""
    step = -(-result.traits.filter(trait=trait)["snps"][0] // _SAMPLED)
    passing = [pl.when(passes_quality(test)).then(f"mlog10p_{test}") for test in LOCUS_TESTS]
    small = (pl.max_horizontal(pl.col("^mlog10p_.*$")) > 1 + math.log10(step)).fill_null(False)
    rows = result.table.filter(trait=trait).select("chrom", "pos", *passing).with_row_index()
    rows = rows.filter(small | (pl.col("index") % step == 0))
    return rows.with_columns(weight=pl.when(small).then(1).otherwise(step)).collect(
        engine="streaming"
    )


def genome_figure(result: SnpsResult, trait: str) -> Figure:
    """Manhattan and Q-Q plots, a row a test, of the SNPs that pass quality control."""
    columns = [f"mlog10p_{test}" for test in LOCUS_TESTS]
    table = _overview(result, trait)
    layout = GenomeLayout.of(table["chrom"], table["pos"].to_numpy())
    hits = result.hits.filter(pl.col("trait") == trait)
    factors = dict(result.inflation.filter(trait=trait).select("test", "lambda").rows())
    with new_figure(10, 1.9 * len(LOCUS_TESTS)) as figure:
        grid = figure.subplots(len(LOCUS_TESTS), 2, width_ratios=(4, 1), sharex="col")
        for test, column, (wide, square) in zip(LOCUS_TESTS, columns, grid, strict=True):
            values, color = table[column].to_numpy(), COLORS[test]
            draw_manhattan(
                wide,
                table["chrom"],
                table["pos"].to_numpy(),
                values,
                layout=layout,
                color=color,
                threshold=result.threshold,
            )
            doubtful = hits.filter(~passes_quality(test), pl.col(column) > result.threshold)
            if 0 < len(doubtful) <= _MOST_CROSSES:  # At the threshold: they could flatten the rest.
                x = layout.place(doubtful["chrom"], doubtful["pos"].to_numpy())[0]
                wide.plot(x, np.full(len(x), result.threshold), "x", ms=4, color="black")
            wide.set_title(result.label(test, trait), loc="left")
            if len(doubtful):
                wide.set_title(
                    f"hits set aside: {len(doubtful):,}", loc="right", size=8, color=GREY
                )
            wide.set(ylabel="−log10 p", ylim=(0, None))
            draw_qq(square, values, color=color, weights=table["weight"].to_numpy())
            factor = factors[test]
            square.set_title("" if factor is None else f"λ = {factor:.2f}", loc="left")
            square.set_ylabel("Observed")
        for axes in grid[:-1].flat:
            axes.set_xlabel("")
    return figure


def overlap_figure(result: SnpsResult, trait: str) -> Figure:
    """How many significant SNPs and loci each set of tests, and no other test, found."""
    overlap = result.overlap.filter(trait=trait)
    with new_figure(10, 3.6) as figure:
        grid = figure.subplots(2, 2, sharex="col", height_ratios=(3, 2))
        for (bars, dots), (column, title) in zip(
            grid.T, (("snps", "Significant SNPs"), ("loci", "Risk loci")), strict=True
        ):
            sets = overlap.filter(pl.col(column) > 0).sort(column, descending=True)[:_MOST_BARS]
            bars.bar_label(bars.bar(range(len(sets)), sets[column], 0.6, color=BLUE))
            bars.set(title=title, xticks=[], xlim=(-0.7, max(len(sets), 4) - 0.3))
            bars.margins(y=0.15)
            bars.yaxis.set_major_locator(MaxNLocator(4, integer=True))
            for x, tests in enumerate(sets["tests"]):
                found = [y for y, test in enumerate(LOCUS_TESTS) if test in tests.split(",")]
                dots.plot([x] * len(LOCUS_TESTS), range(len(LOCUS_TESTS)), "o", color="#e0e0e0")
                dots.plot([x] * len(found), found, "o-", color="black")
            dots.set_yticks(range(len(LOCUS_TESTS)), list(LOCUS_TESTS.values()))
            dots.set_ylim(len(LOCUS_TESTS) - 0.5, -0.5)
            dots.spines[:].set_visible(False)
            dots.tick_params(length=0)
    return figure


def _draw_test(axes: Axes, snps: pl.DataFrame, test: str, threshold: float) -> None:
    """Points coloured by r2 with the lead SNP; crosses for those that quality control set aside."""
    snps = snps.drop_nulls(f"mlog10p_{test}").with_columns(passes=passes_quality(test))
    x, y = snps["pos"].to_numpy() / 1e6, snps[f"mlog10p_{test}"].to_numpy()
    band = np.digitize(snps["r2"].fill_null(0).to_numpy(), [low for low, _ in _LD_BANDS]) - 1
    passes, lead = snps["passes"].to_numpy(), snps["lead"].to_numpy()
    axes.plot(x[~passes], y[~passes], "x", ms=3.5, color=_SET_ASIDE)
    for number, (_, color) in enumerate(_LD_BANDS):
        rows = np.flatnonzero(passes & (band == number))
        rows = rows[thinned(x[rows], y[rows], 0)]
        axes.plot(x[rows], y[rows], "o", ms=4, mew=0, color=color, rasterized=True)
    axes.plot(x[lead], y[lead], "D", ms=6, color=PURPLE, mec="black")
    axes.axhline(threshold, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(ylabel="−log10 p", ylim=(0, None))


def _draw_track(axes: Axes, track: pl.DataFrame, region: Region) -> None:
    start = np.maximum(track["start"].to_numpy() - 1, region.start) / 1e6
    end = np.minimum(track["end"].to_numpy(), region.end) / 1e6
    if track["score"].null_count() < len(track):
        score = track["score"].fill_null(0).to_numpy()
        rows = np.sort(thinned(start, score, 0))
        axes.vlines((start + end)[rows] / 2, 0, score[rows], color=BLUE, linewidth=0.5)
        wide = end - start > (region.end - region.start) / 1e9
        axes.bar(start[wide], score[wide], (end - start)[wide], align="edge", color=BLUE)
        axes.set_ylabel("Score")
        return
    letter = (region.end - region.start) / 1e6 / 130  # Roughly the width of one, in Mb.
    names = track["name"].fill_null("") if len(track) <= _MOST_NAMES else [""] * len(track)
    free, heights = np.full(_GENE_ROWS, -np.inf), []
    for left, right, name in zip(start, end, names, strict=True):
        row = int(np.argmax(free < left) if (free < left).any() else free.argmin())
        free[row] = max(right, left + letter * len(name)) + letter
        heights.append(-row)
        if name:
            axes.text(left, 0.22 - row, name, fontsize=7, style="italic", clip_on=True)
    axes.hlines(heights, start, np.maximum(end, start + letter / 5), color=BLUE, linewidth=2.5)
    axes.set(yticks=[], ylim=(0.5 - _GENE_ROWS, 0.9))
    axes.spines["left"].set_visible(False)


def regional_figure(
    result: SnpsResult, trait: str, region: Region, tests: tuple[str, ...]
) -> Figure:
    """A panel for each test, coloured by LD with the region's lead SNP, over the user's track."""
    snps = result.region_table(trait, region, tests[0])
    track = None if result.track is None else features_in(result.track, region)
    heights = [1.7] * len(tests) + [0.9] * (track is not None)
    height = sum(heights) + 0.8
    with new_figure(9, height) as figure:
        figure.set_layout_engine("none")  # Fixed margins halve the time that a report takes.
        margins = {"left": 0.075, "right": 0.83, "bottom": 0.5 / height, "top": 1 - 0.3 / height}
        panels = figure.subplots(
            len(heights),
            sharex=True,
            height_ratios=heights,
            squeeze=False,
            gridspec_kw=margins | {"hspace": 0.3},
        )
        for axes, test in zip(panels.flat, tests, strict=False):
            _draw_test(axes, snps, test, result.threshold)
            axes.set_title(result.label(test, trait), loc="left", y=1)
        if track is not None:
            _draw_track(panels[-1, 0], track, region)
        margin = max(region.end - region.start, 1) / 100
        panels[-1, 0].set_xlim((region.start - margin) / 1e6, (region.end + margin) / 1e6)
        panels[-1, 0].set_xlabel(f"Chromosome {region.chrom.removeprefix('chr')} (Mb)")
        keys = [
            Line2D(
                [],
                [],
                marker="D",
                ls="",
                color=PURPLE,
                mec="black",
                label=name[:18] if name != "." else f"{pos:,}",
            )
            for _, pos, name, *_ in snps.filter("lead").select(KEY)[:1].rows()
        ]
        for low, color in reversed(_LD_BANDS):
            label = f"r² {low:.1f}–{low + 0.2:.1f}"
            keys.append(Line2D([], [], marker="o", ls="", color=color, label=label))
        keys.append(Line2D([], [], marker="x", ls="", color=_SET_ASIDE, label="fails QC"))
        figure.legend(
            handles=keys, loc="upper left", bbox_to_anchor=(0.83, margins["top"]), handletextpad=0.2
        )
    return figure
