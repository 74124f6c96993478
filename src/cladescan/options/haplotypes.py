"""Options of `haplotypes`."""

from dataclasses import dataclass
from typing import Literal

from cladescan.core.errors import InputError
from cladescan.options.run import ReportOptions
from cladescan.options.study import StudyOptions

MAX_MARKERS = 200  # In one haplotype.


@dataclass(frozen=True, kw_only=True)
class HaplotypeOptions(ReportOptions, StudyOptions):
    """Which haplotypes are modelled, under which priors, and for how long."""

    markers: tuple[str, ...] = ()
    """A table's markers, or a genotype file's IDs or chrom:pos. Default: all."""
    region: str | None = None
    """Take the markers of a genotype file from here, such as chr20:1000000-1020000."""
    model: Literal["potts", "car", "bym"] = "potts"
    """Whose effects come first. The Potts model is always fitted, for the Bayes factor."""
    compare: bool = True
    """Beside the Potts model, fit CAR."""
    phased: bool = False
    """A table's a1 alleles all lie on one chromosome. Genotype files say this themselves."""
    missing_allele: tuple[str, ...] = ()
    """Codes of a missing allele in a table, besides NA, ?, -9 and an empty cell."""
    geno: float = 1.0
    """Drop markers at which more than this share of people is missing. Default: drop none."""
    mind: float = 1.0
    """Drop people who are missing at more than this share of the file's sites."""
    window: int | None = None
    """Slide a window of this many markers along them, and report on the best."""
    step: int = 1
    """Markers from one window to the next."""
    graph: Literal["nearest", "shared-allele", "allele-count", "genealogy"] = "nearest"
    """Neighbours: fewest differences, the paper's any allele in common, weighted by the number
    in common, or close in the genealogy of --panel."""
    cm_per_mb: float | None = None
    """With --graph genealogy: a constant recombination rate, instead of --map."""
    prior: Literal["default", "paper"] = "default"
    """The paper's vague priors hide moderate effects."""
    cluster_prior: Literal["geometric", "uniform", "poisson"] | None = None
    """Prior on the number of clusters. Default: geometric, or uniform with --prior paper."""
    poisson_mean: float = 1.0
    """The mean of --cluster-prior poisson, before it is cut to 1 .. --max-clusters."""
    max_clusters: int = 6
    """The most clusters that the Potts model may have."""
    chains: int = 4
    """Markov chains of each model."""
    max_sweeps: int = 100_000
    """Stop a chain at this length, even if the chains have not converged."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.split_at_commas("markers")
        object.__setattr__(self, "missing_allele", tuple(map(str, self.missing_allele)))
        self.require_between("window", 1, MAX_MARKERS)
        self.require_between("step", 1)
        if self.step != 1 and self.window is None:
            raise InputError("--step moves a window, so it needs --window.")
        self.require_between("poisson_mean", 0.01, 20)
        self.require_between("max_clusters", 2, 20)
        self.require_between("chains", 2, 64)
        self.require_between("max_sweeps", 40, 10**9)

    @property
    def smooth_model(self) -> str | None:
        """`car` or `bym`, if one is fitted."""
        if self.model == "potts":
            return "car" if self.compare else None
        return self.model
