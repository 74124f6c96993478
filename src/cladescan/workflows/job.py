"""What every workflow shares: the thread budget, progress bars and the record of the run."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import cladescan
from cladescan.io.output import check_files, check_folder
from cladescan.options.run import ReportOptions, RunOptions

Advance = Callable[[float], None]


@dataclass(frozen=True)
class Job:
    """One call of a command."""

    command: str
    options: RunOptions
    inputs: Mapping[str, object]
    started: float = field(default_factory=time.time)

    def check_out(self, *names: str) -> None:
        """Before any work: refuse an --out in which these files, or a report, would do harm."""
        if self.options.out is None:
            return
        folder, given = Path(self.options.out), list(self.inputs.values())
        if isinstance(self.options, ReportOptions) and self.options.report:
            names += ("report.html",)
        for value in (getattr(self.options, name) for name in self.options.path_options):
            given += value if isinstance(value, tuple) else [value]
        inputs = [Path(value) for value in given if isinstance(value, str | os.PathLike)]
        check_files([folder / name for name in names], list(filter(Path.exists, inputs)))
        check_folder(folder, self.command, names)

    def record(self, **counts: object) -> dict[str, Any]:
        """The content of run.json. It must hold no individual's ID or data."""
        return {
            "command": self.command,
            "version": cladescan.__version__,
            "inputs": {name: _describe(value) for name, value in self.inputs.items()},
            "options": {f.name: getattr(self.options, f.name) for f in fields(self.options)},
            **counts,
            "started": datetime.fromtimestamp(self.started, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self.started, 2),
        }


def _describe(source: object) -> object:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return None if source is None else "in memory"


@contextmanager
def running(command: str, options: RunOptions, **inputs: object) -> Iterator[Job]:
    """Time a job, with BLAS held to one thread: the job's own threads are the whole budget."""
    with threadpool_limits(1):
        yield Job(command, options, inputs)


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Show a bar with the time remaining on a terminal's stderr; call the result to advance it."""
    if not os.isatty(2):
        yield lambda _amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
