"""Whether a site counts the allele that its letters say, judged by frequency and by LD.

Each judgement is a log likelihood ratio, of "as labelled" against "the other allele". It uses
sites within `REACH` only, so it is the same in every window that reads that far.
"""

from collections.abc import Sequence

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.prepare.alleles import Status

REACH = 100_000
PEOPLE = 512  # Enough to see frequencies and correlations.
_NEIGHBOURS = 16  # A side.
_DRIFT = 0.02  # The variance, between populations, of a correlation or of arcsin √frequency.
_SURE = 4.0  # Odds of 55 to 1.
_MOST_PRIOR = 5.0
_DISCORDANT = 12.0


@kernel(reorder=True)
def _standardise(counts: np.ndarray, scores: np.ndarray, means: np.ndarray) -> None:
    """Rows of mean 0 and length 1, in which a missing count (-1) is 0."""
    for site in range(len(counts)):
        row, known, total, squares = counts[site], 0, 0, 0
        for person in range(len(row)):
            value = max(row[person], 0)
            known, total, squares = (
                known + (row[person] >= 0),
                total + value,
                squares + value * value,
            )
        means[site] = total / max(known, 1)
        spread = squares - total * means[site]
        scale, mean = np.float32(spread**-0.5 if spread > 1e-6 else 0), np.float32(means[site])
        for person in range(len(row)):
            scores[site, person] = (row[person] - mean) * scale if row[person] >= 0 else 0


@kernel(reorder=True)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)


@kernel
def _agreement(
    study: np.ndarray, panel: np.ndarray, sites: np.ndarray, anchors: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Σ w|w| / Σ |w| over each site's anchors, for w = r(study) × r(panel).

    Neighbours repeat each other, so together they count for no more than the best of them.
    """
    agreement = np.zeros(len(sites))
    for index in range(len(sites)):
        site, signed, weight = sites[index], 0.0, 1e-12
        for anchor in anchors[spans[index, 0] : spans[index, 1]]:
            if anchor != site:
                w = _dot(study[site], study[anchor]) * _dot(panel[site], panel[anchor])
                signed, weight = signed + w * abs(w), weight + abs(w)
        agreement[index] = signed / weight
    return agreement


def _scores(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores, means = np.empty(counts.shape, np.float32), np.empty(len(counts))
    _standardise(np.ascontiguousarray(counts, np.int8), scores, means)
    return scores, means


def evidence(
    pos: np.ndarray, calls: np.ndarray, haplotypes: np.ndarray, is_anchor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log ratios from frequency and from LD with the anchors, whose alleles are known."""
    by_frequency, by_ld = np.empty((2, len(pos)))
    anchors = np.flatnonzero(is_anchor)
    middle = np.searchsorted(anchors, np.arange(len(pos)))
    first = np.maximum(middle - _NEIGHBOURS, np.searchsorted(pos[anchors], pos - REACH))
    stop = np.minimum(middle + _NEIGHBOURS, np.searchsorted(pos[anchors], pos + REACH, "right"))
    people, chromosomes = calls.shape[1], haplotypes.shape[1]
    for start in range(0, len(pos), 2048):  # In blocks, since scores take 4 kB a site.
        block = np.arange(start, min(start + 2048, len(pos)))
        near = anchors[first[start] : stop[block[-1]]]
        rows = np.union1d(block, near)
        (study, ours), (panel, theirs) = _scores(calls[rows]), _scores(haplotypes[rows])
        sites, spans = np.searchsorted(rows, block), np.column_stack((first[block], stop[block]))
        agreement = _agreement(
            study, panel, sites, np.searchsorted(rows, near), spans - first[start]
        )
        # For x ~ N(±m, v), the log ratio is 2 x m / v.
        by_ld[block] = 2 * agreement / (_DRIFT + 1 / people + 1 / chromosomes)
        x, m = (np.arcsin(np.sqrt(p[sites])) - np.pi / 4 for p in (ours / 2, theirs))
        by_frequency[block] = 2 * x * m / (_DRIFT + 1 / (8 * people) + 1 / (4 * chromosomes))
    return by_frequency, by_ld


def _strand_prior(pos: np.ndarray, status: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Log odds of the panel's strand, from the share of nearby sites that are on it."""
    flipped = status >= Status.FLIPPED
    same, other = (
        np.searchsorted(at, pos + REACH, "right") - np.searchsorted(at, pos - REACH)
        for at in (pos[plain & ~flipped], pos[plain & flipped])
    )
    return np.clip(np.log((same + 0.25) / (other + 0.25)), -_MOST_PRIOR, _MOST_PRIOR)


def orient(
    pos: np.ndarray,
    status: np.ndarray,
    palindromic: np.ndarray,
    placed: np.ndarray,
    calls: np.ndarray,
    haplotypes: np.ndarray,
    groups: Sequence[int],
) -> np.ndarray:
    """The final status of matched sites, whose `calls` count the panel's ALT if letters are true.

    An A/T or C/G site is kept, turned or found ambiguous. Any other is discordant where its LD is
    plainly the reverse of the panel's: its alleles are mislabelled. `groups` are the sizes of the
    runs of people in `calls`; an A/T or C/G site on which two runs plainly disagree is ambiguous.
    """
    anchors = placed & ~palindromic
    by_frequency, by_ld = evidence(pos, calls, haplotypes, anchors)
    total = by_frequency + by_ld + _strand_prior(pos, status, ~palindromic)
    conflict = (by_frequency * by_ld < 0) & (np.minimum(abs(by_frequency), abs(by_ld)) > _SURE)
    if len(groups) > 1:
        parts = np.split(calls, np.cumsum(groups)[:-1], axis=1)
        apart = np.array([np.add(*evidence(pos, part, haplotypes, anchors)) for part in parts])
        conflict |= (apart.min(axis=0) < -_SURE) & (apart.max(axis=0) > _SURE)
    # On the other strand, a match of letters is both flipped and swapped, and a swap is a flip.
    final = np.where(palindromic & (total < 0), Status.BOTH - status, status).astype(np.int8)
    final[palindromic & (conflict | (abs(total) < _SURE))] = Status.AMBIGUOUS
    final[~palindromic & (by_ld < -_DISCORDANT) & (by_frequency < _SURE / 2)] = Status.DISCORDANT
    return final
