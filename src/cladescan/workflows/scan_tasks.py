"""Run a scan's windows on this machine's threads."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait

from cladescan.association.null_model import Design
from cladescan.core.region import Region
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.job import Advance
from cladescan.workflows.scan_memory import windows_at_once
from cladescan.workflows.scan_parts import Parts
from cladescan.workflows.scan_window import window_tables

_ALIKE = 0.75  # Windows down to this share of the longest are run beside it.


def share_threads(tiles: Sequence[Region], threads: int, most: int) -> list[tuple[Region, int]]:
    """The windows in the order to start them, each with its threads; at most `most` side by side.

    Reading a window is serial, so one thread each is best while there are windows for all.

    >>> [count for _, count in share_threads(Region("1", 1, 52).tiles(10), 4, 4)]
    [1, 1, 1, 1, 4, 4]
    """
    left, shares = sorted(tiles, key=lambda tile: -tile.length), []
    while left:
        alike = [t for t in left[: min(threads, most)] if t.length >= _ALIKE * left[0].length]
        shares += [(tile, (threads + index) // len(alike)) for index, tile in enumerate(alike)]
        left = left[len(alike) :]
    return shares


def run_here(
    analysis: Analysis, design: Design, tiles: Sequence[Region], parts: Parts, advance: Advance
) -> None:
    """Do and save these windows. `advance` is told of the bases done."""
    threads, stopping = analysis.options.num_threads, threading.Event()

    def do(tile: Region, own_threads: int) -> None:
        def step(share: float) -> None:
            if stopping.is_set():
                raise CancelledError
            advance(share * tile.length)

        with parts.claiming(tile):
            if parts.has(tile):
                return step(1)
            tables = window_tables(analysis, design, analysis.window(tile), own_threads, step)
            parts.save(tile, tables)

    busy: dict[Future[None], int] = {}

    def wait_for(free: int) -> None:
        while sum(busy.values()) + free > threads:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                del busy[future]
                future.result()

    most = windows_at_once(analysis, design, tiles)
    with ThreadPoolExecutor(most) as pool:
        try:
            for tile, own_threads in share_threads(tiles, threads, most):
                wait_for(own_threads)
                busy[pool.submit(do, tile, own_threads)] = own_threads
            wait_for(threads)
        finally:
            stopping.set()  # After an error or Ctrl-C, the others stop at their next batch.
