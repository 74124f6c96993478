"""Each trait's model without genotypes, and the per-person columns that scores are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cladescan.association.regression import expit, fit_mode
from cladescan.core.errors import InputError
from cladescan.core.traits import Trait

# The spread of the log odds ratio under the paper's Beta(20, 30) penetrances.
BINARY_EFFECT_SD = (1 / 6) ** 0.5
# The same effect on a logistic liability, whose sd is π / √3.
QUANTITATIVE_EFFECT_SD = BINARY_EFFECT_SD * 3**0.5 / np.pi
NEARLY_FLAT = 1e-6  # Keeps the fit finite when a covariate's level has only cases or controls.


@dataclass(frozen=True, eq=False)
class NullModel:
    """Arrays have a row for each person whose trait is observed."""

    trait: Trait
    design: np.ndarray  # Orthogonal columns of mean square 1; the first is the intercept.
    y: np.ndarray  # A quantitative trait is scaled to unit residual variance.
    predictor: np.ndarray
    unit: float  # The trait's own units in one unit of `y`.
    prior_variance: float  # σ² of an effect on `y`.

    @cached_property
    def mean(self) -> np.ndarray:
        return expit(self.predictor) if self.trait.binary else self.predictor

    @property
    def residual(self) -> np.ndarray:
        return self.y - self.mean

    @property
    def weight(self) -> np.ndarray:
        return self.mean * (1 - self.mean) if self.trait.binary else np.ones(len(self.y))

    @cached_property
    def basis(self) -> np.ndarray:
        """Q = W X (XᵀWX)^-½, so that V = DᵀWD - |QᵀD|². Its first column is w / √Σw."""
        weighted = self.design * self.weight[:, None]
        return np.linalg.solve(np.linalg.cholesky(self.design.T @ weighted), weighted.T).T


def fit_null(trait: Trait, effect_sd: float | None = None) -> NullModel:
    """Regress a trait on its covariates."""
    observed = trait.observed
    y = trait.values[observed]
    offset = np.zeros(len(y)) if trait.offset is None else trait.offset[observed]
    design = np.ones((len(y), 1))
    if trait.covariates is not None and trait.covariates.size:
        centred = trait.covariates[observed] - trait.covariates[observed].mean(axis=0)
        axes, sizes, _ = np.linalg.svd(centred / (centred.std(axis=0) + 1e-300), False)
        design = np.column_stack((design, axes[:, sizes > 1e-7 * len(y) ** 0.5] * len(y) ** 0.5))
    if len(y) <= design.shape[1] + 1:
        raise InputError(f"Trait {trait.name!r} has {len(y)} people: too few for its covariates.")
    if trait.binary:
        fit = fit_mode(design, y, offset, np.full(design.shape[1], NEARLY_FLAT), binary=True)
        predictor, unit, usual_sd = fit.predictor, 1.0, BINARY_EFFECT_SD
    else:
        predictor = offset + design @ (design.T @ (y - offset)) / len(y)
        unit = float(np.sqrt(((y - predictor) ** 2).sum() / (len(y) - design.shape[1])))
        usual_sd = QUANTITATIVE_EFFECT_SD
    unexplained = y - (expit(predictor) if trait.binary else predictor)
    if unexplained.std() <= 1e-5 * y.std() or y.std() == 0:
        raise InputError(
            f"Trait {trait.name!r} is constant or is fully determined by its covariates, so no "
            "genotype could explain any of it. Check that the trait is not among the covariates."
        )
    return NullModel(trait, design, y / unit, predictor / unit, unit, (effect_sd or usual_sd) ** 2)


@dataclass(frozen=True, eq=False)
class TraitGroup:
    """Traits with the same people, weights and covariates. They share every variance."""

    members: list[int]  # Indexes into the list of models.
    models: list[NullModel]
    basis: slice  # Its columns of `Design.columns`.
    residuals: slice
    average: slice  # One column that averages over its people; none if their weights are equal.
    weight_sums: np.ndarray  # (3,): the sums of its rows of `Design.weights`.
    shape_factors: np.ndarray  # (traits, 2): these times Σ w3 D³ and Σ w4 D⁴ give κ3 and κ4.


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that loads are multiplied by. Whoever a trait leaves out has zeros."""

    groups: list[TraitGroup]
    columns: np.ndarray  # float32 (people, columns): each group's basis Q and residuals y - μ.
    weights: np.ndarray  # float32 (groups, 3, people): the 2nd, 3rd and 4th cumulants of each y.

    @property
    def num_traits(self) -> int:
        return sum(len(group.members) for group in self.groups)

    def of_people(self, people: np.ndarray) -> "Design":
        """The same design without people whom no trait observes; `people` marks the rest."""
        return Design(self.groups, self.columns[people], self.weights[:, :, people])


def _share_variances(a: NullModel, b: NullModel) -> bool:
    return (
        not (a.trait.binary or b.trait.binary)
        and np.array_equal(a.trait.observed, b.trait.observed)
        and np.array_equal(a.design, b.design)
    )


def make_design(models: Sequence[NullModel]) -> Design:
    """Group the traits and lay out their columns."""
    memberships: list[list[int]] = []
    for index, model in enumerate(models):
        like = [group for group in memberships if _share_variances(models[group[0]], model)]
        like[0].append(index) if like else memberships.append([index])
    num_people = len(models[0].trait.values)
    groups, blocks, start = [], [], 0
    weights = np.zeros((len(memberships), 3, num_people), np.float32)
    for members, cumulants in zip(memberships, weights, strict=True):
        chosen = [models[index] for index in members]
        lead, observed = chosen[0], chosen[0].trait.observed
        residuals = np.column_stack([model.residual for model in chosen])
        if lead.trait.binary:
            w = lead.weight
            cumulants[:, observed] = w, w * (1 - 2 * lead.mean), w * (1 - 6 * w)
            factors = np.ones((1, 2))
        else:  # Residuals are taken as draws from their own distribution.
            cumulants[:, observed] = 1
            factors = np.column_stack(((residuals**3).mean(0), (residuals**4).mean(0) - 3))
        average = np.full((len(lead.y), int(np.ptp(lead.weight) > 0)), 1 / len(lead.y))
        parts = lead.basis, residuals, average
        edges = (start + np.cumsum([0, *(part.shape[1] for part in parts)])).tolist()
        blocks.append(np.zeros((num_people, edges[-1] - start), np.float32))
        blocks[-1][observed] = np.hstack(parts)
        basis, own, plain = map(slice, edges, edges[1:])
        sums = cumulants.sum(axis=1, dtype=np.float64)
        groups.append(TraitGroup(members, chosen, basis, own, plain, sums, factors))
        start = edges[-1]
    return Design(groups, np.hstack(blocks), weights)
