"""Where a result was saved, as its summary says it."""

from pathlib import Path
from typing import Any


def where_written(out: Path | None, run: dict[str, Any]) -> list[str]:
    """The line that points to the report or the folder, if there is one."""
    if out is None:
        return []
    return [f"Report: {out / 'report.html'}" if run["options"]["report"] else f"Results: {out}"]
