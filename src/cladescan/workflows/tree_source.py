"""Where an analysis gets its trees: built on the fly, or loaded from files."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import contig_key
from cladescan.core.trees import LocalTrees
from cladescan.genealogy.builders import build_merges, check_size
from cladescan.genealogy.prior import branch_prior
from cladescan.options.trees import TreeOptions
from cladescan.workflows.tree_files import MatchedFile, match_file

if TYPE_CHECKING:
    from cladescan.prepare.reference import Reference


@dataclass(frozen=True, eq=False)
class TreeSource:
    """Trees on demand. It can be pickled, and shared between threads."""

    method: str = "paint"
    count: int = 1  # Trees at each position.
    prior: str = "length"
    seed: int = 1
    matched: tuple[MatchedFile, ...] = ()
    ne: float = TreeOptions.ne

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file.path for file in self.matched)

    def at(
        self, panel: Panel, genetic_map: GeneticMap, positions: np.ndarray, threads: int = 1
    ) -> list[LocalTrees]:
        """`count` trees at each position. `panel` must reach 1 Mb beyond them where it can."""
        positions = np.asarray(positions, np.int64)
        trees: list[tuple[np.ndarray, np.ndarray | None]] = []
        for file in self.matched:
            if contig_key(file.chrom) == contig_key(panel.variants.chrom):
                trees.append(file.at(positions))
        if self.matched and not trees:
            raise InputError(
                f"No --trees file holds chromosome {panel.variants.chrom}. Add one, or choose "
                "a chromosome with --region."
            )
        build = partial(build_merges, panel, genetic_map, positions, self.method, ne=self.ne)
        for sample in range(len(trees), self.count):
            trees.append((build(seed=self.seed, sample=sample, threads=threads), None))
        return [
            LocalTrees(positions, children, branch_prior(children, self.prior, times))
            for children, times in trees
        ]


def open_trees(reference: "Reference", options: TreeOptions, seed: int) -> TreeSource:
    """Check the options against the panel."""
    paths = [Path(file).absolute() for file in options.trees]
    if not paths:
        check_size(options.method, reference.num_haplotypes)
        return TreeSource(
            options.method, options.tree_samples, options.branch_prior, seed, ne=options.ne
        )
    if options.tree_samples > 1 or options.method != "paint":
        raise InputError(
            "--method and --tree-samples are for building trees; drop them or --trees."
        )
    matched = tuple(match_file(path, reference) for path in paths)
    counts = Counter(file.chrom for file in matched)
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} for {chrom}" for chrom, count in counts.items())
        raise InputError(f"Give as many --trees files for each chromosome; there are {found}.")
    return TreeSource("file", max(counts.values()), options.branch_prior, seed, matched)
