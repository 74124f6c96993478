"""`--dry-run`: time a few short stretches on this machine, and scale up."""

import os
import resource
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cladescan.association.null_model import Design
from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.prepare.survey import evenly
from cladescan.prepare.window import Window
from cladescan.results.scan import ScanPlan
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.placing import untyped_rows
from cladescan.workflows.scan_memory import window_bytes, windows_at_once
from cladescan.workflows.scan_window import window_tables

_SPOTS, _SPOT_BASES = 3, 1_000_000
_PLACING_SECONDS = 3.0  # In a large study, placing people is nearly all the work, and is cut short.
_SAMPLING_SECONDS = 20.0  # No spot is begun after this.
# The bytes of a row, in the result and in the saved windows.
_GRID_ROW, _SNP_ROW, _SITE_ROW = np.array([[41, 15], [103, 42], [34, 15]])
_FIT_ROW = 6


class _Rates(NamedTuple):
    """What one spot shows."""

    seconds_a_window: float  # For its flanks.
    seconds_a_base: float
    result_bytes_a_base: float
    parts_bytes_a_base: float


class _Enough(Exception):
    """Holds the seconds that the whole window would take."""


def _testing_seconds(analysis: Analysis, design: Design, window: Window) -> float:
    started, marks = time.process_time(), []

    def watch(share: float) -> None:
        marks.append(time.process_time())
        if (spent := marks[-1] - marks[0]) > _PLACING_SECONDS and share * len(marks) < 0.5:
            raise _Enough(marks[0] - started + spent / (share * (len(marks) - 1)))

    try:
        window_tables(analysis, design, window, advance=watch)
    except _Enough as enough:
        return float(enough.args[0])
    return time.process_time() - started


def _bytes(analysis: Analysis, window: Window) -> np.ndarray:
    options, sites = analysis.options, len(window.sites)
    common = window.panel.take(untyped_rows(window)).minor_frequency >= options.min_maf
    a_trait = len(window.core.grid(options.spacing)) * _GRID_ROW + (sites + common.sum()) * _SNP_ROW
    return len(analysis.models) * a_trait + sites * _SITE_ROW


def _rates(analysis: Analysis, design: Design, tile: Region, warm: bool) -> _Rates | None:
    """A single position costs what flanks do, and a stretch that much more for each base."""
    spot = Region(tile.chrom, tile.start, min(tile.end, tile.start + _SPOT_BASES - 1))
    first = min(spot.end, spot.start + analysis.options.spacing - 1)
    point = analysis.window(Region(spot.chrom, spot.start, first))
    if not warm:  # The first use of each kernel loads it, or compiles it.
        _testing_seconds(analysis, design, point)
    started = time.process_time()
    window = analysis.window(spot)
    reading = time.process_time() - started
    if not len(window.sites):
        return None
    whole = _testing_seconds(analysis, design, window)
    flanks = min(whole, _testing_seconds(analysis, design, point))
    flanks *= window.map.flanked(spot).length - spot.length
    flanks /= max(1, window.map.flanked(point.core).length - point.core.length)
    share = spot.length / window.map.flanked(spot).length
    return _Rates(
        flanks + (1 - share) * reading,
        (max(0, whole - flanks) + share * reading) / spot.length,
        *_bytes(analysis, window) / spot.length,
    )


def _free_bytes(out: Path) -> int:
    folder = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{out} cannot be made, since {folder} is not a writable folder.")
    return shutil.disk_usage(folder).free


def _peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def plan(
    analysis: Analysis,
    design: Design,
    tiles: Sequence[Region],
    to_do: Sequence[Region],
    out: Path | None,
) -> ScanPlan:
    """Estimate what scanning `to_do` takes, and the disk for all of `tiles`. Nothing is written."""
    free, started = None if out is None else _free_bytes(out), time.process_time()
    longest = max((tile.length for tile in tiles), default=0)
    full = [tile for tile in tiles if 2 * tile.length >= longest]
    spots = [full[index] for index in evenly(len(full), _SPOTS)]
    found: list[_Rates] = []
    for tile in spots:
        if rates := _rates(analysis, design, tile, warm=bool(found)):
            found.append(rates)
        if found and time.process_time() - started > _SAMPLING_SECONDS:
            break
    mean = _Rates(*np.mean(found or [_Rates(0, 0, 0, 0)], axis=0).tolist())

    threads, lanes = analysis.options.num_threads, windows_at_once(analysis, design, to_do)
    each = max(window_bytes(analysis, design, tile, -(-threads // lanes)) for tile in spots)
    people, bases = len(analysis.cohort.people), sum(tile.length for tile in tiles)
    return ScanPlan(
        people=people,
        traits=len(analysis.models),
        panel_haplotypes=analysis.reference.num_haplotypes,
        bases=bases,
        windows=len(tiles),
        to_do=len(to_do),
        threads=threads,
        cpu_seconds=sum(mean.seconds_a_window + mean.seconds_a_base * t.length for t in to_do),
        memory_bytes=_peak_bytes() + lanes * each,
        result_bytes=mean.result_bytes_a_base * bases,
        parts_bytes=mean.parts_bytes_a_base * bases + _FIT_ROW * people * len(tiles),
        free_bytes=free,
    )
