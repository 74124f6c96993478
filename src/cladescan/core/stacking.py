"""Joining and turning round genotypes in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cladescan.core.genotypes import MISSING, Samples, Study, Variants
from cladescan.core.region import Region


def rows_in(variants: Variants, region: Region) -> slice:
    """The rows whose positions lie in a region."""
    first, stop = np.searchsorted(variants.pos, [region.start, region.end + 1])
    return slice(int(first), int(stop))


def stack_variants(chrom: str, parts: Sequence[Variants]) -> Variants:
    """Variants one after another."""
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return Variants(chrom, np.empty(0, np.int64), *np.empty((3, 0), object))
    columns = zip(*((part.pos, part.id, part.ref, part.alt) for part in parts), strict=True)
    return Variants(chrom, *map(np.concatenate, columns))


def no_genotypes(chrom: str, samples: Samples, phased: bool) -> Study:
    """A study of these people at no site."""
    haplotypes = np.empty((0, len(samples), 2), np.int8) if phased else None
    calls = np.empty((0, len(samples)), np.int8)
    return Study(stack_variants(chrom, []), samples, calls, haplotypes)


def stack_studies(parts: Sequence[Study]) -> Study:
    """The same people at one run of sites after another. It is phased if every part is."""
    if len(parts) == 1:
        return parts[0]

    def stacked(matrices: list[np.ndarray | None]) -> np.ndarray | None:
        present = [matrix for matrix in matrices if matrix is not None]
        return np.concatenate(present) if len(present) == len(parts) else None

    study = Study(
        stack_variants(parts[0].variants.chrom, [part.variants for part in parts]),
        parts[0].samples,
        np.concatenate([part.calls for part in parts]),
        stacked([part.haplotypes for part in parts]),
    )
    if all(part.dosages is None for part in parts):
        return study
    dosages = [part.expected_counts() for part in parts]
    prob_hom = [
        np.floor(counts / 2) if part.dosages is None else part.prob_hom
        for part, counts in zip(parts, dosages, strict=True)
    ]
    return replace(study, dosages=np.concatenate(dosages), prob_hom=stacked(prob_hom))


def count_other_allele(study: Study, turn: np.ndarray) -> Study:
    """The study with REF counted instead of ALT where `turn` is true. Names stay as they are."""
    if not turn.any():
        return study

    def turned(counts: np.ndarray, most: int) -> np.ndarray:
        counts = counts.copy()
        chosen = counts[turn]
        counts[turn] = most - chosen - (chosen == MISSING) * np.int8(most + 2)
        return counts

    haplotypes = None if study.haplotypes is None else turned(study.haplotypes, 1)
    study = replace(study, calls=turned(study.calls, 2), haplotypes=haplotypes)
    if study.dosages is None:
        return study
    dosages = study.dosages.copy()
    prob_hom = None if study.prob_hom is None else study.prob_hom.copy()
    count_other_dosage(dosages, prob_hom, turn)
    return replace(study, dosages=dosages, prob_hom=prob_hom)


def count_other_dosage(dosages: np.ndarray, prob_hom: np.ndarray | None, turn: np.ndarray) -> None:
    """Turn dosages and P(two ALT) round, in place, in the rows where `turn` is true."""
    if prob_hom is not None:  # P(0) = 1 - P(1) - P(2) = 1 - dosage + P(2).
        prob_hom[turn] = np.clip(1 - dosages[turn] + prob_hom[turn], 0, 1)
    dosages[turn] = 2 - dosages[turn]
