"""Choosing the sites that people are placed on, in bins that are fixed on the genome."""

import numpy as np

from cladescan.core.genotypes import MISSING, Study

BIN_BASES = 5000
_IMPUTED_SITES = 5  # A bin: denser than a genotyping chip.
_BIN_GENOTYPES = 200_000  # This bounds a window of sequenced people at about 300 million calls.
_LEAST_CALLED = 0.95
_LEAST_HETEROZYGOSITY = 0.02


def sites_per_bin(imputed: bool, people: int) -> int:
    """Every site of a chip study fits."""
    return _IMPUTED_SITES if imputed else max(4 * _IMPUTED_SITES, _BIN_GENOTYPES // people)


def merit(study: Study) -> np.ndarray:
    """Common sites without uncertainty first, then by heterozygosity; -1 if poorly imputed."""
    called = (study.calls != MISSING).sum(axis=1, dtype=np.int32)
    people = study.calls.shape[1]
    copies = study.calls.sum(axis=1, dtype=np.int32) + people - called
    spread = copies * (2.0 * called - copies) / np.maximum(2.0 * called * called, 1)
    if study.dosages is None:
        return spread + (spread >= _LEAST_HETEROZYGOSITY)
    # A typed site's dosages are its calls; a well-imputed one's uncertain calls are few beside
    # the carriers of its minor allele.
    doubtful = (study.calls == MISSING) & ~np.isnan(study.dosages)
    unsure = doubtful.sum(axis=1, dtype=np.int32)
    exact = (unsure == 0) & ~(abs(study.dosages - study.calls) > 0.004).any(axis=1)
    well = unsure <= (1 - _LEAST_CALLED) * np.minimum(2 * spread, 1) * people
    return np.where(well, spread + (exact & (spread >= _LEAST_HETEROZYGOSITY)), -1)


def best_in_bins(pos: np.ndarray, merits: np.ndarray, most: int) -> np.ndarray:
    """The rows, in order, of the `most` sites of each bin that have the highest merit."""
    bins = pos // BIN_BASES
    order = np.lexsort((-merits, bins))
    rank = np.arange(len(pos)) - np.searchsorted(bins, bins)
    return np.sort(order[(rank < most) & (merits[order] >= 0)])
