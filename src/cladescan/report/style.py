"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY = "#CC79A7", "#56B4E9", "#F0E442", "#8C8C8C"
INK = "#222222"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW)

_SETTINGS: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A $ in a user's trait name is text.
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure, in inches, to draw on inside the block. It needs no display."""
    with matplotlib.rc_context(_SETTINGS):
        yield Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, stem: Path, dpi: int) -> None:
    """Write a PNG, and a PDF with the TrueType fonts that journals ask for."""
    figure.savefig(stem.with_suffix(".png"), dpi=dpi)
    figure.set_layout_engine("none")  # The layout is settled.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(stem.with_suffix(".pdf"), dpi=300)
