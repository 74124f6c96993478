"""Cutting machine-written text into lines, fields and numbers."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.kernel import kernel
from cladescan.core.region import LAST_POSITION
from cladescan.io.streams import BOM, read_bytes

TAB, NEWLINE, RETURN, SPACE = b"\t\n\r "
PLUS, COMMA, MINUS, DOT, SLASH, ZERO, NINE, COLON, BAR = b"+,-./09:|"
_LOWER_CASE, _A, _E, _N = b" aen"
_POWERS = 10.0 ** np.arange(-60, 39)


class BadRecord(Exception):
    """A fault in the record that starts `offset` bytes into the data being decoded."""

    def __init__(self, offset: int, problem: str) -> None:
        self.offset, self.problem = int(offset), problem


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines that are not blank. Each is followed by at least one more byte."""

    text: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, data: bytes) -> "Lines":
        text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
        ends = np.flatnonzero(text == NEWLINE)
        starts = np.concatenate([[len(BOM) * data.startswith(BOM)], ends + 1])[:-1]
        ends -= text[ends - 1] == RETURN
        used = ends > starts
        for line in np.flatnonzero(used & (text[starts] <= SPACE)):
            used[line] = not data[starts[line] : ends[line]].isspace()
        return cls(text, starts[used], ends[used])

    def __len__(self) -> int:
        return len(self.starts)

    def after(self, count: int) -> "Lines":
        """Without the first `count`."""
        return Lines(self.text, self.starts[count:], self.ends[count:])

    def fields(self, line: int) -> list[bytes]:
        """One line, cut at blanks."""
        return bytes(self.text[self.starts[line] : self.ends[line]]).split()

    def width(self, line: int = 0) -> int:
        """How many fields a line has."""
        return len(self.fields(line)) if len(self) else 0

    def fault(self, line: int, problem: str) -> BadRecord:
        return BadRecord(self.starts[line], problem)

    def leading(
        self, names: Sequence[str], spaces: bool = True, signed: bool = False
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """Each line's first fields, as text but for `pos`, and the offset of what follows.

        Fields end at runs of tabs and spaces, or if `spaces` is false at each tab. `signed`
        allows negative positions, by which PLINK marks the sites to leave out.
        """
        table, rest = np.empty(len(self.text) + 1, np.uint8), np.empty(len(self), np.int64)
        size = _copy_fields(self.text, self.starts, self.ends, len(names), spaces, table, rest)
        if size < 0:
            raise self.fault(-size - 1, f"expected at least {len(names)} columns.")
        frame = tabbed_frame(table[:size], names)
        if "pos" in names:
            pos = frame["pos"].cast(pl.Int64, strict=False)
            if pos.has_nulls():  # R writes 100000 as 1e+05.
                exact = frame["pos"].cast(pl.Float64, strict=False)
                pos = exact.set(exact != exact.floor(), None).cast(pl.Int64, strict=False)
            if (
                wrong := ((pos > LAST_POSITION) | ((pos < 0) & (not signed))).fill_null(True)
            ).any():
                line = wrong.arg_max() or 0
                raise self.fault(line, f"{frame['pos'][line]!r} is not a position.")
            frame = frame.with_columns(pos)
        return frame, rest


@contextmanager
def file_lines(path: Path) -> Iterator[Lines]:
    """The lines of a whole file. A `BadRecord` among them becomes an error that names its line."""
    data = read_bytes(path)
    try:
        yield Lines.of(data)
    except BadRecord as fault:
        line = data.count(b"\n", 0, fault.offset) + 1
        raise InputError(f"{path}, line {line}: {fault.problem}") from None


def tabbed_frame(text: np.ndarray, names: Sequence[str]) -> pl.DataFrame:
    """String columns from lines that each hold one tab-separated field for every name."""
    schema = dict.fromkeys(names, pl.String)
    if not len(text):
        return pl.DataFrame(schema=schema)
    # The header line keeps the parser from taking the first bytes for a compressed file's.
    content = io.BytesIO("\t".join(names).encode() + b"\n" + text.tobytes())
    return pl.read_csv(
        content, separator="\t", quote_char=None, schema=schema, encoding="utf8-lossy"
    ).fill_null(".")


@kernel(inline=True)
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@kernel
def _copy_fields(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    count: int,
    spaces: bool,
    table: np.ndarray,
    rest: np.ndarray,
) -> int:
    """Returns the bytes written, or minus one more than the index of a line that is short."""
    size = 0
    for line in range(len(starts)):
        at, end = starts[line], ends[line]
        for _ in range(count):
            while spaces and at < end and is_blank(text[at]):
                at += 1
            if at >= end:
                return -line - 1
            while at < end and text[at] != TAB and not (spaces and text[at] == SPACE):
                table[size] = text[at]
                size, at = size + 1, at + 1
            table[size] = TAB
            size, at = size + 1, at + 1
        table[size - 1] = NEWLINE
        rest[line] = at
    return size


@kernel(inline=True)
def read_number(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends. NaN for `.`, NA, NaN or no number.

    The caller checks that a separator follows. The text must end with a newline.
    """
    if text[at] | _LOWER_CASE == _N and text[at + 1] | _LOWER_CASE == _A:
        return np.nan, at + (3 if text[at + 2] | _LOWER_CASE == _N else 2)
    sign = -1.0 if text[at] == MINUS else 1.0
    at += text[at] == MINUS
    value, digits, power, point = 0.0, 0, 0, 0
    while ZERO <= text[at] <= NINE or (text[at] == DOT and not point):
        if text[at] == DOT:
            point = 1
        else:
            value, digits, power = 10 * value + (text[at] - ZERO), digits + 1, power - point
        at += 1
    if not digits:
        return np.nan, at
    if text[at] | _LOWER_CASE == _E:
        step = -1 if text[at + 1] == MINUS else 1
        digit = at + 1 + (text[at + 1] == MINUS or text[at + 1] == PLUS)
        exponent = 0
        while ZERO <= text[digit] <= NINE:
            exponent = min(10 * exponent + text[digit] - ZERO, 999)
            at = digit = digit + 1
        power += step * exponent
    return sign * value * _POWERS[min(max(power + 60, 0), len(_POWERS) - 1)], at
