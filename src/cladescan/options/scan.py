"""Options of the genealogy commands, `scan` and `locus`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cladescan.core.errors import InputError
from cladescan.options.panel import PlacementOptions
from cladescan.options.run import ReportOptions
from cladescan.options.study import StudyOptions
from cladescan.options.trees import TreeOptions

LOCUS_SPACING = 1000


@dataclass(frozen=True, kw_only=True)
class GenealogyOptions(ReportOptions, TreeOptions, PlacementOptions, StudyOptions):
    """What `scan` and `locus` share."""

    spacing: int = 5000
    """Base pairs between the positions at which trees are tested."""
    model: Literal["score", "counts"] = "score"
    """Score statistics, which take covariates, or the paper's tables of expected counts."""
    hmm: Literal["fast", "exact"] = "fast"
    """How an unphased study is placed: in time linear in the panel, or quadratic and exactly."""
    effect_sd: float | None = None
    """Prior sd of an effect. Default: 0.41 in log odds, or 0.225 residual sd of a quantity."""
    min_maf: float = 0.005
    """Report SNPs with at least this minor allele frequency in the study."""
    min_info: float = 0.3
    """Report imputed SNPs with at least this info score."""
    condition: tuple[str, ...] = ()
    """Adjust for these SNPs of the study or the panel, each an ID or CHROM:POS."""
    max_mutations: int = 3
    """The most mutations that a locus may hold."""
    null_draws: int = 2000
    """The most one-allele studies simulated for a locus's p_heterogeneity."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("spacing", 100, 10_000_000)
        self.require_between("effect_sd", 0.001, 5)
        self.require_between("min_maf", 0, 0.5)
        self.require_between("min_info", 0, 1)
        self.require_between("max_mutations", 2, 6)
        self.require_between("null_draws", 100, 1_000_000)


@dataclass(frozen=True, kw_only=True)
class LocusOptions(GenealogyOptions):
    """Options of `cladescan locus`."""

    spacing: int = LOCUS_SPACING
    """Base pairs between the positions at which trees are tested."""
    export: Literal["bgen", "gen"] | None = None
    """Write genotype probabilities for every branch of the focal tree."""
    color_by: tuple[str, ...] = ()
    """Colour the figure's haplotypes by their alleles at these panel SNPs (up to three)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.region is None:
            raise InputError("Give the locus with --region, such as 1:67600000-67800000.")
        if self.export and self.out is None:
            raise InputError("--export writes files, so it needs --out.")
        if len(self.color_by) > 3:
            raise InputError(f"--color-by takes up to three SNPs, not {len(self.color_by)}.")


@dataclass(frozen=True, kw_only=True)
class ScanOptions(GenealogyOptions):
    """Options of `cladescan scan`."""

    threshold: float = 4.0
    """A region is reported where any log10 Bayes factor passes this."""
    loci: bool = True
    """Follow up the strongest regions as `cladescan locus` does."""
    max_loci: int = 20
    """The most regions to follow up."""
    regions: Path | None = None
    """A BED file of regions to report and follow up, instead of those that pass the threshold."""
    shard: str | None = None
    """I/N: scan only share I of N, counted from 1. The same command without it gathers them."""
    scheduler: str | None = None
    """Run the windows on the workers of this Dask scheduler, such as tls://10.0.0.1:8786."""
    dry_run: bool = False
    """Only check the inputs, and estimate time, memory and disk."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("threshold", 0)
        self.require_between("max_loci", 0)
        index, count = self.share
        if not 1 <= index <= count:
            raise InputError(
                f"--shard is {self.shard!r}; expected I/N with I from 1 to N, such as 3/20."
            )
        if self.shard is not None and self.out is None:
            raise InputError("--shard saves its windows for a later run, so it needs --out.")
        if self.scheduler is not None and not re.fullmatch(r"\S+:\d+/?", self.scheduler):
            raise InputError(
                f"--scheduler is {self.scheduler!r}; expected an address like tls://10.0.0.1:8786."
            )

    @property
    def share(self) -> tuple[int, int]:
        """I and N of `shard`; zeros if it is not of that form."""
        if self.shard is None:
            return 1, 1
        found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", str(self.shard))
        return (int(found[1]), int(found[2])) if found else (0, 0)
