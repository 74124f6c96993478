"""What `scan` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.fingerprint import Stamps
from cladescan.results.folder import where_written
from cladescan.results.locus import LocusResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REGIONS_IN_SUMMARY = 10

LongTable = Literal["scan", "snps", "sites"]


@dataclass(frozen=True, eq=False)
class ScanResult:
    """Bayes factors along the genome. The tables are those of the result folder."""

    tables: Mapping[LongTable, pl.LazyFrame]  # In memory, or in files if they are large.
    regions: pl.DataFrame
    checks: pl.DataFrame  # A row a trait: inflation, and how well the panel fits.
    loci: dict[int, LocusResult]  # By row of `regions`.
    threshold: float
    run: dict[str, Any]
    out: Path | None
    stamps: Stamps = field(default_factory=Stamps)  # Of the files that `tables` read.

    def lazy(self, table: LongTable) -> pl.LazyFrame:
        """`scan`, `snps` or `sites` unread, to filter a genome's rows without holding them all."""
        if changed := self.stamps.changed():
            raise InputError(
                f"{changed} was replaced or removed after this scan, whose tables are too large "
                "to be kept in memory. Give each scan its own `out`."
            )
        return self.tables[table]

    @cached_property
    def scan(self) -> pl.DataFrame:
        """A row a trait and grid position."""
        return self.lazy("scan").collect()

    @cached_property
    def snps(self) -> pl.DataFrame:
        """A row a trait and typed or imputed variant."""
        return self.lazy("snps").collect()

    @cached_property
    def sites(self) -> pl.DataFrame:
        """What became of every study site."""
        return self.lazy("sites").collect()

    @property
    def traits(self) -> list[str]:
        return self.checks["trait"].to_list()

    @property
    def warnings(self) -> list[str]:
        """Signs of confounding, in sentences."""
        return self.checks["warning"].drop_nulls().to_list()

    def summary(self) -> str:
        """What was found, in a few lines."""
        positions, count = self.run["positions"], len(self.regions)
        lines = [f"Scanned {positions:,} positions: {_counted(count, 'region')}."]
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
        return "\n".join(lines + where_written(self.run))

    def plot(self, trait: str | None = None) -> "Figure":
        """The genome-wide plot of one trait, by default the first."""
        draw = import_module("cladescan.report.scan").genome_figure
        return draw(self, trait or self.traits[0])


@dataclass(frozen=True)
class ShardResult:
    """What one shard leaves for the run that gathers."""

    shard: str
    own: int  # Windows in this share.
    finished: int  # Windows saved so far, by all shards.
    windows: int
    folder: Path

    def summary(self) -> str:
        """How far the whole scan has got."""
        when = "Now" if self.finished == self.windows else "When every shard has ended,"
        return (
            f"Shard {self.shard} has saved its {self.own:,} of {self.windows:,} windows in "
            f"{self.folder}, which holds {self.finished:,}.\n"
            f"{when} run the same command without --shard to gather them."
        )


@dataclass(frozen=True)
class ScanPlan:
    """What a dry run found and expects. Following up loci is not included."""

    people: int
    traits: int
    panel_haplotypes: int
    bases: int
    windows: int
    to_do: int  # The windows of this run's share that are not saved yet.
    threads: int
    cpu_seconds: float  # For those.
    memory_bytes: float  # At the peak, with this many threads.
    result_bytes: float
    parts_bytes: float  # Held until the result is whole.
    free_bytes: float | None

    def summary(self) -> str:
        """The estimates, in a few lines."""
        needed = self.result_bytes + self.parts_bytes
        lines = [
            f"The inputs fit: {self.people:,} people, {_counted(self.traits, 'trait')}, "
            f"{self.panel_haplotypes:,} panel haplotypes, {self.bases / 1e6:,.1f} Mb.",
            f"Windows: {self.to_do:,} to do, of {self.windows:,}.",
            f"Time:    about {_duration(self.cpu_seconds)} of CPU, or "
            f"{_duration(self.cpu_seconds / self.threads)} on {_counted(self.threads, 'thread')}, "
            "before following up loci.",
            f"Memory:  about {_size(self.memory_bytes)}.",
            f"Disk:    about {_size(self.result_bytes)}, and {_size(needed)} until the end.",
        ]
        if self.free_bytes is not None and self.free_bytes < needed:
            lines.append(f"Warning: only {_size(self.free_bytes)} are free at --out.")
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _size(size: float) -> str:
    return f"{size / 1e6:.1f} MB" if size < 1e8 else f"{size / 1e9:,.1f} GB"
