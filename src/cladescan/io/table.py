"""Users' text tables, however they were saved. Every cell stays text until asked for."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.streams import read_bytes

MISSING_WORDS = ["", ".", "na", "nan", "n/a", "#n/a", "#na", "null", "<na>"]
_SEPARATORS = (";", "\t", ",", " ")  # A space stands for any run of blanks.
ROW_NAMES = "row.names"  # Our name for a first column that has no heading.
_TITLE_LINES = 20
_SLICE_LINES = 50_000


@dataclass(frozen=True, eq=False)
class Rows:
    """The cells of each line that is neither blank nor a comment."""

    path: Path
    cells: pl.Series  # A list of strings for each line.
    lines: np.ndarray  # Line numbers, from 1.
    separator: str


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text. Names are found whatever their letter case."""

    path: Path
    frame: pl.DataFrame  # String columns without nulls.
    lines: np.ndarray  # The line that each row came from.
    separator: str = " "

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of these columns that it has."""
        spellings = {name.casefold(): name for name in reversed(self.names)}
        found = (name if name in self.names else spellings.get(name.casefold()) for name in names)
        return next(filter(None, found), None)

    def series(self, name: str) -> pl.Series:
        """One column."""
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.path} has no column {name!r}; it has {listing(self.names)}.")
        return self.frame[found]

    def column(self, name: str) -> np.ndarray:
        """One column, with dtype object."""
        return self.series(name).to_numpy()

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The rows with these indexes."""
        return replace(self, frame=self.frame[rows], lines=self.lines[rows])

    def error(self, row: int, problem: str) -> InputError:
        """An error that names the file and the line of a row."""
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    def missing(self, name: str) -> np.ndarray:
        """Which cells are empty, NA or the like."""
        return self.series(name).str.to_lowercase().is_in(MISSING_WORDS).to_numpy()

    def numbers(self, name: str, strict: bool = True) -> np.ndarray:
        """A column as float64, NaN where missing. Other text is an error, or NaN if not strict."""
        text = self.series(name)
        values = text.cast(pl.Float64, strict=False)
        if values.has_nulls():
            text = self._with_decimal_points(text.str.replace("\u2212", "-", literal=True))
            values = text.cast(pl.Float64, strict=False)
        numbers = values.to_numpy(writable=True)
        unread = ~np.isfinite(numbers)
        if strict and unread.any() and (wrong := unread & ~self.missing(name)).any():
            row = int(wrong.argmax())
            raise self.error(row, f"{text.name} is {text[row]!r}; expected a number or NA.")
        numbers[unread] = np.nan
        return numbers

    def _with_decimal_points(self, text: pl.Series) -> pl.Series:
        commas = text.str.contains(r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
        if not commas.any():
            return text
        thousands = text.filter(commas).str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$").all()
        if (thousands and self.separator != ";") or text.str.contains(r"\d\.\d").any():
            row = commas.arg_max() or 0
            raise self.error(
                row,
                f"the comma in {text.name} {text[row]!r} may mark decimals or thousands. "
                "Save numbers with a decimal point and no thousands separator.",
            )
        return text.str.replace(",", ".", literal=True)


def listing(names: Sequence[object], most: int = 12) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def read_text(path: Path) -> str:
    """A text file's content, decompressed and without a byte-order mark."""
    data = read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive. Save it as CSV or as plain text.")
    return data.decode(json.detect_encoding(data), errors="backslashreplace")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def _separator(lines: list[str]) -> str:
    """The separator that cuts most lines into the same number of cells, and that into most."""

    def merit(separator: str) -> tuple[int, int]:
        widths = Counter(len(_split(line, separator)) for line in lines)
        count, width = max((count, width) for width, count in widths.items())
        return (count, width) if width > 1 else (0, 0)

    best = max(_SEPARATORS, key=merit)
    return best if merit(best)[0] else " "


def _cut(lines: pl.Series, separator: str) -> pl.Series:
    """A slice at a time, since polars reserves 16 bytes for each byte that it splits."""
    slices = (lines.slice(first, _SLICE_LINES) for first in range(0, len(lines), _SLICE_LINES))
    # Gathering copies the cells, and so gives the reserve back.
    return pl.concat(part.str.split(separator).gather(np.arange(len(part))) for part in slices)


def read_rows(path: Path, separator: str | None = None) -> Rows:
    """Cut a file into cells at tabs, blanks, commas or semicolons, whichever it uses."""
    text = read_text(path)
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    if "\xa0" in text:
        text = text.replace("\xa0", " ")
    lines = pl.Series(text.split("\n"))
    used = ~lines.str.contains(r'^(?:[\s,;"\x1a]*$|##|#\s)')
    lines = lines.filter(used)
    if lines.is_empty():
        raise InputError(f"{path} is empty.")
    separator = separator or _separator(lines.gather_every(len(lines) // 100 + 1).to_list())
    if '"' in text:
        cells = pl.Series([_split(line, separator) for line in lines], dtype=pl.List(pl.String))
    elif separator == " ":
        if "\t" in text or "  " in text:
            lines = lines.str.replace_all("[ \t]+", " ")
        cells = _cut(lines.str.strip_chars(), " ")
    else:
        cells = _cut(lines, separator)
    if separator != " " and " " in text or '"' in text:
        cells = cells.list.eval(pl.element().str.strip_chars())
    return Rows(Path(path), cells, np.flatnonzero(used.to_numpy()) + 1, separator)


def read_table(path: Path, header: bool = True, key: str | None = None) -> Table:
    """Read a table. Without a header, the columns are named 1, 2, and so on.

    `key` is a pattern that the name of some column is likely to match: it tells the header from
    a title above it.
    """
    return as_table(read_rows(path), header, key)


def find_header(rows: Rows, key: str) -> int | None:
    """The first of the top rows that has a cell matching `key` and is as wide as the table."""
    widths = rows.cells.list.len()
    least = min(widths[-1], int(np.median(widths.to_numpy()))) - 1
    for row, cells in enumerate(rows.cells[:_TITLE_LINES].to_list()):
        named = any(re.fullmatch(key, cell.lstrip("#"), re.IGNORECASE) for cell in cells)
        if named and len(cells) >= least and not _is_title(cells, rows, row):
            return row
    return None


def _is_title(cells: list[str], rows: Rows, row: int) -> bool:
    """Whether a row is wider than the next, or one cell that a spreadsheet has padded."""
    following = rows.cells[row + 1].to_list() if row + 1 < len(rows.cells) else cells
    filled = sum(map(bool, cells))
    return filled > len(following) or filled == 1 < sum(map(bool, following))


def first_full_row(rows: Rows) -> int:
    """The first row that is as wide as most are: what lies above it is a title."""
    usual = np.bincount(rows.cells.list.len().to_numpy()[::-1][:1000]).argmax()
    for row, cells in enumerate(rows.cells[:_TITLE_LINES].to_list()):
        if len(cells) >= usual and not _is_title(cells, rows, row):
            return row
    return 0


def as_table(rows: Rows, header: bool = True, key: str | None = None) -> Table:
    """Arrange rows in columns; see `read_table`."""
    top = find_header(rows, key) if header and key else None
    top = first_full_row(rows) if top is None else top
    first = rows.cells[top].to_list()
    cells, lines = rows.cells[top + header :], rows.lines[top + header :]
    if cells.is_empty():
        raise InputError(f"{rows.path} has a header but no rows.")
    widths = cells.list.len().to_numpy()
    while len(first) > widths.min() and not first[-1]:
        first.pop()
    if header and (widths == len(first) + 1).all() and cells.list.last().ne("").all():
        first.insert(0, "")  # R writes no heading over its row names.
    names = [first[0].lstrip("#"), *first[1:]] if header else [*map(str, range(1, len(first) + 1))]
    for row in np.flatnonzero(widths != len(names)).tolist():
        if widths[row] < len(names) or any(cells[row][len(names) :]):
            raise InputError(
                f"{rows.path}, line {lines[row]}: {widths[row]} values, where line "
                f"{rows.lines[top]} has {len(names)}. Write NA for a missing value."
            )
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(
            f"{rows.path}, line {rows.lines[top]}: two columns are named {repeated[0]}."
        )
    columns = {name: cells.list.get(index) for index, name in enumerate(names) if name}
    if header and not names[0]:
        columns = {ROW_NAMES: cells.list.get(0), **columns}
    return Table(rows.path, pl.DataFrame(columns), lines, rows.separator)
