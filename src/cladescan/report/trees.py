"""A picture of one tree."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

from cladescan.genealogy.prior import expected_times
from cladescan.report.style import BLUE, new_figure

MAX_NAMED_TIPS = 130


def draw_tree(children: np.ndarray, names: Sequence[str], title: str) -> Figure:
    """The tree with these merges, each at its expected time."""
    size = len(names)
    linkage = np.column_stack([children, expected_times(size)[size:], np.zeros(size - 1)])
    with new_figure(11, 5) as figure:
        axes = figure.subplots()
        dendrogram(
            linkage,
            ax=axes,
            labels=list(names),
            no_labels=size > MAX_NAMED_TIPS,
            leaf_font_size=min(8, 600 / size),
            leaf_rotation=90,
            link_color_func=lambda _node: BLUE,
        )
        axes.collections[0].set_linewidth(0.8)
        axes.set(title=title, ylabel="Expected time given rank (2 Ne generations)")
        axes.set_xlabel(f"{size:,} panel haplotypes")
    return figure
