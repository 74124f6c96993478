"""Genotypes for `snps`, a chunk at a time: packed where counts will do, otherwise decoded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from cladescan.core.genotypes import Study
from cladescan.core.region import Region
from cladescan.io.bed import BedSource
from cladescan.io.genotypes import (
    CHUNK_GENOTYPES,
    GenotypeSource,
    ListedSource,
    variant_table,
    variants_in,
)
from cladescan.io.runs import RunSource
from cladescan.io.split import SplitSource
from cladescan.prepare.cohort import Cohort

_PACKED_ROWS = 1 << 15
_CHUNKS_A_PIECE = 2


@dataclass(frozen=True, eq=False)
class Bed:
    """The .bed file that holds a chromosome, and each of the cohort's people's place in it."""

    source: BedSource
    columns: np.ndarray

    def members(self, groups: np.ndarray) -> np.ndarray:
        """Bool (groups, people in the file), from bool (groups, people in the cohort)."""
        in_file = np.zeros((len(groups), len(self.source.samples)), bool)
        in_file[:, self.columns] = groups
        return in_file


@dataclass(frozen=True, eq=False)
class Chunk:
    """Variants of one chromosome. In a `Bed`, their rows are the sites' `record`."""

    chrom: str
    sites: pl.DataFrame
    genotypes: Study | Bed


def _file_of(cohort: Cohort, chrom: str) -> tuple[GenotypeSource, np.ndarray | None]:
    whole = cohort.source
    return whole.part(chrom) if isinstance(whole, SplitSource) else (whole, None)


def find_bed(cohort: Cohort, chrom: str) -> Bed | None:
    """The chromosome's .bed file, if that is the study's format."""
    source, order = _file_of(cohort, chrom)
    if not isinstance(source, BedSource):
        return None
    return Bed(source, cohort.people if order is None else order[cohort.people])


def read_studies(cohort: Cohort, region: Region, people: np.ndarray) -> Iterator[Study]:
    """These people's genotypes at the variants that `--extract` and `--exclude` leave in."""
    for study in cohort.source.chunks(region, people, phase=False):
        if (kept := cohort.selects(study.variants)).any():
            yield study if kept.all() else study.take(kept)


def packed_sites(cohort: Cohort, region: Region) -> Iterator[pl.DataFrame]:
    """The same variants of a .bed file, with no genotype decoded."""
    for batch in cohort.source.batches(region):
        for sites in batch.iter_slices(_PACKED_ROWS):
            if cohort.extract or cohort.exclude:
                sites = sites.filter(cohort.selects(variants_in(region.chrom, sites)))
            if len(sites):
                yield sites


def _decoded(cohort: Cohort, region: Region) -> Iterator[Chunk]:
    for study in read_studies(cohort, region, cohort.people):
        yield Chunk(region.chrom, variant_table(study.variants), study)


def _pieces(source: GenotypeSource, region: Region) -> Iterator[Region]:
    """The region, cut so that each piece holds a few chunks."""
    size = max(1, _CHUNKS_A_PIECE * CHUNK_GENOTYPES // len(source.samples))
    pos = np.concatenate([batch["pos"].to_numpy() for batch in source.batches(region)])
    for start, stop in pairwise([*np.unique(pos[::size]).tolist(), region.end + 1]):
        yield Region(region.chrom, start, stop - 1)


def share_out(cohort: Cohort, regions: Sequence[Region], decode: bool) -> Iterator[Iterable[Chunk]]:
    """The regions in order, as tasks for threads. A .bed file stays packed unless `decode` is set.

    Where a format allows a jump to any variant, a task does its own reading.
    """
    for region in regions:
        source = _file_of(cohort, region.chrom)[0]
        if not decode and (bed := find_bed(cohort, region.chrom)):
            yield from ([Chunk(region.chrom, sites, bed)] for sites in packed_sites(cohort, region))
        elif isinstance(source, ListedSource) and not isinstance(source, RunSource):
            yield from (_decoded(cohort, piece) for piece in _pieces(cohort.source, region))
        else:
            yield from ([chunk] for chunk in _decoded(cohort, region))
