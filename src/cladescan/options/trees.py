"""Options for the local genealogies, and those of `cladescan trees`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cladescan.options.panel import PanelOptions
from cladescan.options.run import RunOptions

MAX_TREE_SAMPLES = 256


@dataclass(frozen=True, kw_only=True)
class BuilderOptions(PanelOptions):
    """How trees are built."""

    method: Literal["paint", "treesim"] = "paint"
    """Cluster the panel by who copies whom, or build the paper's greedy recombination graph."""
    tree_samples: int = 1
    """Trees at each position: the builder's best, then seeded samples."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("tree_samples", 1, MAX_TREE_SAMPLES)


@dataclass(frozen=True, kw_only=True)
class TreeOptions(BuilderOptions):
    """Which trees an analysis uses."""

    trees: tuple[str, ...] = ()
    """Use these tskit files instead of building trees. Files of one chromosome are averaged."""
    branch_prior: Literal["length", "uniform", "rare"] = "length"
    """Where a causal mutation is expected: by expected branch length, evenly, or on rare clades."""


@dataclass(frozen=True, kw_only=True)
class BuildTreesOptions(BuilderOptions, RunOptions):
    """Which trees to build and save."""

    spacing: int = 5000
    """Bases between trees."""
    out: Path | None = None
    """The tskit file to write. Further --tree-samples go beside it: F.2.trees, F.3.trees..."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("spacing", 1, 10**8)
