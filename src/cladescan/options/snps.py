"""Options of `snps`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cladescan.options.run import ReportOptions
from cladescan.options.study import StudyOptions


@dataclass(frozen=True, kw_only=True)
class SnpsOptions(ReportOptions, StudyOptions):
    """How SNPs are tested, flagged and gathered into loci."""

    region: str | None = None
    """Test only this, such as 20 or chr20:1000000-2000000. Default: every autosome."""
    p_values: Literal["calibrated", "asymptotic"] = "calibrated"
    """Exact tails and likelihood ratios where asymptotic p-values fail, or the paper's forms."""
    significance: float = 5e-8
    """The p-value under which a SNP is a hit."""
    geno: float = 0.05
    """Flag SNPs at which more than this share of people is missing. They start no locus."""
    maf: float = 0.01
    """Flag SNPs whose minor allele is rarer than this. They start no locus."""
    missing_p: float = 1e-5
    """Flag SNPs whose missingness differs between cases and controls at this p-value."""
    batch: str | None = None
    """Column that names each person's batch. SNPs that differ between batches are flagged."""
    control_groups: str | None = None
    """Column that splits the controls into groups. SNPs that differ between them are flagged."""
    refit_p: float | None = None
    """With covariates or imputed data, refit the SNPs that the screen gives a smaller p-value.
    Default: 0.01, or 1 (every SNP) for up to 1,000 people."""
    known: Path | None = None
    """Known loci: BED, or a table with chrom, pos and name. Those within 250 kb are named."""
    track: Path | None = None
    """Genes (BED) or annotation scores (bedGraph) to draw under each regional plot."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("significance", 1e-300, 0.1)
        self.require_between("maf", 0, 0.5)
        self.require_between("refit_p", 0.001, 1)

    @property
    def threshold(self) -> float:
        """-log10 of the significance level."""
        return -math.log10(self.significance)
