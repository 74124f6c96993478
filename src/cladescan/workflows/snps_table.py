"""The table of all SNPs as it grows: in its files, and in memory while it is small."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from cladescan.core.region import contig_key
from cladescan.io.gwas_ssf import append_gwas_ssf, file_names
from cladescan.io.output import as_text_cells, flush_to_disk, scan_table
from cladescan.results.snps import COUNTS, has_flag

TABLE_FILE = "snps.tsv"
_TEXT = ["trait", "chrom", "id", "ref", "alt"]
_ODD_START = r"^[^A-Za-z0-9.]"
MOST_ROWS_HELD = 1_000_000
_BATCH_ROWS = 8192  # Chunks of many people have few rows, too few to write one by one.


class SnpTable:
    """Takes rows in order. Without a folder it holds them all."""

    def __init__(self, traits: Sequence[str], folder: Path | None) -> None:
        self._traits, self._folder = traits, folder
        self._held: list[pl.DataFrame] = []
        self._schema = pl.Schema()
        self._waiting: list[pl.DataFrame] = []
        self.rows = self._flushed = 0

    def add(self, rows: pl.DataFrame) -> None:
        """Append rows of one chromosome."""
        if self._waiting and self._waiting[0]["chrom"][0] != rows["chrom"][0]:
            self._flush()
        self._waiting.append(rows)
        self.rows += len(rows)
        if self.rows - self._flushed >= _BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        rows = pl.concat(self._waiting, how="vertical_relaxed", rechunk=len(self._waiting) > 1)
        self._waiting, self._flushed = [], self.rows
        if self._schema.get(COUNTS[0], pl.Int32) == pl.Int32:  # Expected counts outrank whole ones.
            self._schema = rows.schema
        self._held.append(rows)
        if self._folder is None:
            return
        if self.rows > MOST_ROWS_HELD:
            self._held.clear()
        chrom, traits = contig_key(rows["chrom"][0]), rows["trait"]
        names = pl.Series([*self._traits, rows["chrom"][0]])
        odd = rows.select(pl.col("id", "ref", "alt").str.contains(_ODD_START).any()).row(0)
        if any(odd) or names.str.contains(_ODD_START).any():
            rows = as_text_cells(rows)  # Seldom needed, and as slow as the writing.
        with (self._folder / TABLE_FILE).open("ab") as file:
            rows.write_csv(file, separator="\t", null_value="NA", include_header=not file.tell())
        sound = pl.col("beta").is_not_null() & ~has_flag("suspect_genotyping")
        for trait, name in zip(self._traits, file_names(self._traits), strict=True):
            with (self._folder / name).open("ab") as file:
                append_gwas_ssf(file, chrom, rows, sound & (traits == trait))

    def _paths(self) -> list[Path]:
        names = TABLE_FILE, *file_names(self._traits)
        return [self._folder / name for name in names] if self._folder else []

    @contextmanager
    def reaching_the_disk(self) -> Iterator[None]:
        """Wait for the disk during other work, and not when the result is published."""
        self._flush()
        with ThreadPoolExecutor(1) as pool:
            flushed = pool.map(flush_to_disk, self._paths())
            yield
            list(flushed)  # A write that failed is reported only to the first who asks.

    def scan(self, folder: Path | None = None) -> pl.LazyFrame:
        """All rows so far. `folder` says where the files have been moved to."""
        self._flush()
        folder = folder or self._folder
        if self._held or folder is None:
            return pl.concat(self._held, how="vertical_relaxed", rechunk=False).lazy()
        return scan_table((folder / TABLE_FILE).resolve(), self._schema, _TEXT)

    def replace(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Pass every row through `change`, and write the files anew."""
        self._flush()
        if self._folder is None:
            self._held = list(map(change, self._held))
            return
        with TemporaryDirectory(dir=self._folder) as aside:
            for path in self._paths():
                path.rename(Path(aside) / path.name)
            earlier = self.scan(Path(aside))
            self._held, self.rows, self._flushed = [], 0, 0
            for batch in earlier.collect_batches():
                for rows in batch.partition_by("chrom"):
                    self.add(change(rows))
        self._flush()
