"""Q-Q and Manhattan plots that stay quick with millions of points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from cladescan.report.style import BLUE, GREY

_COLUMNS, _ROWS = 1000, 250  # Of the grid in whose cells one point stands for all.
_QQ_POINTS = 1500
_GAP = 0.004  # Between chromosomes, as a share of the genome.

Names = str | np.ndarray | pl.Series  # Each point's chromosome, or one name for all.


def _with_chromosomes(chrom: Names, pos: np.ndarray) -> pl.DataFrame:
    names = pl.lit(chrom) if isinstance(chrom, str) else pl.Series(chrom).cast(pl.String)
    return pl.DataFrame({"pos": np.asarray(pos)}).with_columns(chrom=names)


@dataclass(frozen=True)
class GenomeLayout:
    """Where chromosomes lie along an x axis in megabases. A lone one keeps its own positions."""

    offsets: dict[str, float]  # x = offset + pos / 1e6.
    centres: list[float]
    span: float

    @classmethod
    def of(cls, chrom: Names, pos: np.ndarray) -> Self:
        """Lay chromosomes end to end, in order of first appearance."""
        ends = (
            _with_chromosomes(chrom, pos)
            .group_by("chrom", maintain_order=True)
            .agg(first=pl.min("pos") / 1e6, last=pl.max("pos") / 1e6)
        )
        first, last = ends["first"].to_numpy(), ends["last"].to_numpy()
        span = max(float((last - first).sum()), 1e-6)
        lengths = last - first + _GAP * span
        offsets = np.cumsum(lengths) - lengths - first + first[:1]
        centres = offsets + (first + last) / 2
        return cls(dict(zip(ends["chrom"], offsets, strict=True)), centres.tolist(), span)

    def place(self, chrom: Names, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's x, and the rank of its chromosome."""
        ranks = _with_chromosomes(chrom, pos)["chrom"].cast(pl.Enum(list(self.offsets)))
        rank = ranks.to_physical().to_numpy()
        return np.array(list(self.offsets.values()))[rank] + np.asarray(pos) / 1e6, rank


def _capped(values: np.ndarray) -> np.ndarray:
    """Infinite values moved to just beyond the finite ones."""
    finite = values[np.isfinite(values)]
    low, high = finite.min(initial=0), finite.max(initial=1)
    return np.clip(values, 1.05 * low, 1.05 * high)


def thinned(x: np.ndarray, y: np.ndarray, span: float) -> np.ndarray:
    """The indexes of one point in each occupied cell of a grid finer than the markers."""
    if len(x) < 5000:
        return np.arange(len(x))
    column = ((x - x.min()) * (_COLUMNS / max(span, np.ptp(x)))).astype(np.int64)
    row = ((y - y.min()) * (_ROWS / (np.ptp(y) or 1))).astype(np.int64)
    cells = np.full((_COLUMNS + 1) * (_ROWS + 1), -1)
    cells[column * (_ROWS + 1) + row] = np.arange(len(x))
    return np.union1d(cells[cells >= 0], [y.argmax()])


def draw_manhattan(
    axes: Axes,
    chrom: Names,
    pos: np.ndarray,
    values: np.ndarray,
    *,
    layout: GenomeLayout | None = None,
    label: str | None = None,
    color: str = BLUE,
    size: float = 3.0,
    threshold: float | None = None,
) -> GenomeLayout:
    """Draw one series, paler on every other chromosome, and return the layout.

    Pass that layout to later calls to share it. NaN is left out; infinite values are triangles.
    """
    layout = layout or GenomeLayout.of(chrom, pos)
    values = np.asarray(values, dtype=np.float64)
    known = ~np.isnan(values)
    x, rank = (part[known] for part in layout.place(chrom, pos))
    y, infinite = _capped(values[known]), np.isinf(values[known])
    shown = thinned(x, y, layout.span)
    pale = tuple(0.45 + 0.55 * part for part in to_rgb(color))
    for parity, shade, name in ((0, color, label), (1, pale, None)):
        rows = shown[rank[shown] % 2 == parity]
        axes.plot(x[rows], y[rows], "o", ms=size, mew=0, color=shade, label=name, rasterized=True)
    axes.plot(x[infinite], y[infinite], "^", ms=2 * size, mew=0, color=color)
    if threshold is not None:
        axes.axhline(threshold, color=GREY, linewidth=0.8, linestyle="--")
    names = [name.removeprefix("chr") for name in layout.offsets]
    if len(names) == 1:
        axes.set_xlabel(f"Chromosome {names[0]} (Mb)")
    else:
        axes.set_xticks(layout.centres, names, fontsize=7)
        axes.set_xlabel("Chromosome")
    axes.margins(x=0.01)
    return layout


def draw_qq(
    axes: Axes,
    mlog10p: np.ndarray,
    label: str | None = None,
    color: str = BLUE,
    weights: np.ndarray | None = None,
) -> None:
    """Draw observed against expected -log10 p. NaN is left out; infinite values are triangles.

    `weights` say how many tests each value of a sample stands for.
    """
    values = np.asarray(mlog10p, dtype=np.float64)
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return
    order = known[np.argsort(-values[known])]
    ranks = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    shown = np.unique(np.geomspace(1, len(order), _QQ_POINTS).round().astype(np.int64)) - 1
    expected = -np.log10((ranks[shown] - 0.5) / ranks[-1])
    observed, infinite = _capped(values[order[shown]]), np.isinf(values[order[shown]])
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, linewidth=0.8, zorder=1)
    axes.plot(expected, observed, "o", ms=3, mew=0, color=color, label=label)
    axes.plot(expected[infinite], observed[infinite], "^", ms=6, mew=0, color=color)
    axes.set_xlabel("Expected −log10 p")
    axes.set_ylabel("Observed −log10 p")
