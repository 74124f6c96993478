"""One trait's scores for a set of dosages held whole, with their full covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cladescan.association.joint_tempering import jointly_tempered
from cladescan.association.moments import LEAST_UNEXPLAINED, score_rows
from cladescan.association.null_model import NullModel, make_design
from cladescan.association.score_model import single_log_bf

_PEOPLE_AT_ONCE = 20_000
_TYPICAL_HETEROZYGOSITY = 0.375  # At a frequency of a quarter.


@dataclass(frozen=True, eq=False)
class Terms:
    """Arrays have a row a term, and columns for the people whose trait is observed."""

    model: NullModel
    centred: np.ndarray  # float32 (terms, people).
    mean: np.ndarray
    u: np.ndarray  # Dᵀ(y - μ).
    covariance: np.ndarray  # float32 (terms, terms): of `u` under the null.
    prior: np.ndarray
    effect_variance: np.ndarray

    def __len__(self) -> int:
        return len(self.u)

    @cached_property
    def variance(self) -> np.ndarray:
        return np.maximum(np.diagonal(self.covariance), 1e-6)

    @cached_property
    def tempered(self) -> np.ndarray:
        """`u`, shrunk where its null is far from normal."""
        observed = self.model.trait.observed
        design = make_design([self.model]).of_people(observed)
        step = max(1, 2_000_000 // self.centred.shape[1])
        parts = (self.centred[first : first + step] for first in range(0, len(self), step))
        third, fourth = np.hstack([score_rows(design, part)[0].cumulants(0) for part in parts])
        return jointly_tempered(self.u, self.covariance, (third, fourth), self.model.prior_variance)

    def log_leads(self, u: np.ndarray) -> np.ndarray:
        """ln (prior × Bayes factor) of each term alone, for any rows of scores."""
        log_prior = np.log(self.prior + np.float32(1e-30))
        return single_log_bf(u, self.variance, self.effect_variance) + log_prior

    def correlation(self, rows: np.ndarray | int) -> np.ndarray:
        """Of these terms with every term, given the covariates."""
        scale = self.variance**-0.5
        return self.covariance[rows] * scale * np.asarray(scale[rows])[..., None]

    def take(self, rows: np.ndarray, prior: np.ndarray) -> "Terms":
        """The chosen terms, with a new prior."""
        return Terms(
            self.model,
            self.centred[rows],
            self.mean[rows],
            self.u[rows],
            self.covariance[rows].take(rows, 1),
            prior.astype(np.float32),
            self.effect_variance[rows],
        )


def make_terms(
    model: NullModel, dosages: np.ndarray, prior: np.ndarray, *, by_frequency: bool
) -> Terms:
    """With `by_frequency`, an effect's prior variance is σ² √(0.375 / 2p(1-p)), up to 9 σ².

    Rare alleles have larger effects, and a prior that denies it would halve their estimates.
    A term that does not vary, given the covariates, gets no prior: its score is rounding error.
    """
    centred = dosages.compress(model.trait.observed, axis=1)
    mean = centred.mean(axis=1)
    centred -= mean[:, None]
    projected = centred @ model.basis.astype(np.float32)
    covariance = -projected @ projected.T
    root_weight = np.sqrt(model.weight, dtype=np.float32)
    for first in range(0, len(root_weight), _PEOPLE_AT_ONCE):
        people = slice(first, first + _PEOPLE_AT_ONCE)
        scaled = centred[:, people] * root_weight[people]
        covariance += scaled @ scaled.T
    left = np.diagonal(covariance)
    varies = left > LEAST_UNEXPLAINED * (projected**2).sum(axis=1) + 1e-6
    covariance[~varies] = covariance[:, ~varies] = 0
    widening = np.sqrt(_TYPICAL_HETEROZYGOSITY / np.maximum(mean * (1 - mean / 2), 1e-9))
    widening = np.minimum(widening, 9) if by_frequency else np.ones_like(mean)
    u = centred @ model.residual.astype(np.float32) * varies
    variance = (model.prior_variance * widening).astype(np.float32)
    return Terms(model, centred, mean, u, covariance, prior.astype(np.float32) * varies, variance)
