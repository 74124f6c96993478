"""From a prepared window to the placement of its study."""

import numpy as np

from cladescan.copying.placement import EXACT, FAST, PHASED, Placement
from cladescan.copying.track import lay_track
from cladescan.core.region import Region
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.window import Window


def window_stops(core: Region, grid: np.ndarray, imputed_at: np.ndarray) -> np.ndarray:
    """Where a scan places people. The stop at the end takes the likelihood over every site."""
    return np.union1d(np.concatenate((grid, imputed_at)), [core.end])


def place(window: Window, stops: np.ndarray, options: GenealogyOptions) -> Placement:
    """The placement of the window's people at these ascending positions."""
    typed = window.panel.take(window.typed_rows)
    track = lay_track(typed.haplotypes, typed.variants.pos, stops, window.map, options.ne)
    if window.typed.haplotypes is not None:
        return Placement(track, window.typed.haplotypes, PHASED)
    return Placement(track, window.typed.calls, EXACT if options.hmm == "exact" else FAST)


def untyped_rows(window: Window) -> np.ndarray:
    """The panel's rows that are imputed: inside the window, polymorphic, and not in the study."""
    panel = window.panel
    inside = np.flatnonzero(window.core.holds(panel.variants.pos))
    inside = np.setdiff1d(inside, window.tested_rows)
    carriers = panel.haplotypes[inside].sum(axis=1)
    return inside[(carriers > 0) & (carriers < panel.num_haplotypes)]
