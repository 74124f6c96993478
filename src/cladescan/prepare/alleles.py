"""Matching study variants to a panel's, by position and alleles."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

import numpy as np

from cladescan.core.genotypes import Variants

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_UNKNOWN = ("0", ".")  # The allele that a monomorphic site never showed.


class Status(IntEnum):
    """What became of a study site. Up to ABSENT it is tested; up to BOTH the panel has it."""

    MATCH = 0
    SWAPPED = 1  # The study's ALT is the panel's REF.
    FLIPPED = 2  # The other strand.
    BOTH = 3
    MISMATCH = 4  # The panel has the position, with other alleles.
    ABSENT = 5
    AMBIGUOUS = 6
    DISCORDANT = 7
    DUPLICATE = 8
    EXCLUDED = 9
    FAILED_GENO = 10
    FAILED_MISSINGNESS = 11
    FAILED_BATCH = 12
    OUTSIDE = 13
    NOT_AUTOSOMAL = 14


STATUS_NAMES = [status.name.lower() for status in Status]


@dataclass(frozen=True, eq=False)
class Matches:
    """For each study variant, how it relates to the panel."""

    status: np.ndarray  # int8, up to Status.ABSENT.
    rows: np.ndarray  # The panel's row, or -1.
    palindromic: np.ndarray  # A/T or C/G: its letters cannot tell the strand.


def _is_snp(*alleles: str) -> bool:
    return all(allele in _COMPLEMENT or allele in _UNKNOWN for allele in alleles)


def _agree(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    return all(a == b or a in _UNKNOWN for a, b in zip(ours, theirs, strict=True))


@lru_cache(maxsize=4096)
def relation(
    ref: str, alt: str, panel_ref: str, panel_alt: str, names_ref: bool
) -> tuple[int, bool]:
    """The status of two variants at one position, and whether they are a palindromic SNP.

    A/AT is an insertion and AT/A a deletion, so indels swap only if the file names no REF.

    >>> STATUS_NAMES[relation("c", "t", "A", "G", True)[0]], relation("T", "A", "A", "T", True)
    ('both', (1, True))
    """
    ours, theirs = (ref.upper(), alt.upper()), (panel_ref.upper(), panel_alt.upper())
    snps = _is_snp(*ours, *theirs)
    spellings: list[tuple[str, ...]] = [ours, ours[::-1]] if snps or not names_ref else [ours]
    if snps:
        spellings += [tuple(_COMPLEMENT.get(base, base) for base in pair) for pair in spellings]
    for status, spelling in enumerate(spellings):
        if _agree(spelling, theirs) and not all(allele in _UNKNOWN for allele in ours):
            return status, snps and _COMPLEMENT.get(theirs[0]) == theirs[1]
    one_letter = [max(map(len, pair)) == 1 for pair in (ours, theirs)]
    return Status.MISMATCH if one_letter[0] == one_letter[1] else Status.ABSENT, False


def match_alleles(study: Variants, panel: Variants, names_ref: bool = True) -> Matches:
    """Give each study variant the panel's variant that needs the least mending."""
    first, stop = (np.searchsorted(panel.pos, study.pos, side) for side in ("left", "right"))
    status = np.full(len(study), Status.ABSENT, np.int8)
    rows, palindromic = np.full(len(study), -1), np.zeros(len(study), bool)
    for step in range((stop - first).max(initial=0)):
        ours = np.flatnonzero(first + step < stop)
        theirs = first[ours] + step
        alleles = study.ref[ours], study.alt[ours], panel.ref[theirs], panel.alt[theirs]
        found = np.array(list(map(relation, *alleles, [names_ref] * len(ours))))
        better = found[:, 0] < status[ours]
        ours = ours[better]
        status[ours], palindromic[ours], rows[ours] = *found[better].T, theirs[better]
    rows[status > Status.BOTH] = -1
    return Matches(status, rows, palindromic)


def counts_panel_ref(status: np.ndarray) -> np.ndarray:
    """Where the study's ALT is the panel's REF."""
    return (status == Status.SWAPPED) | (status == Status.BOTH)


def with_alleles_exchanged(variants: Variants) -> Variants:
    """REF for ALT, and ALT for REF."""
    return replace(variants, ref=variants.alt, alt=variants.ref)
