"""Genotypes for `snps`, a chunk at a time: packed where counts will do, otherwise decoded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.core.genotypes import Study, Variants
from cladescan.core.region import Region
from cladescan.io.bed import BedSource
from cladescan.io.genotypes import SITE_COLUMNS
from cladescan.io.split import SplitSource
from cladescan.prepare.cohort import Cohort

_PACKED_ROWS = 1 << 15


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


def find_bed(cohort: Cohort, chrom: str) -> Bed | None:
    """The chromosome's .bed file, if that is the study's format."""
    whole = cohort.source
    source, order = whole.part(chrom) if isinstance(whole, SplitSource) else (whole, None)
    if not isinstance(source, BedSource):
        return None
    return Bed(source, cohort.people if order is None else order[cohort.people])


def site_table(variants: Variants) -> pl.DataFrame:
    """pos, id, ref and alt."""
    names = {name: getattr(variants, name).tolist() for name in SITE_COLUMNS[1:]}
    return pl.DataFrame(
        {"pos": variants.pos, **names}, {"pos": pl.Int64, **dict.fromkeys(names, pl.String)}
    )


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
                columns = (sites[name].to_numpy() for name in SITE_COLUMNS)
                sites = sites.filter(cohort.selects(Variants(region.chrom, *columns)))
            if len(sites):
                yield sites


def read_chunks(cohort: Cohort, regions: Sequence[Region], decode: bool) -> Iterator[Chunk]:
    """The regions in order. A .bed file stays packed unless `decode` is set."""
    for region in regions:
        if not decode and (bed := find_bed(cohort, region.chrom)):
            yield from (Chunk(region.chrom, sites, bed) for sites in packed_sites(cohort, region))
        else:
            for study in read_studies(cohort, region, cohort.people):
                yield Chunk(region.chrom, site_table(study.variants), study)
