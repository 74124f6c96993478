"""Traits and covariates, a row a person."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Trait:
    """One trait, with what it is adjusted for. NaN in `values` leaves a person out of it."""

    name: str
    values: np.ndarray  # float64 (people,). Binary: 1 is a case and 0 a control.
    binary: bool
    covariates: np.ndarray | None = None  # float64 (people, columns), with no intercept.
    covariate_names: tuple[str, ...] = ()
    offset: np.ndarray | None = None  # float64 (people,), added to the linear predictor.

    @property
    def observed(self) -> np.ndarray:
        """Who takes part in this trait's analysis."""
        return ~np.isnan(self.values)

    @property
    def adjusted(self) -> bool:
        """Whether its model has more than an intercept."""
        return self.offset is not None or (self.covariates is not None and self.covariates.size > 0)

    def take(self, people: np.ndarray) -> "Trait":
        """The trait of the chosen people."""
        covariates, offset = (a if a is None else a[people] for a in (self.covariates, self.offset))
        return replace(self, values=self.values[people], covariates=covariates, offset=offset)
