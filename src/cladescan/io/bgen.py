"""BGEN 1.1 to 1.3, with or without a .bgi index."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.region import LAST_POSITION, Region
from cladescan.io.bgen_genotypes import ZSTD, decode_layout_1, decode_layout_2, inflate
from cladescan.io.codes import NO_CALL, Block
from cladescan.io.genotypes import ListedSource, first_position, split_alleles
from cladescan.io.oxford import named_chromosomes
from cladescan.io.patterns import UNNAMED
from cladescan.io.sample_files import SAMPLE_ENDINGS, companion, find_companion, read_sample_file
from cladescan.io.streams import damaged, stale

_BATCH = 4096
_SCHEMA = dict.fromkeys(("chrom", "id", "ref", "alt"), pl.String) | dict.fromkeys(
    ("pos", "start", "stop"), pl.Int64
)


class _Cursor:
    """Little-endian reads that raise ValueError instead of passing the end of the file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size, self.at = file, file.seek(0, 2), 0

    def take(self, count: int) -> bytes:
        if not 0 <= self.at <= self.at + count <= self.size:
            raise ValueError("it ends inside a record")
        self._file.seek(self.at)
        self.at += count
        return self._file.read(count)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def text(self, size: int) -> str:
        return self.take(self.number(size)).decode(errors="backslashreplace")


class BgenSource(ListedSource):
    """A BGEN file. Each variant's first allele is taken for REF."""

    names_ref = False
    any_order = True

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        self.name, self.files = str(path), [path]
        with self._cursor() as cursor:
            self._first, length, self._count, people = (cursor.number(4) for _ in range(4))
            if cursor.take(4) not in (b"bgen", bytes(4)) or length < 20:
                raise InputError(f"{path} is not a BGEN file.")
            cursor.at = length
            flags = cursor.number(4)
            self._compression, self._layout = flags & 3, flags >> 2 & 15
            if self._layout not in (1, 2) or self._compression > ZSTD:
                raise InputError(f"{path} is not BGEN 1.1, 1.2 or 1.3. Convert it with QCTOOL.")
            if not people or not self._count:
                raise InputError(f"{path} has no genotypes.")
            cursor.at += 8
            names = [cursor.text(2) for _ in range(people)] if flags >> 31 else []
        self.holds_phase = self._layout == 2
        self.samples = Samples(np.array(names, object))
        sample = sample or (find_companion if names else companion)(path, *SAMPLE_ENDINGS)
        if sample:
            listed = read_sample_file(sample)
            if len(listed.samples) != people:
                raise InputError(
                    f"{path} holds {people:,} people, but {sample} lists {len(listed.samples):,}."
                )
            renames = not listed.rows_named().keys() & set(names)
            self.use_sample_file(listed if renames else listed.arranged(names, self.name))

    @contextmanager
    def _cursor(self) -> Iterator[_Cursor]:
        with self.files[0].open("rb") as file:
            try:
                yield _Cursor(file)
            except InputError:
                raise
            except ValueError as error:
                raise damaged(self.files[0], error) from None

    def _variant(self, cursor: _Cursor) -> tuple[Any, ...]:
        """A row of `_SCHEMA`, from the variant at the cursor, which is left at the next."""
        old = self._layout == 1
        if old and cursor.number(4) != len(self.samples):
            raise ValueError("a variant has the wrong number of people")
        snp, rsid, chrom, pos = cursor.text(2), cursor.text(2), cursor.text(2), cursor.number(4)
        alleles = [cursor.text(4).replace(",", ".") for _ in range(2 if old else cursor.number(2))]
        size = 6 * len(self.samples) if old and not self._compression else cursor.number(4)
        start, cursor.at = cursor.at, cursor.at + size
        if cursor.at > cursor.size:
            raise ValueError("it ends inside a record")
        if len(alleles) < 2 or pos > LAST_POSITION:
            raise ValueError("a variant has no second allele, or an impossible position")
        name = rsid if rsid not in ("", ".") else snp or "."
        return chrom, name, alleles[0], ",".join(alleles[1:]), pos, start, cursor.at

    def list_sites(self) -> pl.DataFrame:
        with self._cursor() as cursor:
            cursor.at = self._first + 4
            counts = (min(_BATCH, self._count - done) for done in range(0, self._count, _BATCH))
            sites = pl.concat(_frame([self._variant(cursor) for _ in range(n)]) for n in counts)
            if cursor.at != cursor.size:
                raise ValueError("it has more variants than its header says")
        return sites.with_columns(chrom=named_chromosomes(self.files[0], sites["chrom"]))

    def load(self, sites: pl.DataFrame) -> Block:
        people, parts = len(self.samples), []
        with self._cursor() as cursor:
            for start, stop, allele, alts in sites["start", "stop", "allele", "alts"].iter_rows():
                cursor.at = start
                size = 6 * people if self._layout == 1 else stop - start
                size = cursor.number(4) if self._layout == 2 and self._compression else size
                data = inflate(cursor.take(stop - cursor.at), self._compression, size, people)
                block = Block.blank(np.full((1, people), NO_CALL, np.uint8))
                if self._layout == 1:
                    decode_layout_1(data, block.row(0))
                else:
                    decode_layout_2(data, allele, alts + 1, block.row(0))
                parts.append(block.compact())
        return Block.stack(parts)

    def _query(self, text: str, *values: object) -> list[tuple[Any, ...]]:
        address = Path(self.name + ".bgi").resolve().as_uri() + "?mode=ro&immutable=1"
        try:
            with closing(sqlite3.connect(address, uri=True)) as index:
                return index.execute(text, values).fetchall()
        except sqlite3.Error as error:
            raise damaged(Path(self.name + ".bgi"), error) from None

    def _stale(self) -> InputError:
        return stale(Path(self.name + ".bgi"), f"bgenix -index -clobber -g {self.name}")

    @cached_property
    def _indexed(self) -> list[str]:
        """The chromosomes of the index; none if the file must be walked instead."""
        if not Path(self.name + ".bgi").exists():
            return []
        ends = self._query(
            "SELECT chromosome, count(*), max(file_start_position + size_in_bytes) FROM Variant "
            "GROUP BY 1 ORDER BY 3"
        )
        size = self.files[0].stat().st_size
        if sum(count for _, count, _ in ends) != self._count or ends[-1][2] != size:
            raise self._stale()
        names = [str(name) for name, _, _ in ends]
        return [] if {"", UNNAMED, "---", "."} & set(names) else names

    def chromosomes(self) -> list[str]:
        return self._indexed or super().chromosomes()

    def span(self, chrom: str) -> Region:
        if not self._indexed:
            return super().span(chrom)
        chrom = self.spelling(chrom)
        edge = "SELECT {}(position) FROM Variant WHERE chromosome = ?"
        ends = (self._query(edge.format(end), chrom)[0][0] for end in ("min", "max"))
        return Region(chrom, *(max(1, end) for end in ends))

    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        if not self._indexed:
            yield from super().batches(region)
            return
        chrom = self.spelling(region.chrom)
        places = self._query(
            "SELECT position, file_start_position FROM Variant "
            "WHERE chromosome = ? AND position BETWEEN ? AND ? ORDER BY 1, 2",
            *(chrom, first_position(region), int(region.end)),
        )
        for first in range(0, len(places) or 1, _BATCH):
            rows = []
            with self._cursor() as cursor:
                for pos, cursor.at in places[first : first + _BATCH]:
                    try:
                        rows.append(self._variant(cursor))
                    except ValueError:
                        raise self._stale() from None
                    if (rows[-1][0], rows[-1][4]) != (chrom, pos):
                        raise self._stale()
            yield _frame(rows)


def _frame(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    return split_alleles(pl.DataFrame(rows, _SCHEMA, orient="row"))
