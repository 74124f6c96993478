"""The result of `cladescan trees`."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from cladescan.core.genotypes import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from tskit import TreeSequence


@dataclass(frozen=True, eq=False)
class TreesResult:
    """Trees of the panel's haplotypes on a grid. Tip i is panel haplotype i."""

    table: pl.DataFrame  # chrom, pos, cm: a row for each position.
    merges: np.ndarray  # int32 (tree samples, positions, N-1, 2): merge m makes node N+m.
    sequences: tuple["TreeSequence", ...]  # One for each tree sample, the builder's best first.
    samples: Samples  # Tips 2i and 2i+1 belong to sample i.
    method: str
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        """What the command prints."""
        chrom, pos = self.table["chrom"][0], self.table["pos"]
        each = "a tree" if len(self.merges) == 1 else f"{len(self.merges)} trees"
        lines = [
            f"Built {each} of {2 * len(self.samples):,} haplotypes at each of {len(pos):,} "
            f"positions, {chrom}:{pos[0]}-{pos[-1]} (method {self.method})."
        ]
        return "\n".join([*lines, *self.notes, *(f"Wrote {file}" for file in self.files)])

    def plot(self, position: int | None = None) -> "Figure":
        """Draw the tree nearest to a position; by default, the middle one."""
        grid = self.table["pos"].to_numpy()
        row = len(grid) // 2 if position is None else int(np.abs(grid - position).argmin())
        title = f"{self.table['chrom'][0]}:{grid[row]:,}"
        draw = import_module("cladescan.report.trees").draw_tree
        figure: Figure = draw(self.merges[0, row], self.samples.haplotype_names, title)
        return figure
