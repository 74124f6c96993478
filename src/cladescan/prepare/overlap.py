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
from cladescan.prepare.sites import site_table

_FIRST_STEP, _LONGEST_STEP = 50_000, 2_000_000
_ENOUGH_SITES, _MOST_SITES = 100, 5000  # From each end.
_LEAST_OVERLAP = 0.1  # Of the sparser file's sites. Two builds share 1 to 3% by chance.
_LEAST_AGREEMENT = 0.75  # Of shared positions. By chance it is under a half.


class BuildMismatch(InputError):
    """The study does not fit the panel. `sites` has the sites that were compared."""

    def __init__(self, message: str, sites: pl.DataFrame | None = None) -> None:
        super().__init__(message)
        self.sites = sites


@dataclass(frozen=True, eq=False)
class Comparison:
    """One stretch of the study's variants beside the panel's."""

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
    done, step, length = 0, _FIRST_STEP, span.end - span.start + 1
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
            Comparison(ours, match_alleles(ours, theirs, cohort.source.names_ref), len(theirs))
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


def _require_fit(
    cohort: Cohort, panel: GenotypeSource, span: Region, seen: list[Comparison]
) -> None:
    status = np.concatenate([part.matches.status for part in seen])
    shared, clashing = int((status <= Status.BOTH).sum()), int((status == Status.MISMATCH).sum())
    possible = sum(min(len(part.variants), part.panel_sites) for part in seen)
    if shared >= max(1, _LEAST_OVERLAP * possible, _LEAST_AGREEMENT * (shared + clashing)):
        return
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
    tables = [site_table(part.variants, part.matches.status) for part in seen]
    raise BuildMismatch(
        f"{cohort.source.name} does not fit the panel {panel.name}: of {len(status):,} sites "
        f"compared in {span}, {shared:,} are in the panel and {clashing:,} have other alleles "
        f"there. {advice}",
        pl.concat(tables).sort("pos", maintain_order=True),
    )


def shared_span(cohort: Cohort, panel: GenotypeSource, region: Region) -> Region | None:
    """From the first site in a region that both have to the last; None if they never meet."""
    span = common_span(cohort.source, panel, region)
    if span is None or not (left := compare_end(cohort, panel, span, True)):
        return None
    rest = Region(span.chrom, int(left[-1].variants.pos[-1]) + 1, span.end)
    seen = left + compare_end(cohort, panel, rest, False)
    _require_fit(cohort, panel, span, seen)
    shared = np.concatenate([part.shared for part in seen])
    return Region(span.chrom, int(shared.min()), int(shared.max()))
