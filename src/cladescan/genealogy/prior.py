"""The prior chance that a causal mutation lies on each branch."""

import numpy as np

from cladescan.core.kernel import kernel


@kernel(allocates=False)
def add_upwards(children: np.ndarray, values: np.ndarray) -> None:
    """Set each inner node of `values` (trees, 2N-1) to the sum over the tips below it."""
    size = children.shape[1] + 1
    for tree in range(len(children)):
        for merge in range(size - 1):
            left, right = children[tree, merge, 0], children[tree, merge, 1]
            values[tree, size + merge] = values[tree, left] + values[tree, right]


def expected_times(size: int) -> np.ndarray:
    """Each node's mean coalescent time given its rank: Σ 2/(i(i-1)) over the epochs below it."""
    return np.concatenate([np.zeros(size), 2 / np.arange(size - 1, 0, -1) - 2 / size])


def parents(children: np.ndarray) -> np.ndarray:
    """int32 (trees, 2N-2): the node above each branch."""
    trees, merges, _ = children.shape
    parent = np.empty((trees, 2 * merges), np.int32)
    parent[np.arange(trees)[:, None, None], children] = merges + 1 + np.arange(merges)[:, None]
    return parent


def branch_prior(children: np.ndarray, kind: str, times: np.ndarray | None = None) -> np.ndarray:
    """float32 (trees, 2N-2), each row summing to 1.

    `length` is the expected length (Su et al. 2009), `uniform` is flat, and `rare` is the length
    over sqrt(p(1-p)) for a clade of frequency p (the weights of Madsen and Browning 2009).
    `times` (trees, 2N-1) replaces the expected times; a branch of length zero gets nothing.

    >>> print((9 * branch_prior(np.array([[[0, 1], [2, 3]]]), "length")).round())
    [[1. 1. 4. 3.]]
    """
    size = children.shape[1] + 1
    if times is None:
        times = np.broadcast_to(expected_times(size), (len(children), 2 * size - 1))
    weight = np.take_along_axis(times, parents(children), axis=1) - times[:, :-1]
    if kind == "uniform":
        weight = weight > 0
    elif kind == "rare":
        tips = np.ones((len(children), 2 * size - 1))
        add_upwards(children, tips)
        weight /= np.sqrt(tips[:, :-1] * (size - tips[:, :-1]))
    return (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)
