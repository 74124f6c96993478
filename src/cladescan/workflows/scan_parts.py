"""A scan's finished windows: in memory, or saved so that a later run can go on from them."""

import io
import json
import logging
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import fields
from pathlib import Path

import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import Region, contig_key
from cladescan.io.fingerprint import Stamps, value_digest
from cladescan.io.locks import locked
from cladescan.io.output import atomic_path, flush_to_disk, write_json
from cladescan.io.table import listing
from cladescan.workflows.scan_fingerprint import Fingerprint, differences
from cladescan.workflows.scan_window import WindowTables

log = logging.getLogger(__name__)

PARTS_FORMAT = 1
TABLES = [field.name for field in fields(WindowTables)]
_PREFIX, _RECORD = "unfinished-", "parts.json"


class Parts(ABC):
    """The tables of each window. Many threads may save at once."""

    def __init__(self, tiles: Sequence[Region]) -> None:
        self.tiles = tiles

    @abstractmethod
    def has(self, tile: Region) -> bool:
        """Whether a window is finished."""

    @abstractmethod
    def save(self, tile: Region, tables: WindowTables) -> None:
        """Keep a window's tables, all or none."""

    @abstractmethod
    def read(self, table: str, tiles: Sequence[Region]) -> pl.LazyFrame:
        """One table of one or more windows, in their order."""

    def claiming(self, tile: Region) -> AbstractContextManager[None]:
        """Keep other runs from doing this window meanwhile."""
        return nullcontext()

    def whole(self, table: str) -> pl.LazyFrame:
        """One table of all windows."""
        return self.read(table, self.tiles)

    def within(self, table: str, region: Region) -> pl.LazyFrame:
        """A table's rows in a region that was scanned, read from its own windows only."""
        near = [
            tile
            for tile in self.tiles
            if tile.start <= region.end
            and tile.end >= region.start
            and contig_key(tile.chrom) == contig_key(region.chrom)
        ]
        return self.read(table, near).filter(pl.col("pos").is_between(region.start, region.end))


class HeldParts(Parts):
    """Those of a scan that writes no files."""

    def __init__(self, tiles: Sequence[Region]) -> None:
        super().__init__(tiles)
        self._tables: dict[Region, WindowTables] = {}

    def has(self, tile: Region) -> bool:
        return tile in self._tables

    def save(self, tile: Region, tables: WindowTables) -> None:
        self._tables[tile] = tables

    def read(self, table: str, tiles: Sequence[Region]) -> pl.LazyFrame:
        frames: list[pl.DataFrame] = [getattr(self._tables[tile], table) for tile in tiles]
        return pl.concat(frames).lazy()


class SavedParts(Parts):
    """A folder named for the fingerprint, which holds a folder of Parquet files for each window."""

    def __init__(
        self, tiles: Sequence[Region], out: Path, fingerprint: Fingerprint, inputs: Stamps
    ) -> None:
        super().__init__(tiles)
        self._fingerprint, self._inputs = fingerprint, inputs
        key = value_digest([PARTS_FORMAT, sorted(fingerprint.items()), list(map(str, tiles))])
        self.folder = out / f"{_PREFIX}{key[:16]}"
        self._folders = {tile: self.folder / f"window-{i + 1}" for i, tile in enumerate(tiles)}

    def _file(self, tile: Region, table: str) -> Path:
        return (self._folders[tile] / f"{table}.parquet").absolute()

    def has(self, tile: Region) -> bool:
        try:
            for table in TABLES:
                with self._file(tile, table).open("rb") as file:
                    pl.read_parquet_schema(file)
        except (OSError, pl.exceptions.PolarsError):
            return False
        return True

    def save(self, tile: Region, tables: WindowTables) -> None:
        if changed := self._inputs.changed():
            raise InputError(f"{changed} changed while it was being scanned. Run the scan again.")
        temporary = self.folder / f"writing-{uuid.uuid4().hex}"
        try:
            temporary.mkdir()
            for table in TABLES:
                path = temporary / self._file(tile, table).name
                content = io.BytesIO()  # So that a full disk is a plain OSError.
                getattr(tables, table).write_parquet(content, compression="lz4")
                path.write_bytes(content.getbuffer())
                flush_to_disk(path)
            if self.has(tile):
                log.warning("Warning: another run also did %s; locks do not reach it.", tile)
                return
            shutil.rmtree(self._folders[tile], ignore_errors=True)  # If it was damaged.
            temporary.rename(self._folders[tile])
        finally:
            shutil.rmtree(temporary, ignore_errors=True)

    def read(self, table: str, tiles: Sequence[Region]) -> pl.LazyFrame:
        files = [self._file(tile, table) for tile in tiles]
        return pl.scan_parquet(files, glob=False, hive_partitioning=False)

    def claiming(self, tile: Region) -> AbstractContextManager[None]:
        return locked(
            self._folders[tile].with_suffix(".lock"),
            lambda: log.info("Another run is doing %s. Waiting for it.", tile),
        )

    def note_others(self) -> None:
        """Say why windows that other runs left in the same place are not used."""
        for record in sorted(self.folder.parent.glob(f"{_PREFIX}*/{_RECORD}")):
            with suppress(OSError, ValueError, KeyError):  # Its run may be removing it.
                if record.parent != self.folder:
                    theirs = json.loads(record.read_text(encoding="utf-8"))["fingerprint"]
                    log.info(
                        "%s is from a scan that differs in %s, so it is not used. Delete it unless "
                        "you will finish that scan.",
                        record.parent,
                        listing(differences(theirs, self._fingerprint) or ["its format"], 4),
                    )

    @contextmanager
    def in_use(self, as_shard: bool) -> Iterator[None]:
        """Shards work side by side. A run that gathers is alone, and then removes the parts."""

        def refuse() -> None:
            who = "gathering this scan" if as_shard else "still working on this scan, or a shard,"
            raise InputError(
                f"Another run is {who} in {self.folder.parent}. Wait until it ends, or stop it."
            )

        with locked(self.folder / "run.lock", refuse, shared=as_shard):
            with atomic_path(self.folder / _RECORD) as path:
                write_json({"format_version": PARTS_FORMAT, "fingerprint": self._fingerprint}, path)
            try:
                yield
            except OSError as error:
                raise InputError(
                    f"{error}. The windows that were finished are kept in {self.folder}, and "
                    "the same command goes on from them."
                ) from error
            except InputError:
                if not as_shard and not any(map(self.has, self.tiles)):
                    shutil.rmtree(self.folder, ignore_errors=True)
                raise
            if as_shard:
                return
            for window in self._folders.values():  # While the lock still keeps others out.
                shutil.rmtree(window, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)
