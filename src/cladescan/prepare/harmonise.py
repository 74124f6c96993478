"""Check, match and orient a study's sites in one stretch, a chunk of genotypes at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cladescan.core.genotypes import Panel, Study, Variants
from cladescan.core.region import Region
from cladescan.core.stacking import count_other_allele, no_genotypes, stack_studies, stack_variants
from cladescan.options.study import StudyOptions
from cladescan.prepare import orientation, thinning
from cladescan.prepare.alleles import (
    Status,
    counts_panel_ref,
    match_alleles,
    with_alleles_exchanged,
)
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.quality import PASSED, SiteChecks
from cladescan.prepare.reference import Reference
from cladescan.prepare.survey import evenly

_HELD_BYTES = 200e6  # Beyond this, a window's genotypes are read again for testing.


@dataclass(frozen=True, eq=False)
class Harmonised:
    """The decisions on each site of a stretch."""

    variants: Variants  # As the study spells them.
    mended: Variants  # With the panel's alleles, where it has the site.
    status: np.ndarray
    turn: np.ndarray  # Where the study's file counts the mended REF.
    panel_rows: np.ndarray  # -1 unless the site is kept and the panel has it.
    placed: np.ndarray  # The sites that people are placed on.
    placed_study: Study  # Harmonised, without dosages.
    chunks: list[Study] | None  # As read, if they were small enough to keep.

    def apply(self, study: Study, rows: np.ndarray) -> Study:
        """Harmonise genotypes that were read at these rows."""
        return replace(count_other_allele(study, self.turn[rows]), variants=self.mended.take(rows))


@dataclass(frozen=True, eq=False)
class _Seen:
    """What one chunk shows. Joined, what the whole stretch shows."""

    variants: Variants
    status: np.ndarray
    panel_rows: np.ndarray
    palindromic: np.ndarray
    merit: np.ndarray  # For placement; -1 unless the site is a candidate.
    candidates: Study  # The calls of those with merit.
    sketch: np.ndarray  # A few people's calls at the sites that have a panel row.


def _sketched(cohort: Cohort) -> list[np.ndarray]:
    """A few people to orient sites by: cases and controls apart, who may have been typed apart."""
    status = next((trait.values for trait in cohort.traits if trait.binary), None)
    groups = [np.arange(len(cohort.people))]
    if status is not None:
        groups = [np.flatnonzero(status == code) for code in (1, 0)]
    return [group[evenly(len(group), orientation.PEOPLE / len(groups))] for group in groups]


def _look(
    chunk: Study, cohort: Cohort, reference: Reference, panel: Panel, checks: SiteChecks
) -> _Seen:
    variants = chunk.variants
    spelled = with_alleles_exchanged(variants) if reference.study_alt_first else variants
    matches = match_alleles(spelled, panel.variants, cohort.source.names_ref)
    failures = checks.failures(chunk)
    rows = np.where(failures == PASSED, matches.rows, -1)
    usable = np.flatnonzero(rows >= 0)
    sketch = chunk.calls.take(np.concatenate(_sketched(cohort)), 1)[usable]
    if reference.typed:
        usable = usable[reference.typed.holds(variants.take(usable))]
    alleles = panel.haplotypes[rows[usable]]
    usable = usable[alleles.any(axis=1) & ~alleles.all(axis=1)]  # Others tell no tips apart.
    merit = np.full(len(variants), -1.0)
    merit[usable] = 0 if reference.typed else thinning.merit(chunk)[usable]
    chosen = thinning.best_in_bins(variants.pos, merit, _sites_per_bin(cohort, reference))
    merit[np.setdiff1d(usable, chosen)] = -1
    candidates = replace(chunk, dosages=None, prob_hom=None).take(chosen)
    status = np.where(failures == PASSED, matches.status, failures)
    return _Seen(variants, status, rows, matches.palindromic, merit, candidates, sketch)


def _sites_per_bin(cohort: Cohort, reference: Reference) -> int:
    if reference.typed:
        return thinning.BIN_BASES
    return thinning.sites_per_bin(cohort.imputed, len(cohort.people))


def _joined(parts: list[_Seen]) -> _Seen:
    def column(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    return _Seen(
        stack_variants(parts[0].variants.chrom, [part.variants for part in parts]),
        column("status"),
        column("panel_rows"),
        column("palindromic"),
        column("merit"),
        stack_studies([part.candidates for part in parts]),
        column("sketch"),
    )


def _repeats(variants: Variants, kept: np.ndarray) -> Iterator[int]:
    """The kept sites that have the position and alleles of an earlier one."""
    rows = np.flatnonzero(kept)
    same = np.flatnonzero(np.diff(variants.pos[rows]) == 0)
    first: dict[tuple[int, str, str], int] = {}
    for row in rows[np.union1d(same, same + 1)].tolist():
        key = (variants.pos[row], variants.ref[row].upper(), variants.alt[row].upper())
        if first.setdefault(key, row) != row:
            yield row


def _oriented(
    seen: _Seen, placed: np.ndarray, panel: Panel, alt_first: bool, cohort: Cohort
) -> np.ndarray:
    status, shared = seen.status.copy(), np.flatnonzero(seen.panel_rows >= 0)
    calls, turn = seen.sketch, counts_panel_ref(status[shared]) ^ alt_first
    calls[turn] = np.where(calls[turn] < 0, calls[turn], 2 - calls[turn])
    columns = evenly(panel.num_haplotypes, orientation.PEOPLE)
    status[shared] = orientation.orient(
        seen.variants.pos[shared],
        status[shared],
        seen.palindromic[shared],
        placed[shared],
        calls,
        panel.haplotypes[seen.panel_rows[shared]].take(columns, 1),
        [len(group) for group in _sketched(cohort)],
    )
    return status


def harmonise(
    cohort: Cohort, reference: Reference, panel: Panel, region: Region, options: StudyOptions
) -> Harmonised:
    """Decide on every study site in a region, which `panel` covers."""
    checks, parts, size = SiteChecks(cohort, options), [], 0
    held: list[Study] = []
    nothing = no_genotypes(region.chrom, cohort.samples, cohort.phased)
    for chunk in cohort.source.chunks(region, cohort.people, phase=cohort.phased):
        parts.append(_look(chunk, cohort, reference, panel, checks))
        size += chunk.calls.size * (1 if chunk.dosages is None else 9)
        held = [*held, replace(chunk, haplotypes=None)] if size <= _HELD_BYTES else []
    seen = _joined(parts or [_look(nothing, cohort, reference, panel, checks)])
    parts.clear()

    placed = np.zeros(len(seen.variants), bool)
    placed[
        thinning.best_in_bins(seen.variants.pos, seen.merit, _sites_per_bin(cohort, reference))
    ] = True
    alt_first = reference.study_alt_first
    status = (
        seen.status if reference.is_study else _oriented(seen, placed, panel, alt_first, cohort)
    )
    spelled = with_alleles_exchanged(seen.variants) if alt_first else seen.variants
    mended = replace(spelled, ref=spelled.ref.copy(), alt=spelled.alt.copy())
    shared = status <= Status.BOTH
    theirs = panel.variants.take(seen.panel_rows[shared])
    mended.ref[shared], mended.alt[shared] = theirs.ref, theirs.alt
    status[list(_repeats(mended, status <= Status.ABSENT))] = Status.DUPLICATE

    shared = status <= Status.BOTH
    rows, turn = np.flatnonzero(placed & shared), counts_panel_ref(status) ^ alt_first
    calls = seen.candidates.take((placed & shared)[seen.merit >= 0])
    panel_rows = np.where(shared, seen.panel_rows, -1)
    chunks = held if size <= _HELD_BYTES else None
    decided = Harmonised(seen.variants, mended, status, turn, panel_rows, rows, calls, chunks)
    return replace(decided, placed_study=decided.apply(calls, rows))
