"""Which panel haplotypes each person copies at the causal sites.

A case's two paths have the population's probability times the product of the genotype risks.
Haplotypes with the same causal alleles are interchangeable, so the pair of paths is a Markov
chain on pairs of such patterns, drawn exactly by a backward pass and forward sampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.kernel import kernel

UNLINKED = 1 - 1e-6  # Past this chance of a switch, two causal sites are drawn apart.
MAX_PATTERN_CELLS = 200_000_000  # Linked causal sites times the square of their patterns.


@dataclass(frozen=True)
class Causal:
    """A causal site: the relative risks of one and of two copies of ALT."""

    row: int
    het_risk: float
    hom_risk: float


@kernel
def _draw(weights: np.ndarray, scale: np.ndarray, target: float) -> int:
    """The index at which the running sum of weights * scale passes the target."""
    for index in range(len(weights) - 1):
        target -= weights[index] * scale[index]
        if target < 0:
            return index
    return len(weights) - 1


@kernel
def _step_pairs(
    pattern: np.ndarray,
    switched: np.ndarray,
    weight: np.ndarray,
    row_mean: np.ndarray,
    share: np.ndarray,
    switch: float,
    uniform: np.ndarray,
) -> None:
    """Move each person's patterns (people, 2) to the next site, tilted by `weight` (mean 1)."""
    stay = 1 - switch
    for person in range(len(pattern)):
        first, second = pattern[person, 0], pattern[person, 1]
        first_stays = stay * (stay * weight[first, second] + switch * row_mean[first])
        first_moves = switch * (stay * row_mean[second] + switch)
        if uniform[person, 0] * (first_stays + first_moves) >= first_stays:
            switched[person, 0] = True
            if uniform[person, 1] * first_moves < switch * stay * row_mean[second]:
                pattern[person, 0] = _draw(
                    weight[second], share, uniform[person, 2] * row_mean[second]
                )
                continue
            first = _draw(row_mean, share, uniform[person, 2])
            pattern[person, 0] = first
        elif uniform[person, 1] * first_stays < stay * stay * weight[first, second]:
            continue
        switched[person, 1] = True
        pattern[person, 1] = _draw(weight[first], share, uniform[person, 3] * row_mean[first])


def _draw_linked(
    haplotypes: np.ndarray,
    causal: Sequence[Causal],
    switch: np.ndarray,
    people: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    alleles, label, counts = np.unique(
        haplotypes[[site.row for site in causal]], axis=1, return_inverse=True, return_counts=True
    )
    if len(causal) * len(counts) ** 2 > MAX_PATTERN_CELLS:
        raise InputError(
            f"{len(causal)} linked causal sites cut the panel into {len(counts):,} patterns, too "
            "many to draw jointly. Give fewer causal sites, or a smaller panel."
        )
    share = counts / counts.sum()
    weights = []
    ahead = np.ones((len(share), len(share)))
    for site, allele, chance in zip(causal[::-1], alleles[::-1], switch[::-1], strict=True):
        weight = ahead * np.array([1, site.het_risk, site.hom_risk])[allele[:, None] + allele]
        row_mean = weight @ share
        mean = row_mean @ share
        if not mean > 0:
            raise InputError("With these risks nobody that the panel can make would be a case.")
        weight, row_mean = weight / mean, row_mean / mean
        weights.append((weight, row_mean))
        one_moves = row_mean[:, None] + row_mean
        ahead = (1 - chance) ** 2 * weight + chance * (1 - chance) * one_moves + chance**2

    members, first_member = np.argsort(label.ravel(), kind="stable"), np.cumsum(counts) - counts
    pattern = np.zeros((people, 2), np.int64)
    source = np.zeros((len(causal), people, 2), np.int32)
    switched = np.zeros((len(causal), people, 2), bool)
    for site_index, (weight, row_mean) in enumerate(weights[::-1]):
        uniform = rng.random((people, 4))
        moved = switched[site_index]
        _step_pairs(pattern, moved, weight, row_mean, share, switch[site_index], uniform)
        rank = (rng.random((people, 2)) * counts[pattern]).astype(np.int64)
        fresh = members[first_member[pattern] + rank]
        source[site_index] = np.where(moved, fresh, source[site_index - 1])
    return source, switched


def draw_causal_sources(
    haplotypes: np.ndarray,
    causal: Sequence[Causal],
    switch: np.ndarray,
    people: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw cases: the haplotype copied at each site, and whether a switch came before it.

    `causal` is sorted by row, and `switch` is the chance of a switch since the site before
    (1 at the first). Both results are (sites, people, 2).
    """
    starts = np.flatnonzero(switch > UNLINKED).tolist()
    switch = np.where(switch > UNLINKED, 1.0, switch)
    groups = [
        _draw_linked(haplotypes, causal[start:stop], switch[start:stop], people, rng)
        for start, stop in zip(starts, [*starts[1:], len(causal)], strict=True)
    ]
    return np.concatenate([g[0] for g in groups]), np.concatenate([g[1] for g in groups])
