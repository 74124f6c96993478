"""The sets of tips whose dosages are wanted at each stop: clades, and carriers of panel variants.

Each set is a row that is the sum of earlier rows. A stop's first N rows are the tips; then come
N-1 for each tree, each the sum of two children; then the variants, each the sum of a few clades.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, store

# A variant is imputed at the nearest point of the coarsest lattice that comes this near to it.
_NEAR_CM = 0.002
_LATTICES = (5000, 1000)


class Features(NamedTuple):
    """Rows of all stops, one stop after another."""

    first_row: np.ndarray  # int64 (stops+1,).
    first_source: np.ndarray  # int64 (rows+1,). A tip has no sources.
    sources: np.ndarray  # uint32: rows, counted from the start of their stop.
    variant_row: np.ndarray  # int64 (variants,).
    variant_sign: np.ndarray  # -1 where the row sums the carriers of REF, else 1.


def variant_stops(positions: np.ndarray, genetic_map: GeneticMap) -> np.ndarray:
    """The position whose loads impute each variant. It depends on neither grid nor window."""
    cm, chosen = genetic_map.at(positions), np.full(len(positions), -1)
    for lattice in _LATTICES:
        left = positions // lattice * lattice
        to_left, to_right = cm - genetic_map.at(left), genetic_map.at(left + lattice) - cm
        near = (np.minimum(to_left, to_right) <= _NEAR_CM) | (lattice == _LATTICES[-1])
        chosen = np.where((chosen < 0) & near, left + lattice * (to_right < to_left), chosen)
    return chosen


@kernel(allocates=False)
def _cover(
    alleles: np.ndarray, children: np.ndarray, state: np.ndarray, sources: np.ndarray
) -> tuple[int, int]:
    """List the largest clades that carry only one allele, whichever needs fewer.

    Returns how many, and that allele. With no `children`, the clades are single tips.
    """
    num_tips, mixed = len(alleles), 2
    balance = 0  # Clades of ALT less clades of REF.
    for tip in range(num_tips):
        state[tip] = alleles[tip]
        balance += 2 * int(alleles[tip]) - 1
    for merge in range(len(children)):
        left, right = state[children[merge, 0]], state[children[merge, 1]]
        state[num_tips + merge] = left if left == right else mixed
        if left == right and left != mixed:
            state[children[merge, 0]] = state[children[merge, 1]] = mixed
            balance -= 2 * left - 1
    allele, count = 1 if balance <= 0 else 0, 0
    for node in range(num_tips + len(children)):
        if state[node] == allele:
            sources[count] = node
            count += 1
    return count, allele


@kernel(allocates=False)
def _fill(
    features: Features,
    children: np.ndarray,
    tree_at: np.ndarray,
    alleles: np.ndarray,
    variants: np.ndarray,
    first_variant: np.ndarray,
    state: np.ndarray,
) -> None:
    num_tips, row, used = alleles.shape[1], 0, 0
    for stop in range(len(tree_at)):
        for _ in range(num_tips):
            row += 1
            features.first_source[row] = used
        for tree in range(len(children) if tree_at[stop] >= 0 else 0):
            for merge in range(num_tips - 1):
                for side in range(2):
                    node = children[tree, tree_at[stop], merge, side]
                    features.sources[used] = node + (node >= num_tips) * tree * (num_tips - 1)
                    used += 1
                row += 1
                features.first_source[row] = used
        merges = num_tips - 1 if tree_at[stop] >= 0 else 0
        for variant in variants[first_variant[stop] : first_variant[stop + 1]]:
            first_tree = children[0, max(tree_at[stop], 0), :merges]
            count, allele = _cover(alleles[variant], first_tree, state, features.sources[used:])
            features.variant_row[variant], features.variant_sign[variant] = row, 2 * allele - 1
            row, used = row + 1, used + count
            features.first_source[row] = used


def lay_features(
    children: Sequence[np.ndarray],
    tree_stop: np.ndarray,
    alleles: np.ndarray,
    stop_of: np.ndarray,
    num_stops: int,
) -> Features:
    """`children[t][i]` is tree t at stop `tree_stop[i]`; variant j is imputed at `stop_of[j]`."""
    num_variants, num_tips = alleles.shape
    tree_at = np.full(num_stops, -1)
    tree_at[tree_stop] = np.arange(len(tree_stop))
    per_stop = np.bincount(stop_of, minlength=num_stops)
    nodes = (tree_at >= 0) * len(children) * (num_tips - 1)
    first_row = np.concatenate(([0], np.cumsum(num_tips + nodes + per_stop)))
    carriers = alleles.sum(axis=1, dtype=np.int64)
    most_sources = 2 * nodes.sum() + np.minimum(carriers, num_tips - carriers).sum()
    features = Features(
        first_row,
        np.zeros(first_row[-1] + 1, np.int64),
        np.empty(most_sources, np.uint32),
        np.empty(num_variants, np.int64),
        np.empty(num_variants, np.int64),
    )
    first_variant = np.concatenate(([0], np.cumsum(per_stop)))
    by_stop, state = np.argsort(stop_of, kind="stable"), np.empty(2 * num_tips, np.int64)
    _fill(features, np.stack(children), tree_at, alleles, by_stop, first_variant, state)
    return features


@kernel(inline=True, allocates=False)
def sum_row(features: Features, row: int, tips: np.ndarray, rest: np.ndarray, to: int) -> None:
    """Make a row past the tips at flat offset `to` of `rest`. Rows are whole vectors wide."""
    num_tips, width = tips.shape
    start = features.first_source[row]
    for index in range(start, features.first_source[row + 1]):
        source = np.int64(features.sources[index])
        rows = tips if source < num_tips else rest
        at = (source if source < num_tips else source - num_tips) * width
        if index == start:
            for lane in range(0, width, LANES):
                store(rest, to + lane, load(rows, at + lane))
        else:
            for lane in range(0, width, LANES):
                store(rest, to + lane, load(rest, to + lane) + load(rows, at + lane))


@kernel(allocates=False)
def expand(features: Features, first: int, tips: np.ndarray, rows: np.ndarray) -> None:
    """From anything linear in the loads, (stops, tips, columns), fill in (rows, columns)."""
    for index in range(len(tips)):
        start = features.first_row[first + index]
        own = rows[start - features.first_row[first] :]
        for row in range(features.first_row[first + index + 1] - start):
            for column in range(rows.shape[1]):
                own[row, column] = tips[index, row, column] if row < tips.shape[1] else 0
            for at in range(
                features.first_source[start + row], features.first_source[start + row + 1]
            ):
                for column in range(rows.shape[1]):
                    own[row, column] += own[features.sources[at], column]
