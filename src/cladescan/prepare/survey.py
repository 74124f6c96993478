"""What a whole genotype file says of its people: missingness, phase, and whether it is imputed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cladescan.core.genotypes import MISSING, Study
from cladescan.core.region import Region
from cladescan.core.threads import thread_map
from cladescan.io.bed import BedSource
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.split import SplitSource

_SPOTS, _SPOT_SITES, _SAMPLED_GENOTYPES = 20, 200, 200e6
_SPLIT_FILES = 3  # Opening a chromosome's file may mean reading its millions of sites.
_GLANCE_SPOT_SITES, _GLANCE_SITES, _BED_BYTES = 16, 4000, 2e9


@dataclass(frozen=True, eq=False)
class Survey:
    """The findings at the autosomal sites of a file, or at a fixed sample of a large file's."""

    missing: np.ndarray  # Each person's share of sites without data.
    sites: int
    sampled: bool
    phased: bool = False
    imputed: bool = False

    def clears(self, mind: float) -> bool:
        """Whether everyone is five standard errors under the limit, so no more need be read."""
        return bool(self.missing.max() < mind - 5 * np.sqrt(mind / max(self.sites, 1)))


def missing_data(study: Study) -> np.ndarray:
    """Where there is no data. An uncertain dosage is data."""
    return study.calls == MISSING if study.dosages is None else np.isnan(study.dosages)


def evenly(count: int, most: float) -> np.ndarray:
    """At most `most` indexes, spread evenly over `count`."""
    chosen = min(count, max(1, int(most)))
    return (2 * np.arange(chosen) + 1) * count // (2 * max(chosen, 1))


def _survey_bed(source: BedSource, autosomes: list[str], people: np.ndarray, mind: float) -> Survey:
    records = np.flatnonzero(source.bim["chrom"].is_in(autosomes).to_numpy())
    for most in (_GLANCE_SITES, max(_GLANCE_SITES, _BED_BYTES * 4 / len(source.samples))):
        chosen = records[evenly(len(records), most)]
        missing = source.count_missing(chosen)[people] / len(chosen)
        survey = Survey(missing, len(chosen), len(chosen) < len(records))
        if survey.clears(mind):
            break
    return survey


def _spots(source: GenotypeSource, autosomes: Sequence[str]) -> Iterator[Region]:
    most = _SPLIT_FILES if isinstance(source, SplitSource) else _SPOTS
    chosen = [autosomes[index] for index in evenly(len(autosomes), most)]
    for span in map(source.span, chosen):
        edges = np.linspace(span.start, span.end + 1, -(-_SPOTS // len(chosen)) + 1).astype(int)
        for start, stop in pairwise(edges.tolist()):
            yield Region(span.chrom, start, stop - 1)


def _survey_regions(
    source: GenotypeSource,
    regions: list[Region],
    limit: int | None,
    people: np.ndarray,
    threads: int,
) -> Survey:
    """Read the first `limit` sites of each region."""

    def tally(region: Region) -> tuple[np.ndarray, int, bool, bool]:
        missing, sites, phased, imputed = np.zeros(len(people)), 0, source.holds_phase, False
        for chunk in source.chunks(region, people, limit=limit):
            missing += missing_data(chunk).sum(axis=0, dtype=np.int32)
            sites += len(chunk.variants)
            phased &= chunk.haplotypes is not None
            imputed |= chunk.dosages is not None
        return missing, sites, phased, imputed

    missing, sites, phased, imputed = zip(*thread_map(tally, regions, threads), strict=True)
    shares = np.sum(missing, axis=0) / max(sum(sites), 1)
    return Survey(shares, sum(sites), limit is not None, all(phased), any(imputed))


def survey_file(
    source: GenotypeSource, autosomes: list[str], people: np.ndarray, mind: float, threads: int
) -> Survey:
    """Survey these people. The sites depend on the file alone, so every region sees the same.

    A glance at a few sites will do if it shows that the file is unphased and nobody near `mind`.
    """
    if isinstance(source, BedSource):
        return _survey_bed(source, autosomes, people, mind)
    if source.files:  # Genotypes in memory are quicker to read whole.
        spots = list(_spots(source, autosomes))
        glance = _survey_regions(source, spots, _GLANCE_SPOT_SITES, people, threads)
        if glance.clears(mind) and not glance.phased:
            return glance
    if not source.large:
        return _survey_regions(source, list(map(Region, autosomes)), None, people, threads)
    limit = np.clip(
        _SAMPLED_GENOTYPES / _SPOTS / len(source.samples), _GLANCE_SPOT_SITES, _SPOT_SITES
    )
    return _survey_regions(source, spots, int(limit), people, threads)
