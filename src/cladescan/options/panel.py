"""Options about the reference panel, the genetic map and placing a study on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cladescan.core.errors import InputError
from cladescan.options.run import Options

MAX_PANEL_HAPLOTYPES = 10_000


@dataclass(frozen=True, kw_only=True)
class PanelOptions(Options):
    """Which part of a panel is used."""

    region: str | None = None
    """A chromosome or a stretch of one, like 20 or chr20:1000000-2000000."""
    ne: float = 11418
    """Effective population size."""
    panel_keep: Path | None = None
    """Use only the panel's people in this list of IDs."""
    panel_sample: Path | None = None
    """The panel's sample file, if it does not lie beside the haplotypes."""
    cm_per_mb: float | None = None
    """A constant recombination rate, instead of --map."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.region is not None:
            object.__setattr__(self, "region", str(self.region))
        self.require_between("ne", 1, 10**9)
        self.require_between("cm_per_mb", 0.001, 1000)


@dataclass(frozen=True, kw_only=True)
class PlacementOptions(PanelOptions):
    """How a study is placed on a panel."""

    typed: Path | None = None
    """Place people on these sites (IDs or positions). Default: all, or a subset if imputed."""
    panel_size: int | Literal["all"] = 1500
    """Use at most this many of the panel's haplotypes: those that best match the study."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.panel_size != "all":
            if isinstance(self.panel_size, str):
                raise InputError(f"--panel-size is {self.panel_size!r}; expected a number or all.")
            self.require_between("panel_size", 4, MAX_PANEL_HAPLOTYPES)
