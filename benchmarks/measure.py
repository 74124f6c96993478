"""Time a whole command, start-up included."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CLADESCAN = (sys.executable, "-m", "cladescan")


@dataclass(frozen=True)
class Cost:
    cpu: float  # Seconds, user and system, children included.
    wall: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.cpu:.1f} CPU s, {self.wall:.1f} s wall, {self.peak_gb:.2f} GB"


def measure(*command: object) -> Cost:
    """Run a command to its end under GNU time, which keeps this process's memory out of it."""
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch) / "figures"
        timed = ["time", "-f", "%U %S %e %M", "-o", figures, *command]
        done = subprocess.run(list(map(str, timed)), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        user, system, wall, peak_kb = map(float, figures.read_text().split())
    return Cost(user + system, wall, peak_kb / 1e6)
