"""The null covariance of the scores of a tree's branches, with nodes in preorder."""

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, store


@kernel
def preorder(children: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place in preorder: its node, its parent's place, and the place after its clade."""
    num_tips = len(children) + 1
    count = 2 * num_tips - 1
    size = np.empty(count, np.int64)
    for node in range(count):
        size[node] = 1
        if node >= num_tips:
            size[node] += size[children[node - num_tips, 0]] + size[children[node - num_tips, 1]]
    nodes, parent, end = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    nodes[0], parent[0] = count - 1, 0
    for place in range(count):
        node = nodes[place]
        end[place] = place + size[node]
        if node >= num_tips:
            left, right = children[node - num_tips, 0], children[node - num_tips, 1]
            nodes[place + 1], nodes[place + 1 + size[left]] = left, right
            parent[place + 1] = parent[place + 1 + size[left]] = place
    return nodes, parent, end


@kernel
def fill_markov_covariance(
    variance: np.ndarray, parent: np.ndarray, end: np.ndarray, covariance: np.ndarray
) -> None:
    """Fill the upper triangle from the variances alone. Rows need 16 spare columns.

    A clade's dosage is the sum of its children's, so Cov(left, right) = (V - V_left - V_right) / 2
    exactly. The rest follows if a clade depends on what is outside its parent only through that
    parent. That is exact for certain placement, and nearly so when doubt stays within clades.
    """
    count, stride = len(variance), covariance.shape[1]
    slope = np.empty(count, np.float32)  # Of each dosage on its parent's.
    for place in range(1, count):
        above = parent[place]
        sibling = end[place] if place == above + 1 else above + 1
        shared = (variance[above] + variance[place] - variance[sibling]) / 2
        bound = np.sqrt(variance[above] * variance[place])
        slope[place] = min(max(shared, -bound), bound) / variance[above] if above else 0
    for place in range(1, count):
        above, row = parent[place], covariance[place]
        for at in range(end[above], count, LANES):
            store(
                covariance,
                place * stride + at,
                slope[place] * load(covariance, above * stride + at),
            )
        row[place] = variance[place]
        for other in range(place + 1, end[above]):
            if other == end[place]:
                row[other] = (
                    (variance[above] if above else 0) - variance[place] - variance[other]
                ) / 2
            else:
                row[other] = slope[other] * row[parent[other]]


@kernel(allocates=False)
def _fill_exact(
    tip_covariance: np.ndarray,
    nodes: np.ndarray,
    end: np.ndarray,
    pending: np.ndarray,
    sums: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """From the last place back. `pending` is a stack of clades' covariances with every tip."""
    depth = 0
    for place in range(len(nodes) - 1, -1, -1):
        if end[place] == place + 1:
            with_tips, own = pending[depth], tip_covariance[nodes[place]]
            for tip in range(len(own)):
                with_tips[tip] = own[tip]
            depth += 1
        else:
            depth -= 1
            with_tips, other = pending[depth - 1], pending[depth]
            for tip in range(len(other)):
                with_tips[tip] += other[tip]
        running, row = 0.0, covariance[place]
        for at in range(len(nodes) - 1, -1, -1):  # A clade is a run of places.
            running += with_tips[np.uint64(nodes[at])] if end[at] == at + 1 else 0.0
            sums[at] = running
            row[at] = running - sums[np.uint64(end[at])]


def exact_covariance(tip_covariance: np.ndarray, nodes: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Every pair of clades, as float64 sums over the tips' matrix, with 16 spare columns."""
    covariance = np.zeros((len(nodes), len(nodes) + LANES), np.float32)
    pending, sums = np.empty(tip_covariance.shape), np.zeros(len(nodes) + 1)
    _fill_exact(tip_covariance, nodes, end, pending, sums, covariance)
    return covariance
