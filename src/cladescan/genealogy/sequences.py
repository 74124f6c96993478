"""Ranked trees to and from tskit tree sequences."""

from typing import TYPE_CHECKING

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.genealogy.linkage import in_order_of_height
from cladescan.genealogy.prior import expected_times, parents

if TYPE_CHECKING:
    import tskit


def to_tables(positions: np.ndarray, children: np.ndarray, spacing: int) -> "tskit.TableCollection":
    """Tables in which each tree of a grid spans the bases nearest to its position.

    Node N+m is the m-th merge of every tree, at its expected coalescent time.
    """
    import tskit

    size = children.shape[1] + 1
    bounds = np.maximum(np.append(positions, positions[-1] + spacing) - spacing // 2, 0)
    tables = tskit.TableCollection(float(bounds[-1]))
    tables.time_units = "2 Ne generations, expected from ranks"
    is_tip = (np.arange(2 * size - 1) < size).astype(np.uint32)
    tables.nodes.set_columns(flags=is_tip * tskit.NODE_IS_SAMPLE, time=expected_times(size))

    above = np.ascontiguousarray(parents(children).T)
    begins = np.flatnonzero(np.diff(above, axis=1, prepend=np.int32(-1)))
    ends = np.append(begins[1:], above.size)
    order = _stable_order(above.ravel()[begins])  # tskit wants parent, then child, then left.
    child, left = np.divmod(begins[order], len(positions))
    right = left + (ends - begins)[order]
    tables.edges.set_columns(
        left=bounds[left].astype(float),
        right=bounds[right].astype(float),
        parent=above[child, left],
        child=child.astype(np.int32),
    )
    removal = len(right) - 1 - _stable_order(right[::-1])
    tables.indexes = tskit.TableCollectionIndexes(_stable_order(left), removal)
    return tables


def _stable_order(keys: np.ndarray) -> np.ndarray:
    narrow = keys.astype(np.min_scalar_type(keys.max()))  # NumPy radix-sorts 16-bit keys.
    return np.argsort(narrow, kind="stable").astype(np.int32)


@kernel
def _merge_upwards(
    youngest_first: np.ndarray,
    parent: np.ndarray,
    time: np.ndarray,
    tips: np.ndarray,
    cluster: np.ndarray,
    children: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Pass each node's cluster of tips to its parent; where two meet there is a merge.

    `cluster` is scratch, all -1. Its last entry, which parent -1 reaches, joins the roots.
    """
    for tip in range(len(tips)):
        cluster[tips[tip]] = tip
    merges = 0
    for node in youngest_first:
        rising, above = cluster[node], parent[node]
        cluster[node] = -1
        if rising >= 0:
            if cluster[above] >= 0:
                children[merges, 0], children[merges, 1] = cluster[above], rising
                heights[merges] = time[above] if above >= 0 else np.inf
                rising, merges = len(tips) + merges, merges + 1
            cluster[above] = rising
    cluster[-1] = -1


def covered(sequence: "tskit.TreeSequence") -> np.ndarray:
    """(stretches, 2): the half-open intervals that have any edge, in order."""
    breaks = sequence.breakpoints(as_array=True)
    begun = np.searchsorted(
        sequence.edges_left[sequence.indexes_edge_insertion_order], breaks, "right"
    )
    ended = np.searchsorted(
        sequence.edges_right[sequence.indexes_edge_removal_order], breaks, "right"
    )
    return breaks[np.flatnonzero(np.diff(begun > ended, prepend=False))].reshape(-1, 2)


def nearest_covered(stretches: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each position, or if it lies in a gap the nearest one that does not."""
    after = np.searchsorted(stretches[:, 0], positions, "right")
    options = [
        np.clip(positions, stretches[index, 0], np.nextafter(stretches[index, 1], 0))
        for index in (np.maximum(after - 1, 0), np.minimum(after, len(stretches) - 1))
    ]
    return np.where(abs(options[0] - positions) <= abs(options[1] - positions), *options)


def from_sequence(
    sequence: "tskit.TreeSequence", tips: np.ndarray, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The merges (positions, N-1, 2) and node times (positions, 2N-1) of the samples `tips`.

    Only the order of the file's times is used: a node gets the expected time of its rank, and
    tied nodes the mean of theirs. So the branches that resolve a polytomy have length zero.
    Unary nodes vanish, and several roots are joined above everything else.
    """
    import tskit

    size, tree = len(tips), tskit.Tree(sequence)
    children = np.empty((len(positions), size - 1, 2), np.int32)
    heights = np.empty((len(positions), size - 1))
    cluster, time = np.full(sequence.num_nodes + 1, -1, np.int32), sequence.nodes_time
    for row, position in enumerate(positions.tolist()):
        tree.seek(position)
        walk = tree.timeasc(), tree.parent_array
        _merge_upwards(*walk, time, tips, cluster, children[row], heights[row])
    ranked = np.sort(heights, axis=1)
    untied = np.ones(ranked.shape, bool)
    untied[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    tie = np.cumsum(untied) - 1
    times = np.tile(expected_times(size), (len(positions), 1))
    means = np.bincount(tie, times[:, size:].ravel()) / np.bincount(tie)
    times[:, size:] = means[tie].reshape(ranked.shape)
    return in_order_of_height(children, heights), times
