"""One data set kept as a file for each chromosome."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import Region, contig_key
from cladescan.io.codes import Block
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.patterns import files_by_chromosome, fill
from cladescan.io.table import listing

Opener = Callable[[Path, Path | None], GenotypeSource]


class SplitSource(GenotypeSource):
    """The files that fit a pattern, each opened when first needed. The first names the people."""

    def __init__(self, pattern: Path, sample: Path | None, opener: Opener) -> None:
        self.name, self._paths = str(pattern), files_by_chromosome(pattern)
        self._sample, self._opener = sample, opener
        self._opened: dict[str, GenotypeSource] = {}
        self._orders: dict[str, np.ndarray | None] = {}
        first = self._first = self._file(next(iter(self._paths)))
        self.files = [*self._paths.values(), *first.files[1:]]
        self.samples, self.sample_file = first.samples, first.sample_file
        self.holds_phase, self.names_ref = first.holds_phase, first.names_ref

    def _file(self, chrom: str) -> GenotypeSource:
        chrom = super().spelling(chrom)
        if chrom not in self._opened:
            sample = self._sample and fill(self._sample, chrom)
            self._opened[chrom] = self._opener(self._paths[chrom], sample)
        return self._opened[chrom]

    def part(self, chrom: str) -> tuple[GenotypeSource, np.ndarray | None]:
        """A chromosome's file, and where it keeps each person if its order is another."""
        part = self._file(chrom)
        if part.name not in self._orders:
            self._orders[part.name] = self._order(part)
        return part, self._orders[part.name]

    def files_of(self, chrom: str) -> list[Path]:
        return self._first.files + self.part(chrom)[0].files

    def _order(self, part: GenotypeSource) -> np.ndarray | None:
        wanted, found = self.samples.full_ids, part.samples.full_ids
        if wanted == found:
            return None
        places = {key: place for place, key in enumerate(found)}
        if sorted(wanted) != sorted(places):
            odd = sorted(set(wanted) ^ set(found)) or ["repeated IDs"]
            raise InputError(
                f"{part.name} and {self._first.name} hold different people: {listing(odd, 5)}. "
                "Keep the same people in every chromosome's file."
            )
        return np.array([places[key] for key in wanted])

    def chromosomes(self) -> list[str]:
        """As the names of the files spell them; `spelling` gives each file's own."""
        return list(self._paths)

    def spelling(self, chrom: str) -> str:
        return self._file(chrom).spelling(super().spelling(chrom))

    def span(self, chrom: str) -> Region:
        return self._file(chrom).span(self.spelling(chrom))

    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        for sites in self._file(region.chrom).batches(region):
            yield sites.with_columns(part=pl.lit(contig_key(region.chrom)))

    def load(self, sites: pl.DataFrame) -> Block:
        part, order = self.part(sites["part"][0])
        block = part.load(sites)
        return block if order is None else block.take(order, 1)
