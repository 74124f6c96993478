"""Where a result was saved, as its summary says it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def where_written(run: Mapping[str, Any]) -> list[str]:
    """The line that points to the report or the folder, if there is one."""
    if run["options"]["out"] is None:
        return []
    out = Path(run["options"]["out"])
    return [f"Report: {out / 'report.html'}" if run["options"]["report"] else f"Results: {out}"]
