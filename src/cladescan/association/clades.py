"""The distinct branches of a run of trees, and the dosages of any sets of tips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladescan.copying.placement import Placement, Placer, batch_width
from cladescan.core.kernel import kernel
from cladescan.core.threads import thread_map
from cladescan.core.trees import LocalTrees
from cladescan.genealogy.prior import add_upwards

SAME_WITHIN_CM = 0.03  # One set of tips has nearly one dosage over such a stretch.


@dataclass(frozen=True, eq=False)
class Clades:
    """Distinct branches of a run of trees."""

    tips: np.ndarray  # bool (clades, tips).
    row: np.ndarray  # The position, among the trees', that stands for each.
    prior: np.ndarray  # Its share of the branch prior, over all trees and positions.


@kernel(allocates=False)
def _mark_tips(children: np.ndarray, node: int, below: np.ndarray) -> None:
    num_tips = len(children) + 1
    below[node] = True
    for parent in range(node, num_tips - 1, -1):
        if below[parent]:
            below[children[parent - num_tips, 0]] = below[children[parent - num_tips, 1]] = True


def split_keys(trees: LocalTrees) -> np.ndarray:
    """uint64 (positions, 2N-2): equal where two branches cut the tips the same way."""
    keys = np.zeros((len(trees), 2 * trees.num_tips - 1), np.uint64)
    keys[:, : trees.num_tips] = np.random.default_rng(0).integers(2**63, size=trees.num_tips)
    add_upwards(trees.children, keys)
    return np.minimum(keys[:, :-1], keys[:, -1:] - keys[:, :-1])


def distinct_clades(samples: Sequence[LocalTrees], cm: np.ndarray, limit: int) -> Clades:
    """Pool the prior of each split over nearby trees, and keep the `limit` with the most."""
    stretch = ((cm - cm[0]) // SAME_WITHIN_CM).astype(np.uint64)
    keys = np.stack([split_keys(trees) + stretch[:, None] for trees in samples], axis=1)
    prior = np.stack([trees.prior for trees in samples], axis=1).ravel()
    order = np.argsort(keys.ravel(), kind="stable")
    ranked = keys.ravel()[order]
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    mass = np.add.reduceat(prior[order].astype(float), starts)
    middles = order[(starts + np.r_[starts[1:], len(order)]) // 2]
    kept = np.argsort(-mass, kind="stable")[: min(limit, np.count_nonzero(mass))]
    kept = kept[np.argsort(middles[kept])]
    rows, sample_of, nodes = np.unravel_index(middles[kept], keys.shape)
    below = np.zeros((len(kept), keys.shape[2] + 1), bool)
    for row, sample, node, marks in zip(rows, sample_of, nodes, below, strict=True):
        _mark_tips(samples[sample].children[row], node, marks)
    tips = below[:, : samples[0].num_tips]
    # A split is named by its smaller side, which is the likelier to be the derived allele.
    tips = tips ^ (2 * tips.sum(axis=1, keepdims=True) > tips.shape[1])
    return Clades(tips, rows, mass[kept] / mass[kept].sum())


def tip_set_dosages(
    placement: Placement, tips: np.ndarray, stop_of: np.ndarray, threads: int = 1
) -> np.ndarray:
    """float32 (sets, people): the dosage of each set of tips at its own stop."""
    stops, slot_of = np.unique(stop_of, return_inverse=True)
    placement = placement.at_stops(stops)
    rows = [np.flatnonzero(slot_of == slot) for slot in range(len(stops))]
    members = [tips[own].astype(np.float32) for own in rows]
    dosages = np.empty((len(tips), placement.num_people), np.float32)
    width = batch_width(placement)

    def fill(thread: int) -> None:
        placer = Placer(placement, width)
        for person in range(thread * width, placement.num_people, threads * width):
            real = min(width, placement.num_people - person)
            for first, block in placer.blocks(person):
                for slot, loads in enumerate(block, first):
                    dosages[rows[slot], person : person + real] = members[slot] @ loads[:, :real]

    list(thread_map(fill, range(threads), threads))
    dosages += (2 * tips.mean(axis=1, keepdims=True)).astype(np.float32)
    return dosages
