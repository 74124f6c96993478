"""Formats that are a stream of records, decoded a run of some megabytes at a time."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.io.cache import recent
from cladescan.io.codes import Block
from cladescan.io.fields import BadRecord
from cladescan.io.genotypes import ListedSource, inside, require_sorted
from cladescan.io.streams import END, Stream, damaged, stale
from cladescan.io.tabix import read_record_addresses

RUN_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class Run:
    """Decoded records. Each site has the run's `start` and `stop` and its own `row`."""

    sites: pl.DataFrame
    block: Block
    following: int  # The address of the next record.

    @property
    def nbytes(self) -> int:
        return self.block.nbytes + 100 * len(self.sites)


class RunSource(ListedSource):
    """A stream of records. One pass lists the sites; after it, any run is read directly."""

    first_record = 0  # Its address.
    is_text = True

    def __init__(self, path: Path) -> None:
        self.name, self.files, self.stream = str(path), [path], Stream(path)

    @abstractmethod
    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        """The sites and genotypes of whole records. Raises `BadRecord`."""

    def whole_records(self, data: bytes) -> int:
        """The length of the complete records with which `data` begins."""
        return data.rfind(b"\n") + 1

    def run(self, start: int, stop: int, size: int | None = None) -> Run:
        """The run at the address `start`, which goes no further than `stop`."""

        def read() -> Run:
            data, following = self.stream.records(
                start, stop, size or RUN_BYTES, self.whole_records
            )
            try:
                sites, block = self.decode(data)
            except BadRecord as fault:
                if not self.is_text:
                    raise damaged(self.stream.path, fault.problem) from None
                line = self.stream.line_number(start, fault.offset)
                raise InputError(f"{self.name}, line {line}: {fault.problem}") from None
            rows = np.arange(len(block.codes))
            place = {"start": np.full_like(rows, start), "stop": np.full_like(rows, stop)}
            columns = {**sites.to_dict(), **place, "row": rows}
            return Run(pl.DataFrame(columns), block, following)

        return recent.get((self.stream.token, start, stop, size), read)

    def runs(self, start: int, stop: int) -> Iterator[pl.DataFrame]:
        """The sites of each run between two addresses."""
        while True:
            run = self.run(start, stop)
            yield run.sites
            if (start := run.following) >= stop:
                return

    def list_sites(self) -> pl.DataFrame:
        return pl.concat(self.runs(self.first_record, END))

    def load(self, sites: pl.DataFrame) -> Block:
        starts, stops, rows = (sites[name].to_numpy() for name in ("start", "stop", "row"))
        edges = [0, *np.flatnonzero(np.diff(starts)) + 1, len(sites)]
        return Block.stack(
            [
                self.run(int(starts[first]), int(stops[first])).block.take(rows[first:stop])
                for first, stop in zip(edges, edges[1:], strict=False)
            ]
        )


class IndexedSource(RunSource):
    """A stream that may have a tabix or CSI index, which spares the first pass."""

    @cached_property
    def _cuts(self) -> dict[str, list[int]]:
        """For each chromosome, addresses of records some way apart, and then of its end."""
        found = [
            Path(self.name + end) for end in (".tbi", ".csi") if Path(self.name + end).exists()
        ]
        if not found or not self.stream.bgzf:
            return {}
        index = max(found, key=lambda path: path.stat().st_mtime)
        stretches = sorted(read_record_addresses(index))
        if not self._fits(stretches):
            raise stale(index, f"bcftools index -f {self.name}")
        return {self._site_at(cuts[0], cuts[-1])["chrom"][0]: cuts for cuts in stretches}

    def _fits(self, stretches: list[list[int]]) -> bool:
        """Whether the index's chromosomes cover the records exactly."""
        ends = [self.first_record, *(cuts[-1] for cuts in stretches)]
        starts = [*(cuts[0] for cuts in stretches), END]
        if ends[-1] >> 16 > self.stream.path.stat().st_size:
            return False
        try:
            return not any(
                self.stream.records(min(gap), max(gap), 1, len)[0].strip()
                for gap in zip(ends, starts, strict=True)
            ) and all(self.stream.records(cuts[0], cuts[-1], 1, len)[0] for cuts in stretches)
        except InputError:
            return False

    def _site_at(self, start: int, stop: int) -> pl.DataFrame:
        return self.run(start, stop, 1).sites[:1]

    def chromosomes(self) -> list[str]:
        return list(self._cuts) or super().chromosomes()

    def span(self, chrom: str) -> Region:
        if not self._cuts:
            return super().span(chrom)
        chrom = self.spelling(chrom)
        cuts = self._cuts[chrom]
        *_, last = (sites["pos"][-1] for sites in self.runs(cuts[-2], cuts[-1]) if len(sites))
        return Region(chrom, max(1, self._site_at(cuts[0], cuts[-1])["pos"][0]), max(1, last))

    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        if not self._cuts:
            yield from super().batches(region)
            return
        cuts = self._cuts[self.spelling(region.chrom)]
        later = bisect_left(
            cuts, region.start, 1, len(cuts) - 1, key=lambda c: self._site_at(c, cuts[-1])["pos"][0]
        )
        for start, stop in zip(cuts[later - 1 :], cuts[later:], strict=False):
            for sites in self.runs(start, stop):
                require_sorted(self.name, region.chrom, sites["pos"].to_numpy())
                yield inside(sites, region)
                if len(sites) and sites["pos"][-1] > region.end:
                    return
