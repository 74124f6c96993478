"""One stretch of the genome, with the study harmonised to the panel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import FLANK_BASES, GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region
from cladescan.core.stacking import rows_in
from cladescan.io.table import listing
from cladescan.options.study import StudyOptions
from cladescan.prepare.alleles import Status
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.harmonise import Harmonised, harmonise
from cladescan.prepare.orientation import REACH
from cladescan.prepare.overlap import build_mismatch, shared_span
from cladescan.prepare.reference import Reference
from cladescan.prepare.sites import site_table
from cladescan.prepare.thinning import BIN_BASES


@dataclass(frozen=True, eq=False)
class Window:
    """A core that is tested, and flanks that help to place people."""

    core: Region
    map: GeneticMap
    panel: Panel  # Over the core and its flanks.
    typed: Study  # The sites that people are placed on, over the core and its flanks.
    typed_rows: np.ndarray  # Their rows in `panel`.
    tested_rows: np.ndarray  # The rows in `panel` of the tested variants that it has.
    cohort: Cohort
    harmonised: Harmonised

    @property
    def sites(self) -> pl.DataFrame:
        """What became of every study site in the core."""
        rows = rows_in(self.harmonised.variants, self.core)
        return site_table(self.harmonised.variants.take(rows), self.harmonised.status[rows])

    def tested(self) -> Iterator[Study]:
        """Every study variant in the core that was kept, harmonised, a chunk at a time."""
        sites, cohort = self.harmonised, self.cohort
        wanted = self.core.holds(sites.variants.pos) & (sites.status <= Status.ABSENT)
        chunks, first = iter(sites.chunks or ()), 0
        if sites.chunks is None:
            chunks = cohort.source.chunks(self.core, cohort.people, phase=False)
            first = rows_in(sites.variants, self.core).start
        for chunk in chunks:
            if len(rows := np.flatnonzero(wanted[first : first + len(chunk.variants)])):
                yield sites.apply(chunk.take(rows), first + rows)
            first += len(chunk.variants)


def prepare_window(
    cohort: Cohort, reference: Reference, core: Region, options: StudyOptions
) -> Window:
    """Read and harmonise a core with its flanks."""
    core = Region(cohort.source.spelling(core.chrom), core.start, core.end)
    genetic_map = reference.genetic_map(core.chrom)
    flanked = genetic_map.flanked(core)
    read = flanked.widened(REACH + BIN_BASES)  # All that a decision in the flanks rests on.
    panel = reference.read(read)
    sites = harmonise(cohort, reference, panel, read, options)
    kept = flanked.holds(panel.variants.pos)
    if reference.is_study:  # A site that failed must not come back through the panel.
        kept &= np.isin(np.arange(len(kept)), sites.panel_rows)
    new_rows = np.cumsum(kept) - 1
    placed = rows_in(sites.placed_study.variants, flanked)
    tested = sites.panel_rows[rows_in(sites.variants, core)]
    return Window(
        core,
        genetic_map,
        panel.take(kept if reference.is_study else rows_in(panel.variants, flanked)),
        sites.placed_study.take(placed),
        new_rows[sites.panel_rows[sites.placed[placed]]],
        new_rows[tested[tested >= 0]],
        cohort,
        sites,
    )


def _never_meet(cohort: Cohort, reference: Reference, region: Region) -> InputError:
    lists = " that --extract and --exclude leave" if cohort.extract or cohort.exclude else ""
    message = (
        f"The study and the panel share no site{lists} in {region}. The study covers "
        f"{cohort.source.span(region.chrom)} and the panel {reference.span(region.chrom)}. Check "
        "the region, and that the genome builds agree."
    )
    return build_mismatch(message, cohort, reference.source, [])


def shared_regions(cohort: Cohort, reference: Reference, region: str | None) -> list[Region]:
    """The region asked for, or each autosome from the first shared site to the last."""
    if region is None:
        wanted = list(map(Region, reference.shared))
    else:
        asked = Region.parse(region)
        wanted = [Region(cohort.source.spelling(asked.chrom), asked.start, asked.end)]
        if not cohort.is_autosome(asked.chrom):
            raise InputError(
                f"Chromosome {asked.chrom} is not an autosome, and only those are analysed. For a "
                "species with more of them, set --autosome-num."
            )
    spans = [shared_span(cohort, reference.source, part.widened(FLANK_BASES)) for part in wanted]
    found, asked = list(filter(None, spans)), wanted[0]
    if not found or found[0].start > asked.end or found[0].end < asked.start:
        raise _never_meet(cohort, reference, asked)
    tiles = (tile for span in found for tile in span.tiles(FLANK_BASES))
    if (typed := reference.typed) and not any(
        typed.holds(cohort.source.variants(tile)).any() for tile in tiles
    ):
        raise InputError(
            f"{typed.path} names none of the study's sites in {listing(found, 3)}, so nobody could "
            "be placed. List the study's own IDs, or CHROM:POS."
        )
    if asked == Region(asked.chrom):
        return found
    near = found[0].widened(FLANK_BASES)
    return [Region(asked.chrom, max(asked.start, near.start), min(asked.end, near.end))]
