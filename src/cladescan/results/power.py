"""What `power` returns."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from cladescan.results.folder import where_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTCOMES = {"detected": "Locus detected", "several": "Called several alleles", "both": "Both"}


def _wilson(name: str) -> list[pl.Expr]:
    """A share with Wilson's 95% interval."""
    share, spread = pl.col(name).mean(), 1.96**2 / pl.len()
    half = (share * (1 - share) * spread + spread**2 / 4).sqrt()
    low, high = ((share + spread / 2 + side * half) / (1 + spread) for side in (-1, 1))
    return [share, low.clip(0, 1).alias(f"{name}_low"), high.clip(0, 1).alias(f"{name}_high")]


@dataclass(frozen=True, eq=False)
class PowerResult:
    """Simulated studies of one design at several sample sizes."""

    studies: pl.DataFrame  # A row a study.
    design: str  # In words.
    run: dict[str, Any]
    out: Path | None

    @property
    def table(self) -> pl.DataFrame:
        """A row a sample size: the share of studies with each outcome, and its interval."""
        outcomes = self.studies.with_columns(both=pl.col("detected") & pl.col("several"))
        shares = [part.cast(pl.Float32) for name in OUTCOMES for part in _wilson(name)]
        return outcomes.group_by("cases", "controls").agg(*shares, studies=pl.len()).sort("cases")

    def summary(self) -> str:
        """What the command prints."""
        lines = [
            f"{row['cases']:,} cases, {row['controls']:,} controls: detected in "
            f"{row['detected']:.0%}, called several alleles in {row['several']:.0%} of "
            f"{row['studies']:,} studies."
            for row in self.table.iter_rows(named=True)
        ]
        return "\n".join([self.design, *lines, *where_written(self.run)])

    def plot(self) -> "Figure":
        """Power against sample size."""
        return import_module("cladescan.report.power").power_figure(self)
