"""Average linkage by the nearest-neighbour chain, in O(N²)."""

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, lane_min, load, splat, where_less
from cladescan.core.simd_tiles import lane_numbers

FAR = np.float32(1e30)  # The distance to oneself, to padding and to merged clusters.


@kernel(inline=True)
def _nearest(distance: np.ndarray, row: int) -> tuple[int, float]:
    """The first column with the least value in a row, and that value."""
    width = distance.shape[1]
    least, where = splat(FAR), splat(0)
    for start in range(0, width, LANES):
        values = load(distance, row * width + start)
        where = where_less(values, least, start, where)
        least = where_less(values, least, values, least)
    value = lane_min(least)
    return int(lane_min(where_less(value, least, FAR, where + lane_numbers()))), value


@kernel(reorder=True)
def average_linkage(distance: np.ndarray, children: np.ndarray, heights: np.ndarray) -> None:
    """Fill `children` (N-1, 2) and `heights` (N-1,), in the order found, not the order of height.

    `distance` is float32 (N or more, N padded to 16), symmetric, FAR on the diagonal and in the
    padding; it is overwritten. Writing a merged cluster's column would miss the cache N times,
    so each row replays the merges that it has missed when it is next read.
    """
    size = len(heights) + 1
    node, weight = np.empty(size, np.int32), np.empty(size, np.float32)
    seen, chain = np.empty(size, np.int32), np.empty(size + 1, np.int32)
    kept, dropped = np.empty(size, np.uint32), np.empty(size, np.uint32)
    share, link = np.empty(size, np.float32), np.empty(size + 1, np.float32)
    for tip in range(size):
        node[tip], weight[tip], seen[tip] = tip, 1, 0
    merges = length = 0
    while merges < size - 1:
        if length == 0:  # Row 0 is never dropped.
            chain[0], link[0], length = 0, FAR, 1
        for row in chain[max(length - 2, 0) : length]:
            values = distance[row]
            for merge in range(np.uint32(seen[row]), np.uint32(merges)):
                a, b = kept[merge], dropped[merge]
                values[a] += share[merge] * (values[b] - values[a])
                values[b] = FAR
            seen[row] = merges
        top = chain[length - 1]
        nearest, gap = _nearest(distance, top)
        # Rounding leaves the matrix slightly asymmetric, which must not let the chain loop.
        extends = gap < link[length - 1]
        if extends:
            for step in range(length):
                extends &= chain[step] != nearest
        if extends:
            chain[length], link[length] = nearest, gap
            length += 1
            continue
        first, second = min(top, chain[length - 2]), max(top, chain[length - 2])
        height = link[length - 1]
        for side, row in enumerate((first, second)):
            children[merges, side] = node[row]
            if node[row] >= size:
                height = max(height, heights[node[row] - size])
        weight[first] += weight[second]
        part = weight[second] / weight[first]
        values, others = distance[first], distance[second]
        for column in range(len(values)):
            values[column] += part * (others[column] - values[column])
        values[first] = values[second] = FAR
        heights[merges], kept[merges], dropped[merges], share[merges] = height, first, second, part
        node[first] = size + merges
        merges += 1
        seen[first] = merges
        length -= 2


def in_order_of_height(children: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Renumber the merges (trees, N-1, 2) from the lowest up; ties keep their order."""
    trees, merges = heights.shape
    order, each = np.argsort(heights, axis=1, kind="stable"), np.arange(trees)[:, None]
    label = np.tile(np.arange(2 * merges + 1, dtype=np.int32), (trees, 1))
    label[each, merges + 1 + order] = np.arange(merges + 1, 2 * merges + 1)
    pairs = label[each[..., None], children[each, order]]
    first, second = pairs[..., 0], pairs[..., 1]
    return np.stack([np.minimum(first, second), np.maximum(first, second)], axis=-1)
