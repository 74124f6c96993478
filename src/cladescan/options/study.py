"""Options that say who is studied, for what, and at which sites. The names are PLINK 2's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cladescan.options.run import Options


@dataclass(frozen=True, kw_only=True)
class TraitOptions(Options):
    """Where traits and covariates come from."""

    pheno: Path | None = None
    """Table of traits, joined by ID. Default: the .fam, .psam or .sample file."""
    pheno_name: tuple[str, ...] = ()
    """Trait columns to analyse. Default: all."""
    covar: tuple[Path, ...] = ()
    """Tables of covariates, joined by ID."""
    covar_name: tuple[str, ...] = ()
    """Covariate columns. Default: every column of the --covar tables."""
    categorical: tuple[str, ...] = ()
    """Covariates whose numbers are labels, such as a centre."""
    zero_one: Annotated[bool, Parameter(name="--1", negative=())] = False
    """Controls are 0 and cases 1, instead of 1 and 2."""
    case_code: str | None = None
    """The value that marks a case, where a trait has two other codes."""
    loco: Path | None = None
    """regenie's _pred.list or .loco file: an offset that allows for relatives."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("pheno_name", "covar_name", "categorical"):
            self.split_at_commas(name)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(TraitOptions):
    """Which people and sites of a genotype file are used."""

    sample: Path | None = None
    """The .sample, .fam or .psam file, if it does not lie beside the genotypes."""
    controls: Path | None = None
    """Genotypes of the controls, where the study's own file holds only the cases."""
    keep: Path | None = None
    """Use only the people in this list of IDs."""
    remove: Path | None = None
    """Leave out the people in this list of IDs."""
    extract: Path | None = None
    """Use only the variants in this list of IDs or positions."""
    exclude: Path | None = None
    """Leave out the variants in this list of IDs or positions."""
    geno: float = 0.05
    """Drop sites at which more than this share of people is missing."""
    mind: float = 0.1
    """Drop people who are missing at more than this share of the file's sites."""
    missing_p: float = 1e-5
    """Drop sites whose missingness differs between cases and controls at this p-value."""
    batch: str | None = None
    """Column that names each person's batch. Sites that differ between batches are dropped."""
    batch_p: float = 1e-5
    """The p-value at which a site differs between batches."""
    autosome_num: int = 22
    """Autosomes of the species. The next four numbers mean X, Y, XY and MT, which are skipped."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("geno", "mind", "missing_p", "batch_p"):
            self.require_between(name, 0, 1)
        self.require_between("autosome_num", 1)
