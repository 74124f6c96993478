"""Which haplotypes are neighbours: symmetric weights with a zero diagonal."""

import numpy as np

from cladescan.core.trees import LocalTrees

FAINTEST_KINSHIP = 0.25  # Of a haplotype's closest link; fainter links are dropped.


def allele_count(haplotypes: np.ndarray) -> np.ndarray:
    """The number of markers at which two haplotypes agree."""
    shared = np.zeros((len(haplotypes), len(haplotypes)))
    for alleles in haplotypes.T:
        shared += alleles[:, None] == alleles
    np.fill_diagonal(shared, 0)
    return shared


def shared_allele(haplotypes: np.ndarray) -> np.ndarray:
    """The paper's graph: 1 if two haplotypes agree at any marker."""
    return np.minimum(allele_count(haplotypes), 1)


def nearest(haplotypes: np.ndarray) -> np.ndarray:
    """The minimum spanning network: 1/d for d differences, unless shorter steps join the two.

    It is connected and stays sparse for any number of markers.
    """
    distance = haplotypes.shape[1] - allele_count(haplotypes)
    np.fill_diagonal(distance, 0)
    weights = np.zeros_like(distance)
    piece = np.arange(len(distance))
    for steps in np.unique(distance[distance > 0]):
        weights[(distance == steps) & (piece[:, None] != piece)] = 1 / steps
        piece = components(weights)
        if not piece.any():
            break
    return weights


def closest_tips(haplotypes: np.ndarray, tips: np.ndarray) -> np.ndarray:
    """(haplotypes, tips): equal shares for the tips that agree with a haplotype at most markers."""
    agree = np.zeros((len(haplotypes), len(tips)), np.int16)
    for ours, theirs in zip(haplotypes.T, tips.T, strict=True):
        agree += ours[:, None] == theirs
    closest = agree == agree.max(axis=1, keepdims=True)
    return closest / closest.sum(axis=1, keepdims=True)


def kinship(trees: LocalTrees, tips_of: np.ndarray) -> np.ndarray:
    """Closeness in genealogies: the mean of 1 / (tips below two tips' common ancestor - 1).

    tips_of : (haplotypes, tips), the share of each haplotype that each tip stands for.
    """
    closeness = np.zeros((trees.num_tips, trees.num_tips))
    for merges in trees.children:
        below = [np.array([tip]) for tip in range(trees.num_tips)]
        for left, right in merges.tolist():
            below.append(np.r_[below[left], below[right]])
            closeness[np.ix_(below[left], below[right])] += 1 / (len(below[-1]) - 1)
    closeness += closeness.T + len(trees) * np.eye(trees.num_tips)
    weights = tips_of @ closeness @ tips_of.T
    np.fill_diagonal(weights, 0)
    closest = weights.max(axis=1)
    weights[weights < FAINTEST_KINSHIP * np.minimum.outer(closest, closest)] = 0
    return np.minimum(weights, weights.T) / weights.max()


def components(weights: np.ndarray) -> np.ndarray:
    """For each haplotype, the first haplotype that a path joins it to."""
    piece = np.full(len(weights), -1)
    for origin in range(len(weights)):
        reached = np.array([origin])
        while len(reached := reached[piece[reached] < 0]):
            piece[reached] = origin
            reached = np.flatnonzero(weights[reached].any(axis=0))
    return piece


def adjacency(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compressed rows for kernels: where each haplotype's links start, their ends and weights."""
    origin, end = np.nonzero(weights)
    return np.searchsorted(origin, np.arange(len(weights) + 1)), end.copy(), weights[origin, end]
