"""From covariate columns to a full-rank matrix for each trait."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.traits import Trait
from cladescan.io.table import listing
from cladescan.prepare.columns import Column

MAX_COVARIATES = 300  # Columns, counting a factor's indicators.
_COLLINEAR = 1e-10  # The share of a column's variance that earlier ones may leave.


@dataclass(frozen=True, eq=False)
class Covariate:
    """A value for each person, NaN if missing. A factor's values index its `levels`."""

    name: str
    values: np.ndarray
    levels: np.ndarray | None = None


def read_covariate(column: Column, categorical: bool) -> Covariate:
    """A column as numbers or, if it is text or declared so, as a factor."""
    if not categorical and column.kind != "D" and column.is_numeric():
        try:
            return Covariate(column.name, column.per_person(column.numbers()))
        except InputError as error:
            raise InputError(f"{error} If these are labels, say so with --categorical.") from None
    labels = column.per_person(column.labels())
    levels, codes = np.unique(labels.astype(str), return_inverse=True)
    return Covariate(column.name, np.where(labels == "", np.nan, codes), levels)


def _present_levels(covariate: Covariate, observed: np.ndarray) -> np.ndarray:
    """The codes of a factor's levels, the commonest first."""
    codes, counts = np.unique(covariate.values[observed], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")]


def _expanded(covariates: Sequence[Covariate], observed: np.ndarray) -> dict[str, np.ndarray]:
    """Numeric columns: a factor has an indicator for each level but its commonest."""
    codes = {c: _present_levels(c, observed) for c in covariates if c.levels is not None}
    widths = {c.name: len(codes[c]) - 1 if c in codes else 1 for c in covariates}
    if (total := sum(widths.values())) > MAX_COVARIATES:
        name = max(widths, key=widths.__getitem__)
        cause = f" {name} alone has {widths[name] + 1:,} levels." if widths[name] > 1 else ""
        raise InputError(
            f"The covariates make {total:,} columns, and the limit is {MAX_COVARIATES}.{cause} "
            "Choose fewer with --covar-name, or merge rare levels."
        )
    columns = {}
    for covariate in covariates:
        if covariate.levels is None or len(codes[covariate]) == 1:
            columns[covariate.name] = covariate.values
            continue
        for code in codes[covariate][1:]:
            columns[f"{covariate.name}={covariate.levels[int(code)]}"] = covariate.values == code
    return columns


def _independent(matrix: np.ndarray) -> np.ndarray:
    """Which columns add something to an intercept and those before them, by Cholesky's steps."""
    centred = matrix - matrix.mean(axis=0)
    left = centred.T @ centred
    whole, kept = left.diagonal().copy(), np.ptp(matrix, axis=0) > 0
    for column in np.flatnonzero(kept):
        kept[column] = left[column, column] > _COLLINEAR * whole[column]
        if kept[column]:
            left = left - np.outer(left[column], left[column] / left[column, column])
    return kept


def _check_separation(trait: Trait, covariates: Sequence[Covariate], notes: list[str]) -> None:
    cases, controls = trait.values == 1, trait.values == 0
    for covariate in covariates:
        ill, well = covariate.values[cases], covariate.values[controls]
        if covariate.levels is None and len(np.union1d(ill, well)) > 2:
            mixed = (covariate.values >= max(ill.min(), well.min())) & (
                covariate.values <= min(ill.max(), well.max())
            )
        else:
            mixed = np.isin(covariate.values, np.intersect1d(ill, well))
        if not mixed[trait.observed].any():
            raise InputError(
                f"The covariate {covariate.name} separates the cases of {trait.name} from its "
                "controls completely, which leaves nothing for genotypes to explain. Leave it out."
            )
        few_values = covariate.levels is not None or len(np.union1d(ill, well)) == 2
        if few_values and (alone := int((trait.observed & ~mixed).sum())):
            notes.append(
                f"{alone:,} people are in levels of {covariate.name} that hold only cases or only "
                f"controls of {trait.name} (separation), so they add nothing to its tests."
            )


def adjusted(trait: Trait, covariates: Sequence[Covariate], notes: list[str]) -> Trait:
    """The trait with these covariates, which everyone observed must have."""
    if not covariates:
        return replace(trait, covariates=None, covariate_names=())
    observed = trait.observed
    columns = _expanded(covariates, observed)
    matrix = np.column_stack(list(columns.values())).astype(np.float64)
    matrix[~observed] = 0
    if trait.binary:
        _check_separation(trait, covariates, notes)
    kept, names = _independent(matrix[observed]), np.array(list(columns), object)
    if not kept.all():
        notes.append(
            f"Covariates dropped for {trait.name} as constant or collinear with earlier ones: "
            f"{listing(names[~kept].tolist())}."
        )
    chosen = np.ascontiguousarray(matrix[:, kept]) if kept.any() else None
    return replace(trait, covariates=chosen, covariate_names=tuple(names[kept]))
