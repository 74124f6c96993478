"""The figure of a locus, after Figures 1 to 5 of Su et al. (2009)."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cladescan.core.site_names import shown_name
from cladescan.genealogy.prior import expected_times, parents
from cladescan.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    YELLOW,
    new_figure,
)
from cladescan.results.locus import LocusResult, Mutation

_LARGER_COLORS = (RED, GREEN, PURPLE, ORANGE, SKY, YELLOW)
_GROUP_COLORS = ("#555555", ORANGE, SKY, PURPLE, GREEN, YELLOW, BLUE, RED)
_COLUMNS = 700
_POOLED = 20  # A study's own haplotypes are shown only as means of at least this many.


def _layout(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tips from top to bottom, and each node's row."""
    tips = len(children) + 1
    order, stack = [], [2 * tips - 2]
    while stack:
        node = stack.pop()
        order.append(node) if node < tips else stack.extend(children[node - tips].tolist())
    row = np.empty(2 * tips - 1)
    row[order] = np.arange(tips) + 0.5
    for node, pair in enumerate(children, tips):
        row[node] = row[pair].mean()
    return np.array(order), row


def _draw_evidence(axes: Axes, result: LocusResult) -> None:
    for typed, label, color in ((False, "Imputed SNP", "#b0b0b0"), (True, "Typed SNP", INK)):
        snps = result.snps.filter(typed=typed)
        axes.plot(snps["pos"] / 1e6, snps["log10_bf"], "o", ms=3, mew=0, color=color, label=label)
    for column, label, color in (
        ("log10_bf1", "One mutation", BLUE),
        ("log10_bf2", "Two mutations", RED),
    ):
        axes.plot(result.scan["pos"] / 1e6, result.scan[column], color=color, lw=1.3, label=label)
    axes.set_ylabel("log10 Bayes factor")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1)


def _draw_recombination(axes: Axes, result: LocusResult) -> None:
    pos = np.linspace(result.region.start, max(result.region.end, result.region.start + 1), 401)
    cm = result.map.at(pos)
    axes.stairs(np.diff(cm) / np.diff(pos) * 1e6, pos / 1e6, color=GREY, fill=True)
    axes.set_ylabel("cM/Mb")
    total = axes.twinx()
    total.plot(pos / 1e6, cm - cm[0], color=PURPLE, lw=1.2)
    total.set_ylim(bottom=0)
    total.set_ylabel("cM", color=PURPLE)
    total.spines["right"].set_visible(True)


def _draw_haplotypes(axes: Axes, result: LocusResult, order: np.ndarray) -> None:
    """Each column shows the nearest common SNP, its rarer allele dark."""
    panel, region = result.panel, result.region
    shown = np.flatnonzero(panel.minor_frequency >= 0.02)
    minor = np.zeros((len(order), _COLUMNS))
    if len(shown):
        pos = panel.variants.pos[shown]
        at = np.linspace(region.start, region.end, _COLUMNS)
        rows = shown[np.searchsorted((pos[1:] + pos[:-1]) / 2, at)]
        alleles = panel.haplotypes[rows][:, order]
        minor = (alleles != (alleles.mean(axis=1, keepdims=True) > 0.5)).T * 1.0
    group = np.zeros(len(order), int)
    if result.color_rows:
        named = panel.take(np.array(result.color_rows))
        patterns, group, sizes = np.unique(
            named.haplotypes[:, order], axis=1, return_inverse=True, return_counts=True
        )
        by_size = np.argsort(-sizes, kind="stable")
        group = np.argsort(by_size)[group.ravel()]
        letters = np.where(patterns, named.variants.alt[:, None], named.variants.ref[:, None])
        handles = [
            Patch(color=color, label="-".join(allele[:5] for allele in letters[:, pattern]))
            for pattern, color in zip(by_size, _GROUP_COLORS, strict=False)
        ]
        title = ", ".join(shown_name(named.variants, row)[:20] for row in range(len(letters)))
        axes.legend(
            handles=handles, title=title, loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=8
        )
        for pos in named.variants.pos:
            axes.axvline(pos / 1e6, color=INK, lw=0.9, ls=":")
    ink = 1 - np.array([to_rgb(color) for color in _GROUP_COLORS])[group]
    picture = 1 - (0.12 + 0.88 * minor[:, :, None]) * ink[:, None]
    if result.panel_is_study:
        pools = np.array_split(picture, max(1, len(picture) // _POOLED))
        picture = np.vstack([np.broadcast_to(pool.mean(axis=0), pool.shape) for pool in pools])
    extent = region.start / 1e6, (region.end + 1) / 1e6, len(order), 0
    axes.imshow(picture, aspect="auto", extent=extent, interpolation="antialiased")
    pooled = ", pooled" if result.panel_is_study else ""
    axes.set(yticks=[], ylabel=f"{len(order):,} panel haplotypes{pooled}")
    axes.set_xlabel(f"Chromosome {region.chrom.removeprefix('chr')} (Mb)")


def _marks(result: LocusResult) -> list[tuple[str, str, Mutation]]:
    larger = zip(_LARGER_COLORS, result.larger, strict=False)
    return [("1", BLUE, result.one[0])] + [("ABCDEF"[i], *pair) for i, pair in enumerate(larger)]


def _draw_tree(axes: Axes, result: LocusResult, order: np.ndarray, row: np.ndarray) -> None:
    """The tree grows to the right, on a scale that spreads its young branches."""
    tips, marks = len(order), _marks(result)
    x = expected_times(tips) ** 0.35
    x /= x[-1]
    nodes, parent = np.arange(2 * tips - 2), parents(result.tree.children)[0]
    corners = ((x[nodes], row[nodes]), (x[parent], row[nodes]), (x[parent], row[parent]))
    lines = np.array(corners).transpose(2, 0, 1)
    axes.add_collection(
        LineCollection(list(lines), color="#444444", lw=np.clip(90 / tips, 0.35, 0.9))
    )
    width = 0.045
    for index, (label, color, mutation) in enumerate(marks):
        left, branch = (index - len(marks)) * (width + 0.01), mutation.focal_branch
        if not result.panel_is_study:
            axes.barh(row[mutation.tips], width, 1, left, color=color, lw=0)
            axes.text(
                left + width / 2, 0, label, ha="center", va="bottom", color=color, weight="bold"
            )
        sharing = [i for i, mark in enumerate(marks) if mark[2].focal_branch == branch]
        shift = (sharing.index(index) - (len(sharing) - 1) / 2) * 0.06
        spot = max((x[branch] + x[parent[branch]]) / 2 + shift, 0.03), row[branch]
        axes.plot(*spot, "o", ms=11, color=color, mec="white", clip_on=False)
        axes.text(
            *spot, label, ha="center", va="center_baseline", color="white", size=7.5, weight="bold"
        )
    axes.set(xlim=(-len(marks) * (width + 0.01), 1.02), ylim=(tips, 0), xticks=[], yticks=[])
    axes.set_xlabel(f"Genealogy at {result.focal_pos:,} (dashed line)")
    axes.spines[:].set_visible(False)


def _draw_tables(axes: Axes, result: LocusResult) -> None:
    axes.set_axis_off()
    marks = _marks(result)
    names = ("cases", "controls") if result.binary else ("chromosomes", "mean")
    headings = ("Cases", "Controls", "Odds ratio") if result.binary else ("Count", "Mean", "Effect")
    effect = abs(result.one[0].beta)  # Means get enough decimals to show it.
    decimals = 0 if result.binary else int(np.clip(np.ceil(1 - np.log10(effect + 1e-9)), 0, 6))
    lines: list[tuple[list[str], str, str]] = []
    for model, title, own in (
        ("one", "One mutation", marks[:1]),
        ("larger", f"{len(marks) - 1} mutations", marks[1:]),
    ):
        lines.append(([title, *headings], INK, "bold"))
        counts = result.counts.filter(model=model).select(names).rows()
        for number, values in enumerate(counts):
            cells = [f"{values[0]:,.0f}", f"{values[1]:,.{decimals}f}"]
            if not number:
                lines.append((["No mutation", *cells, ""], INK, "normal"))
                continue
            label, color, mutation = own[number - 1]
            name = "branch" if mutation.kind == "branch" else mutation.name[:12]
            lines.append(
                ([f"{label}: {name}", *cells, result.effect_text(mutation.beta)], color, "normal")
            )
        lines.append(([], INK, "normal"))
    factors = ", ".join(f"{value:z.1f} ({count})" for count, value in result.log10_bf.items())
    lines.append(([f"Focal log10 BF (mutations): {factors}"], INK, "normal"))
    step = 1 / max(len(lines), 12)
    axes.text(0, 1, "Expected chromosomes", va="bottom", style="italic")
    for index, (cells, color, weight) in enumerate(lines):
        for text, x in zip(cells, (0, 0.52, 0.74, 1), strict=False):
            side = "right" if x else "left"
            place = x, 1 - (index + 0.3) * step
            axes.text(
                *place,
                text,
                ha=side,
                va="top",
                color=color,
                weight=weight,
                size=8.5,
                in_layout=False,
            )


def locus_figure(result: LocusResult) -> Figure:
    """Evidence and recombination above the haplotypes; expected counts above their tree."""
    order, row = _layout(result.tree.children[0])
    with new_figure(10.5, 8) as figure:
        axes = figure.subplot_mosaic(
            [["evidence", "tables"], ["map", "tables"], ["haplotypes", "tree"]],
            width_ratios=(1.75, 1),
            height_ratios=(3, 1, 6.5),
        )
        _draw_evidence(axes["evidence"], result)
        _draw_recombination(axes["map"], result)
        _draw_haplotypes(axes["haplotypes"], result, order)
        _draw_tree(axes["tree"], result, order, row)
        _draw_tables(axes["tables"], result)
        for name in ("evidence", "map", "haplotypes"):
            axes[name].axvline(result.focal_pos / 1e6, color=INK, lw=0.9, ls="--")
            axes[name].set_xlim(result.region.start / 1e6, (result.region.end + 1) / 1e6)
            axes[name].tick_params(labelbottom=name == "haplotypes")
        title = textwrap.fill(f"{result.trait[:60]}, {result.region}. {result.sentence}", 135)
        figure.suptitle(title, x=0.01, ha="left", size=10)
    return figure
