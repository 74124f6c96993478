"""What `scan` returns."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from cladescan.results.locus import LocusResult, where_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REGIONS_IN_SUMMARY = 10


@dataclass(frozen=True, eq=False)
class ScanResult:
    """Bayes factors along the genome. The tables are those of the result folder."""

    scan: pl.DataFrame  # A row a trait and grid position.
    snps: pl.DataFrame  # A row a trait and typed or imputed variant.
    regions: pl.DataFrame
    sites: pl.DataFrame  # What became of every study site.
    checks: pl.DataFrame  # A row a trait: inflation, and how well the panel fits.
    loci: dict[int, LocusResult]  # By row of `regions`.
    threshold: float
    run: dict[str, Any]
    out: Path | None

    @property
    def traits(self) -> list[str]:
        return self.checks["trait"].to_list()

    @property
    def warnings(self) -> list[str]:
        """Signs of confounding, in sentences."""
        return self.checks["warning"].drop_nulls().to_list()

    def summary(self) -> str:
        """What was found, in a few lines."""
        positions, count = len(self.scan) // len(self.traits), len(self.regions)
        lines = [f"Scanned {positions:,} positions: {count} region{'' if count == 1 else 's'}."]
        strongest = self.regions.with_row_index().sort(
            "log10_bf2", descending=True, nulls_last=True
        )
        for row in strongest.head(_REGIONS_IN_SUMMARY).iter_rows(named=True):
            line = f"  {row['trait']} {row['chrom']}:{row['start']}-{row['end']}"
            if row["log10_bf1"] is not None:
                line += f": log10 BF {row['log10_bf1']:.1f} for one mutation"
                line += f", {row['log10_bf2']:.1f} for two."
            lines.append(line)
            if row["index"] in self.loci:
                lines += [f"    {text}" for text in self.loci[row["index"]].lines()]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + where_written(self.out, self.run))

    def plot(self, trait: str | None = None) -> "Figure":
        """The genome-wide plot of one trait, by default the first."""
        draw = import_module("cladescan.report.scan").genome_figure
        return draw(self, trait or self.traits[0])
