"""Local genealogies as flat arrays."""

from dataclasses import dataclass

import numpy as np

from cladescan.core.genotypes import Index


@dataclass(frozen=True, eq=False)
class LocalTrees:
    """One ranked binary tree of N panel haplotypes at each position.

    Nodes 0..N-1 are the tips. Merge m, counted from the present, makes node N+m, so the root is
    2N-2. Branch b is the one above node b. A polytomy is resolved by branches of prior zero.
    """

    positions: np.ndarray  # int64 (positions,).
    children: np.ndarray  # int32 (positions, N-1, 2): the two nodes that each merge joins.
    prior: np.ndarray  # float32 (positions, 2N-2): chance of a mutation on each branch; sums to 1.

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def num_tips(self) -> int:
        return int(self.children.shape[1]) + 1

    def take(self, rows: Index) -> "LocalTrees":
        """The trees at the chosen positions."""
        return LocalTrees(self.positions[rows], self.children[rows], self.prior[rows])

    def clades(self, row: int) -> np.ndarray:
        """bool (2N-2, N): the tips below each branch of one tree."""
        below = np.eye(2 * self.num_tips - 1, self.num_tips, dtype=bool)
        for node, (left, right) in enumerate(self.children[row].tolist(), self.num_tips):
            below[node] = below[left] | below[right]
        return below[:-1]
