"""Where a study and a panel overlap, and whether they are on the same genome build."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Variants
from cladescan.core.region import Region
from cladescan.io.genotypes import GenotypeSource
from cladescan.prepare.alleles import Matches, Status, counts_panel_ref, match_alleles
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.sites import site_table, unscanned_sites

_FIRST_STEP, _LONGEST_STEP = 50_000, 2_000_000
_FEW_SITES, _ENOUGH_SITES, _MOST_SITES = 10, 100, 5000  # From each end.
_LEAST_OVERLAP = 0.1  # Of the sparser file's sites. Two builds share 1 to 3% by chance.
_LEAST_AGREEMENT = 0.75  # Of shared positions. By chance it is under a half.


class BuildMismatch(InputError):
    """The study does not fit the panel. `sites` has the rows of sites.tsv."""

    def __init__(self, message: str, sites: pl.DataFrame | None = None) -> None:
        super().__init__(message)
        self.sites = sites


@dataclass(frozen=True, eq=False)
class Comparison:
    """One stretch of the study's variants beside the panel's."""

    region: Region
    variants: Variants
    matches: Matches
    panel_sites: int

    @property
    def shared(self) -> np.ndarray:
        """The positions of the variants that both have."""
        return self.variants.pos[self.matches.rows >= 0]


def common_span(study: GenotypeSource, panel: GenotypeSource, region: Region) -> Region | None:
    """The part of a region that lies within both files' sites, spelled as in the study."""
    spans = study.span(region.chrom), panel.span(region.chrom), region
    start, end = max(span.start for span in spans), min(span.end for span in spans)
    return Region(spans[0].chrom, start, end) if start <= end else None


def _inwards(span: Region, from_start: bool) -> Iterator[Region]:
    done, step, length = 0, _FIRST_STEP, span.length
    while done < length:
        stop = min(done + step, length)
        if from_start:
            yield Region(span.chrom, span.start + done, span.start + stop - 1)
        else:
            yield Region(span.chrom, span.end - stop + 1, span.end - done)
        done, step = stop, min(2 * step, _LONGEST_STEP)


def compare_end(
    cohort: Cohort, panel: GenotypeSource, span: Region, from_start: bool
) -> list[Comparison]:
    """Compare from one end inwards, until a shared site and enough others have been seen."""
    seen: list[Comparison] = []
    for tile in _inwards(span, from_start):
        ours = cohort.source.variants(tile)
        if not len(ours := ours.take(cohort.selects(ours))):
            continue
        theirs = panel.variants(tile)
        seen.append(
            Comparison(
                tile, ours, match_alleles(ours, theirs, cohort.source.names_ref), len(theirs)
            )
        )
        needed = _ENOUGH_SITES if any(len(part.shared) for part in seen) else _MOST_SITES
        if sum(min(len(part.variants), part.panel_sites) for part in seen) >= needed:
            break
    return seen


def lists_alt_first(cohort: Cohort, panel: GenotypeSource, chrom: str) -> bool:
    """Whether a file that names no REF has the panel's ALT first nearly everywhere."""
    span = common_span(cohort.source, panel, Region(chrom))
    seen = compare_end(cohort, panel, span, True) if span else []
    plain = [p.matches.status[(p.matches.rows >= 0) & ~p.matches.palindromic] for p in seen]
    turned = counts_panel_ref(np.concatenate([np.empty(0), *plain]))
    return bool(2 * turned.sum() > len(turned))


def build_mismatch(
    message: str, cohort: Cohort, panel: GenotypeSource, compared: list[Region]
) -> BuildMismatch:
    """The error, with a row for every site; of a large study, only those that were compared."""
    tables = [] if cohort.source.large else [unscanned_sites(cohort, compared)]
    for region in compared:
        ours = cohort.source.variants(region)
        status = match_alleles(ours, panel.variants(region), cohort.source.names_ref).status
        tables.append(site_table(ours, np.where(cohort.selects(ours), status, Status.EXCLUDED)))
    if not tables:
        return BuildMismatch(message)
    sites = pl.concat(tables)
    order = sites["chrom"].cast(pl.Enum(sites["chrom"].unique(maintain_order=True)))
    return BuildMismatch(message, sites.sort(order, "pos", maintain_order=True))


def _tally(seen: list[Comparison]) -> tuple[int, int, int]:
    """The sites that are shared, that clash, and that could at most have been shared."""
    status = np.concatenate([np.empty(0), *(part.matches.status for part in seen)])
    possible = sum(min(len(part.variants), part.panel_sites) for part in seen)
    return int((status <= Status.BOTH).sum()), int((status == Status.MISMATCH).sum()), possible


def _outermost(end: list[Comparison]) -> list[Comparison]:
    """The first stretches of an end that are enough to judge it by; none if it has too few."""
    enough = (end[: n + 1] for n in range(len(end)) if _tally(end[: n + 1])[2] >= _ENOUGH_SITES)
    return next(enough, [])


def _fits(seen: list[Comparison]) -> bool:
    shared, clashing, possible = _tally(seen)
    return shared >= max(_LEAST_OVERLAP * possible, _LEAST_AGREEMENT * (shared + clashing))


def _misfit(cohort: Cohort, panel: GenotypeSource, span: Region, seen: list[Comparison]) -> str:
    shared, clashing, _ = _tally(seen)
    letters = {
        allele.upper() for part in seen for allele in (*part.variants.ref, *part.variants.alt)
    }
    advice = (
        "The likely cause is a different genome build (GRCh37 against GRCh38). Lift one over, or "
        "use a panel and a map of the study's build."
    )
    if not letters & set("CGT"):
        advice = (
            f"The study's alleles are {', '.join(sorted(letters)[:4])}, not bases: recode them "
            "with `plink --update-alleles`. Check also that the genome builds agree."
        )
    return (
        f"{cohort.source.name} does not fit the panel {panel.name}: of "
        f"{sum(len(part.variants) for part in seen):,} sites compared in {span}, {shared:,} are in "
        f"the panel and {clashing:,} have other alleles there. {advice}"
    )


def shared_span(cohort: Cohort, panel: GenotypeSource, region: Region) -> Region | None:
    """From the first site in a region that both have to the last; None if they never meet.

    Each end must fit, since two builds can agree at the start of a chromosome.
    """
    span = common_span(cohort.source, panel, region)
    if span is None or not (left := compare_end(cohort, panel, span, True)):
        return None
    right = compare_end(cohort, panel, Region(span.chrom, left[-1].region.end + 1, span.end), False)
    seen = left + right
    shared = np.concatenate([part.shared for part in seen])
    if not len(shared) and _tally(seen)[2] < _FEW_SITES:
        return None
    for judged in (seen, _outermost(left), _outermost(right)):
        if not _fits(judged):
            large = cohort.source.large or panel.large
            compared = [part.region for part in seen] if large else [span]
            raise build_mismatch(_misfit(cohort, panel, span, judged), cohort, panel, compared)
    return Region(span.chrom, int(shared.min()), int(shared.max()))
