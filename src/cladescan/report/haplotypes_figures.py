"""Figures of haplotype effects, their clustering, the chains and the window scan."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cladescan.report.style import BLUE, GREEN, GREY, ORANGE, PALETTE, PURPLE, RED, SKY, new_figure
from cladescan.results.haplotypes import CALL, HaplotypeResult

MOST_SHOWN = 60
MODEL_NAMES = {"potts": "Potts", "car": "CAR", "bym": "BYM"}
_CLUSTER_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)


def _short(name: str, most: int = 44) -> str:
    if len(name) > most and set(name[1::2]) == {"-"}:  # One-letter alleles need no hyphens.
        name = name[::2]
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def _which(result: HaplotypeResult, shown: int) -> str:
    total = len(result.names)
    return "" if shown == total else f" (the {shown} commonest of {total})"


def effects_figure(result: HaplotypeResult, most: int = MOST_SHOWN) -> Figure:
    """Each haplotype's effect and 95% interval under each model, over its cluster's interval."""
    shown = result.shown(most)
    table, rows = result.haplotypes[shown], np.arange(len(shown))
    with new_figure(8, 1.7 + 0.22 * max(len(shown), 4)) as figure:
        axes = figure.subplots()
        for cluster in result.clusters.rows(named=True):
            members = rows[result.cluster[shown] == cluster["cluster"]]
            if len(members) and result.cluster.max() > 1:
                colour = _CLUSTER_COLOURS[(cluster["cluster"] - 1) % len(_CLUSTER_COLOURS)]
                span = members[0] - 0.5, members[-1] + 0.5
                axes.axhspan(*span, color=colour, alpha=0.08, lw=0)
                label = f"Cluster {cluster['cluster']}"
                band = cluster["ci_low"], cluster["ci_high"]
                axes.fill_betweenx(span, *band, color=colour, alpha=0.4, lw=0, label=label)
        for index, model in enumerate(result.posteriors):
            label, colour, marker = MODEL_NAMES[model], ("black", RED)[index], "os"[index]
            shift = 0.32 * (index - (len(result.posteriors) - 1) / 2)
            ends = table[f"{model}_ci_low"], table[f"{model}_ci_high"]
            axes.hlines(rows + shift, *ends, color=colour, lw=1)
            axes.plot(table[f"{model}_effect"], rows + shift, marker, c=colour, ms=3.5, label=label)
        axes.axvline(0, color=GREY, lw=0.8, ls=":")
        axes.set_yticks(rows, [_short(name) for name in table["haplotype"]], family="monospace")
        axes.set_ylim(max(len(shown), 1) - 0.5, -0.5)
        copies = axes.secondary_yaxis("right")
        copies.set_yticks(rows, [f"{count:,.0f}" for count in table["count"]], color=GREY)
        copies.tick_params(length=0)
        copies.spines["right"].set_visible(False)
        copies.set_ylabel("Copies", color=GREY)
        axes.set_xlabel("Log odds ratio for one copy, against the average chromosome")
        title = f"Haplotypes of {_short(', '.join(result.markers), 60)}{_which(result, len(shown))}"
        figure.suptitle(title if result.converged else f"NOT CONVERGED. {title}", fontsize=9)
        figure.legend(loc="outside lower center", ncols=6)
    return figure


def co_clustering_figure(result: HaplotypeResult) -> Figure:
    """The chance that each two haplotypes share a cluster."""
    shown = result.shown(MOST_SHOWN)
    names = [_short(result.names[index], 24) for index in shown]
    side = min(3.2 + 0.13 * len(shown), 9)
    with new_figure(side + 1, side) as figure:
        axes = figure.subplots()
        matrix = result.co_clustering[np.ix_(shown, shown)] if names else [[np.nan]]
        image = axes.imshow(matrix, vmin=0, vmax=1, cmap="Blues")
        text: dict[str, Any] = {"family": "monospace", "fontsize": 8 if len(shown) <= 30 else 6}
        axes.set_xticks(range(len(names)), names, rotation=90, **text)
        axes.set_yticks(range(len(names)), names, **text)
        figure.colorbar(image, shrink=0.6, label="Chance of sharing a cluster")
    return figure


def traces_figure(result: HaplotypeResult) -> Figure:
    """Every chain's kept draws of the quantities that most tell whether the chains agree."""
    shown = result.shown(MOST_SHOWN)
    extremes = [*shown[:1], *shown[1:][-1:]]
    with new_figure(9, 1.8 * len(extremes) + 2.2) as figure:
        grid = figure.subplots(len(extremes) + 1, len(result.posteriors), squeeze=False)
        for column, (model, fit) in zip(grid.T, result.posteriors.items(), strict=True):
            if model == "potts":
                panels = [("occupied clusters", fit.draws["clusters"])]
            else:
                panels = [("standard deviation of effects", fit.draws["scale"])]
            for index in extremes:
                name = _short(result.names[index])
                panels.append((f"effect of {name}", fit.draws["effect"][..., index]))
            for axes, (title, chains) in zip(column, panels, strict=True):
                axes.set_prop_cycle(color=PALETTE)
                axes.plot(chains.T, lw=0.4, alpha=0.6)
                axes.set_title(f"{MODEL_NAMES[model]}: {title}", fontsize=9, loc="left")
        grid[0, 0].yaxis.set_major_locator(MaxNLocator(integer=True))
        figure.supxlabel("Kept draw", fontsize=9)
    return figure


def windows_figure(windows: pl.DataFrame) -> Figure:
    """Each window's Bayes factor, as a bar across its markers."""
    located = windows["start"].null_count() == 0
    if located:
        start, end = windows["start"].to_numpy() / 1e6, windows["end"].to_numpy() / 1e6
    else:
        start, end = windows["first_index"].to_numpy(), windows["last_index"].to_numpy()
    middle, height = (start + end) / 2, windows["log10_bf"].to_numpy()
    failed = ~windows["converged"].fill_null(True).to_numpy()
    with new_figure(9, 3.2) as figure:
        axes = figure.subplots()
        axes.hlines(height, start, end, color=SKY, lw=1)
        axes.plot(middle, height, "o", color=BLUE, ms=3.5)
        if failed.any():
            axes.plot(middle[failed], height[failed], "x", color=RED, ms=8, label="Not converged")
        axes.axhline(np.log10(CALL), color=GREY, lw=0.8, ls="--", label=f"Bayes factor {CALL}")
        if not located:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel(f"Position on {windows['chrom'][0]} (Mb)" if located else "Marker number")
        axes.set_ylabel("log10 Bayes factor")
        figure.legend(loc="outside upper right", ncols=2)
    return figure
