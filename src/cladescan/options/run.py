"""Options that every command takes, and the checks that option classes share."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from cladescan.core.errors import InputError
from cladescan.core.threads import available_threads


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of every option class. A subclass adds its checks to `__post_init__`."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if (allowed := _choices(field.type)) and value not in allowed:
                choices = ", ".join(filter(None, allowed))
                raise InputError(f"{flag(field.name)} is {value!r}; expected one of {choices}.")
            if get_origin(field.type) is tuple and not isinstance(value, tuple):
                # A program may give one name, or a list, where the command line gives several.
                several = tuple(value) if isinstance(value, list) else (value,)
                object.__setattr__(self, field.name, () if value is None else several)

    @property
    def path_options(self) -> list[str]:
        """The names of the options that hold a path, or a tuple of paths."""
        return [f.name for f in fields(self) if "Path" in str(f.type) or f.name == "trees"]

    def split_at_commas(self, name: str) -> None:
        """Take a,b,c as three names, as PLINK does."""
        parts = (part.strip() for text in getattr(self, name) for part in str(text).split(","))
        object.__setattr__(self, name, tuple(dict.fromkeys(filter(None, parts))))

    def require_between(self, name: str, low: float, high: float = math.inf) -> None:
        """Refuse an option that is given and lies outside [low, high]."""
        value = getattr(self, name)
        if value is not None and not low <= value <= high:
            allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{flag(name)} is {value}; it must be {allowed}.")


def _choices(kind: object) -> tuple[str | None, ...]:
    """The values of a Literal type, or of an optional one."""
    parts = get_args(kind)
    if parts[1:] == (type(None),) and get_origin(parts[0]) is Literal:
        return (*get_args(parts[0]), None)
    return parts if get_origin(kind) is Literal else ()


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """How a command runs."""

    out: Path | None = None
    """Where to write the results."""
    threads: int | None = None
    """Threads to use. Default: the CPUs that the job was given."""
    seed: int = 1
    """Seed of everything random."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("threads", 1, 1024)
        self.require_between("seed", 0)

    @property
    def num_threads(self) -> int:
        return self.threads or available_threads()


@dataclass(frozen=True, kw_only=True)
class ReportOptions(RunOptions):
    """How a command that writes a result folder runs."""

    report: bool = True
    """Write report.html and its figures."""


@dataclass(frozen=True, kw_only=True)
class DemoOptions(ReportOptions):
    """Options of `cladescan demo`."""

    out: Path | None = Path("demo-output")
    """Where to write the simulated files and the results."""
