"""What a Dask worker does. Numerical libraries are imported only once their threads are limited."""

import os
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.options.scan import ScanOptions

if TYPE_CHECKING:
    from cladescan.association.null_model import Design
    from cladescan.workflows.analysis import Analysis
    from cladescan.workflows.scan_window import WindowTables

_MOST_OPEN = 2
_opening = threading.Lock()
_opened: dict[str, tuple["Analysis", "Design"]] = {}


@dataclass(frozen=True, eq=False)
class Order:
    """One scan, as workers are told of it."""

    name: str
    inputs: dict[str, Any]  # The fields of `Inputs`.
    options: ScanOptions
    fingerprint: dict[str, str]

    def itself(self) -> Self:
        """As a task, so that the scheduler can make the order again if its worker dies."""
        return self


def _open(order: Order) -> tuple["Analysis", "Design"]:
    from distributed import get_worker

    os.environ.setdefault("POLARS_MAX_THREADS", str(get_worker().state.nthreads))
    from threadpoolctl import threadpool_limits

    from cladescan.association.null_model import make_design
    from cladescan.workflows.analysis import Inputs, open_analysis
    from cladescan.workflows.scan_fingerprint import differences, fingerprint

    threadpool_limits(1)
    inputs = Inputs(**order.inputs)
    try:
        analysis = open_analysis(inputs, order.options)
    except (InputError, OSError) as error:
        raise InputError(
            f"Workers must see the inputs at the same paths. On one: {error}"
        ) from None
    if differing := differences(order.fingerprint, fingerprint(analysis, inputs)):
        raise InputError(
            f"A worker differs from this machine in {', '.join(differing)}. Workers need the same "
            "version and the same files."
        )
    return analysis, make_design(analysis.models)


def do_window(tile: Region, order: Order) -> "WindowTables":
    """One task, on one thread. A worker opens the inputs once for all of its tasks."""
    with _opening:
        if order.name not in _opened:
            for stale in list(_opened)[: 1 - _MOST_OPEN]:
                del _opened[stale]
            _opened[order.name] = _open(order)
        analysis, design = _opened[order.name]
    from cladescan.workflows.scan_window import window_tables

    return window_tables(analysis, design, analysis.window(tile))


def forget(name: str) -> None:
    """Free what a finished scan had opened."""
    _opened.pop(name, None)
