"""The columns of the trait, covariate and sample tables, lined up with a study's people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.io.sample_files import SampleFile
from cladescan.io.table import ROW_NAMES, Table, listing
from cladescan.prepare.ids import match_people, read_people_table, require_overlap

MISSING_CODE = -9


@dataclass(frozen=True, eq=False)
class JoinedTable:
    """A table, and the row of each person in it: -1 for one it lacks."""

    file: SampleFile
    rows: np.ndarray

    @classmethod
    def read(cls, path: Path, samples: Samples, prefix: str) -> "JoinedTable":
        """Join a table by ID."""
        file = read_people_table(path, samples, prefix)
        rows = match_people(samples, file.samples, path)
        require_overlap(samples, file.samples, rows, path)
        return cls(file, rows)

    def columns(self, names: Sequence[str]) -> list["Column"]:
        """These columns, but for the row numbers that R writes."""
        return [Column(self, name) for name in names if name != ROW_NAMES]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Its arrays have a value for each row of the table, until `per_person`."""

    joined: JoinedTable
    name: str

    @property
    def table(self) -> Table:
        return self.joined.file.table

    @property
    def kind(self) -> str | None:
        """Its type in an Oxford sample file: D, C, P or B."""
        return self.joined.file.types.get(self.name)

    def __str__(self) -> str:
        return f"{self.name} in {self.table.path}"

    def missing(self) -> np.ndarray:
        """NA and the like, -9, and PLINK's 0 for an unknown sex."""
        numbers = self.table.numbers(self.name, strict=False)
        missing = self.table.missing(self.name) | (numbers == MISSING_CODE)
        if self.name == "SEX" and (numbers == 2).any():
            missing |= numbers == 0
        return missing

    def is_numeric(self) -> bool:
        """Whether most values are numbers. Text among them is then a slip, not a label."""
        numbers = self.table.numbers(self.name, strict=False)[~self.missing()]
        return bool(2 * np.isnan(numbers).sum() <= len(numbers))

    def numbers(self) -> np.ndarray:
        """float64, NaN if missing."""
        return np.where(self.missing(), np.nan, self.table.numbers(self.name))

    def labels(self) -> np.ndarray:
        """Text, empty if missing."""
        return np.where(self.missing(), "", self.table.column(self.name))

    def per_person(self, values: np.ndarray) -> np.ndarray:
        """Values of the table's rows in the people's order: NaN or empty for one it lacks."""
        rows = self.joined.rows
        return np.where(rows < 0, "" if values.dtype == object else np.nan, values[rows])


def find_column(name: str, tables: Sequence[JoinedTable], option: str) -> Column:
    """The column of this name in the first table that has it."""
    for joined in tables:
        if found := joined.file.table.find(name):
            return Column(joined, found)
    held = "; ".join(
        f"{joined.file.table.path} has {listing(joined.file.table.names) or 'only IDs'}"
        for joined in tables
    )
    raise InputError(f"{option} {name}: there is no such column. {held or 'No table was given'}.")
