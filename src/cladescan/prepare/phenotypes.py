"""Traits with their covariates, from a study's own table and those that the options name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.traits import Trait
from cladescan.io.sample_files import SampleFile
from cladescan.io.table import listing
from cladescan.options.study import TraitOptions
from cladescan.prepare.columns import Column, JoinedTable, find_column
from cladescan.prepare.covariates import Covariate, adjusted, read_covariate
from cladescan.prepare.status import may_be_trait, read_trait


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """Traits of the people who have at least one."""

    people: np.ndarray  # Indexes into the samples.
    traits: list[Trait]  # A row for each of `people`.
    tables: list[JoinedTable]
    notes: list[str]

    def column(self, name: str, option: str = "Column") -> np.ndarray:
        """A column of any of the tables as text, empty if missing, for each of `people`."""
        column = find_column(name, self.tables, option)
        return column.per_person(column.labels())[self.people]

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each trait, its cases and controls or those measured, and those missing."""
        return {trait.name: trait_counts(trait) for trait in self.traits}


def trait_counts(trait: Trait) -> dict[str, int]:
    """The numbers of people that a trait has and lacks."""
    known, missing = int(trait.observed.sum()), int((~trait.observed).sum())
    if not trait.binary:
        return {"measured": known, "missing": missing}
    cases = int(np.nansum(trait.values))
    return {"cases": cases, "controls": known - cases, "missing": missing}


def _trait_columns(
    tables: list[JoinedTable], options: TraitOptions, others: Sequence[str], notes: list[str]
) -> list[Column]:
    """The named columns, or every one of the first table that can be a trait."""
    if options.pheno_name:
        return [find_column(name, tables, "--pheno-name") for name in options.pheno_name]
    taken = {name.casefold() for name in (*options.covar_name, *options.categorical, *others)}
    columns = tables[0].columns(tables[0].file.trait_names) if tables else []
    columns = [column for column in columns if column.name.casefold() not in taken]
    usable = [column for column in columns if may_be_trait(column, options)]
    passed = listing([column.name for column in columns if column not in usable])
    if not usable and options.pheno and len(columns) == 1 and not columns[0].missing().all():
        return columns
    if not usable:
        where = f"{tables[0].file.table.path} has none" if tables else "the genotype file has none"
        unread = f" (no numbers or status in {passed})" if passed else ""
        raise InputError(
            f"There is no trait to analyse: {where}{unread}. Give a table of traits with --pheno, "
            "or name a column with --pheno-name."
        )
    if passed:
        notes.append(f"Not analysed, as they hold neither numbers nor a status: {passed}.")
    return usable


def _covariates(
    own: list[JoinedTable],
    others: list[JoinedTable],
    options: TraitOptions,
    taken: Sequence[str],
    batch: str | None,
) -> list[Covariate]:
    """The named columns, or all those of the covariate tables (`own`) that are not `taken`."""
    tables = own + others
    columns = [find_column(name, tables, "--covar-name") for name in options.covar_name]
    if not columns:
        folded = {name.casefold() for name in taken}
        for joined in own:
            types = joined.file.types
            names = [name for name in joined.file.table.names if types.get(name, "C") in "CD"]
            columns += joined.columns([name for name in names if name.casefold() not in folded])
        if own and not columns:
            raise InputError(
                f"{own[0].file.table.path} has no column besides the traits. Say which columns "
                "are traits and which covariates with --pheno-name and --covar-name."
            )
    for column in columns:
        holders = [str(j.file.table.path) for j in own if j.file.table.find(column.name)]
        if len(holders) > 1:
            raise InputError(f"{' and '.join(holders)} both have {column.name}. Rename one.")
    factors = [find_column(name, tables, "--categorical") for name in options.categorical]
    names = [name.casefold() for name in (*options.categorical, batch or "")]
    columns += [factor for factor in factors if factor.name not in (c.name for c in columns)]
    return [read_covariate(column, column.name.casefold() in names) for column in columns]


def _checked(trait: Trait, size: int) -> Trait:
    """A trait that a program gave."""
    arrays = {"values": trait.values, "covariates": trait.covariates, "offset": trait.offset}
    floats = {k: np.asarray(v, np.float64) for k, v in arrays.items() if v is not None}
    for name, array in floats.items():
        if len(array) != size or np.isinf(array).any():
            raise InputError(
                f"The {name} of {trait.name} must be finite or NaN, with a row for each of the "
                f"study's {size:,} people; there are {len(array):,} rows."
            )
    trait = replace(trait, **floats)  # type: ignore[arg-type]
    if trait.binary and not np.isin(trait.values[trait.observed], (0, 1)).all():
        raise InputError(f"The binary trait {trait.name} must hold 0, 1 or NaN.")
    return trait


def _own_covariates(trait: Trait) -> list[Covariate]:
    if trait.covariates is None:
        return []
    columns = trait.covariates.reshape(len(trait.values), -1).T
    unnamed = (f"COVAR{n + 1}" for n in range(len(trait.covariate_names), len(columns)))
    return list(map(Covariate, (*trait.covariate_names, *unnamed), columns))


def _complete(
    trait: Trait, covariates: list[Covariate], eligible: np.ndarray, notes: list[str]
) -> Trait:
    """The trait for those eligible who have it, every covariate and any offset."""
    observed = eligible & trait.observed
    needed = covariates + ([] if trait.offset is None else [Covariate("the offset", trait.offset)])
    gaps = {covariate.name: observed & np.isnan(covariate.values) for covariate in needed}
    if lacking := [name for name, gap in gaps.items() if gap.any()]:
        lost = np.any(list(gaps.values()), axis=0)
        notes.append(
            f"{lost.sum():,} people are left out of {trait.name} for lack of {listing(lacking)}."
        )
        observed &= ~lost
    offset = None if trait.offset is None else np.where(observed, trait.offset, 0)
    trait = replace(trait, values=np.where(observed, trait.values, np.nan), offset=offset)
    if len(np.unique(trait.values[observed])) < 2:
        found = ", ".join(f"{count:,} {kind}" for kind, count in trait_counts(trait).items())
        cause = f" {notes[-1]}" if lacking else ""
        raise InputError(
            f"The trait {trait.name} does not vary among the people kept ({found}).{cause} "
            "Check its coding, or choose other traits with --pheno-name."
        )
    own = [covariate for covariate in covariates if covariate.name != trait.name]
    return adjusted(trait, own, notes)


@dataclass(frozen=True, eq=False)
class RawTraits:
    """Traits and covariates as read, with a row for each sample."""

    traits: list[Trait]
    covariates: list[Covariate]
    tables: list[JoinedTable]
    notes: list[str]

    def of(self, eligible: np.ndarray | None = None) -> Phenotypes:
        """Choose people trait by trait among the `eligible`, and tidy the covariates."""
        if eligible is None:
            eligible = np.ones(len(self.traits[0].values), bool)
        notes = list(self.notes)
        traits = [
            _complete(trait, _own_covariates(trait) + self.covariates, eligible, notes)
            for trait in self.traits
        ]
        people = np.flatnonzero(np.any([trait.observed for trait in traits], axis=0))
        return Phenotypes(people, [trait.take(people) for trait in traits], self.tables, notes)


def read_traits(
    samples: Samples,
    own: SampleFile | None,
    options: TraitOptions,
    given: Sequence[Trait] | None = None,
    not_traits: Sequence[str] = (),
    batch: str | None = None,
) -> RawTraits:
    """Read what the options ask for. `own` has a row for each sample, as have `given` traits.

    Unless named, `not_traits` are neither traits nor covariates, and `batch` can only be a factor.
    """
    pheno = [JoinedTable.read(options.pheno, samples, "PHENO")] if options.pheno else []
    covar = [JoinedTable.read(path, samples, "COVAR") for path in options.covar]
    notes = [
        f"{lacking:,} genotyped people have no row in {joined.file.table.path.name}."
        for joined in pheno + covar
        if (lacking := int((joined.rows < 0).sum()))
    ]
    tables = pheno + ([JoinedTable(own, np.arange(len(samples)))] if own else [])
    if given:
        traits = [_checked(trait, len(samples)) for trait in given]
    else:
        columns = _trait_columns(tables, options, [*not_traits, batch or ""], notes)
        traits = [read_trait(column, options, notes) for column in columns]
    if len(set(names := [trait.name for trait in traits])) < len(names):
        raise InputError(f"Two traits have the same name, among {listing(names)}.")
    covariates = _covariates(covar, tables, options, [*names, *not_traits], batch)
    return RawTraits(traits, covariates, pheno + covar + tables[len(pheno) :], notes)
