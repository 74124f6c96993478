"""Options for the local genealogies, and those of `cladescan trees`."""

from dataclasses import dataclass
from typing import Literal

from cladescan.options.run import Options

MAX_TREE_SAMPLES = 256


@dataclass(frozen=True, kw_only=True)
class BuilderOptions(Options):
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
