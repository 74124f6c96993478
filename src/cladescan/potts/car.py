"""The CAR model and its BYM form: priors, and the coordinates in which they are sampled.

Levels are an intercept plus sigma L x, with x standard normal and L L' the prior covariance.
Turning x to the eigenvectors of the likelihood's information makes the normal approximation
diagonal for every sigma at once. The sampler works on the standardised deviations from that
approximation, which are nearly independent of sigma and of each other, and corrects it exactly.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cladescan.association.regression import expit
from cladescan.potts.car_moves import Bases, log_scale_prior, run
from cladescan.potts.convergence import Draws
from cladescan.potts.diplotypes import COVARIATE_PRECISION, Diplotypes, effects_of
from cladescan.potts.graph import components

BYM_SHARES = (np.arange(6) + 0.5) / 6  # Equally likely shares of the variance that is spatial.
MAX_LEAPS = 32
_LOG_SCALES = np.linspace(-6, 2, 161)


def car_covariance(weights: np.ndarray, scaled: bool = True) -> np.ndarray:
    """The generalised inverse of D - W, each piece scaled to unit geometric-mean variance.

    In a graph of several pieces, each piece's mean has an independent term of variance 1.
    """
    piece = components(weights)
    covariance = (piece[:, None] == piece) * float(piece.any())
    for origin in np.flatnonzero(np.bincount(piece) > 1):
        block = np.ix_(piece == origin, piece == origin)
        links, level = weights[block], 1 / np.count_nonzero(piece == origin)
        inverse = np.linalg.inv(np.diag(links.sum(axis=1)) - links + level) - level
        covariance[block] += inverse / (np.exp(np.log(np.diag(inverse)).mean()) if scaled else 1)
    return covariance


@dataclass(frozen=True, eq=False)
class CarModel:
    """What the chains of one fit share."""

    data: Diplotypes
    bases: Bases
    shares: np.ndarray


def car_model(
    data: Diplotypes, weights: np.ndarray, *, bym: bool = False, paper: bool = False
) -> CarModel:
    """sigma is half-normal(1); with `paper`, 1/sigma^2 is Gamma(0.5, 0.0005), unscaled."""
    variances, directions = np.linalg.eigh(car_covariance(weights, scaled=not paper))
    shares = BYM_SHARES if bym else np.ones(1)
    roots = [directions * np.sqrt(s * np.maximum(variances, 0) + 1 - s) for s in shares]
    size = data.num_haplotypes
    point = np.r_[np.full(size, data.null_intercept / data.ploidy), data.null_slopes]
    for _ in range(12):  # Newton steps, each at the sigma that then looks best.
        information, pull = _expansion(data, point)
        basis = _Basis.of(information, pull, roots[len(roots) // 2], paper)
        step = basis.mode() - point
        point += step / max(1, np.abs(step).max() / 1.5)
        if np.abs(step).max() < 0.05:
            break
    fitted = [_Basis.of(information, pull, root, paper) for root in roots]
    bases = Bases(
        np.stack([basis.transform for basis in fitted]),
        np.stack([basis.rotation for basis in fitted]),
        np.stack([basis.information for basis in fitted]),
        np.stack([basis.pull for basis in fitted]),
        np.array([basis.log_scale for basis in fitted]),
        float(np.mean([basis.log_scale_spread for basis in fitted])),
        paper,
    )
    return CarModel(data, bases, shares)


def _expansion(data: Diplotypes, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J and b of ln likelihood = b'p - p'Jp/2, about `point`: levels, then slopes.

    It treats expected copies as known, which matters only to the sampler's efficiency.
    """
    groups, size = data.groups, data.num_haplotypes
    predictor = data.dosage @ point[:size] + groups.covariates @ point[size:]
    risk = expit(predictor + groups.offset)
    variance = data.sizes * risk * (1 - risk)
    working = groups.cases - data.sizes * risk + variance * predictor
    weighted = (sparse.diags_array(variance) @ data.dosage).T
    cross = weighted @ groups.covariates
    slopes = groups.covariates.T * variance @ groups.covariates
    slopes += COVARIATE_PRECISION * np.eye(len(slopes))
    information = np.block([[(weighted @ data.dosage).toarray(), cross], [cross.T, slopes]])
    return information, np.r_[data.dosage.T @ working, working @ groups.covariates]


@dataclass(frozen=True, eq=False)
class _Basis:
    """Coordinates: one a haplotype with prior N(0, sigma^2), then the intercept's and slopes'."""

    transform: np.ndarray  # (coordinates, levels and slopes)
    rotation: np.ndarray
    information: np.ndarray
    pull: np.ndarray
    log_scale: float
    log_scale_spread: float

    @classmethod
    def of(
        cls, information: np.ndarray, pull: np.ndarray, root: np.ndarray, paper: bool
    ) -> "_Basis":
        size = len(root)
        fixed = np.eye(len(pull))[:, size - 1 :]
        fixed[:size, 0] = 1
        fixed = fixed @ np.linalg.inv(np.linalg.cholesky(fixed.T @ information @ fixed)).T
        random = np.r_[root, np.zeros((len(pull) - size, size))]
        random -= fixed @ (fixed.T @ information @ random)
        strength, rotation = np.linalg.eigh(random.T @ information @ random)
        strength = np.maximum(strength, 0)
        transform = np.ascontiguousarray(np.column_stack([random @ rotation, fixed]).T)
        pull = transform @ pull
        variance = np.exp(2 * _LOG_SCALES)[:, None]
        gain = 1 + strength * variance
        density = np.sum(pull[:size] ** 2 * variance / gain - np.log(gain), axis=1) / 2
        density += [log_scale_prior(value, paper) for value in _LOG_SCALES]
        chance = np.exp(density - density.max())
        centre = np.average(_LOG_SCALES, weights=chance)
        spread = np.sqrt(np.average((_LOG_SCALES - centre) ** 2, weights=chance))
        strength = np.r_[strength, np.ones(fixed.shape[1])]
        return cls(transform, rotation.T.copy(), strength, pull, centre, max(spread, 0.03))

    def mode(self) -> np.ndarray:
        shrunk = np.arange(len(self.pull)) < len(self.rotation)
        return (
            self.pull / (self.information + shrunk * np.exp(-2 * self.log_scale)) @ self.transform
        )


class CarChain:
    """One chain, started at twice the approximation's spread."""

    monitored = ("effect", "scale", "baseline", "slope")

    def __init__(self, model: CarModel, rng: np.random.Generator) -> None:
        self.model, self.rng, self.leaps = model, rng, 1
        bases = model.bases
        self.deviation = rng.normal(0, 2, len(bases.pull[0]))
        share = rng.integers(len(model.shares))
        log_scale = bases.log_scale[share] + 2 * bases.log_scale_spread * rng.standard_normal()
        self.hyper = np.array([min(log_scale, 1.0), share])

    def warm_up(self, sweeps: int) -> None:
        """Find the fewest leapfrog steps that are mostly accepted."""
        for _ in range(10):
            accepted = self._advance(max(sweeps // 10, 1), 1)[1]
            if accepted < 0.65:
                self.leaps = min(self.leaps + (self.leaps + 1) // 2, MAX_LEAPS)
            elif accepted > 0.92:
                self.leaps = max(self.leaps * 3 // 4, 1)

    def draw(self, count: int, thin: int) -> Draws:
        """Keep every `thin`th of the next sweeps."""
        values, data = self._advance(count, thin)[0], self.model.data
        level, slopes = np.split(values[:, 2:], [data.num_haplotypes], axis=1)
        return {
            **effects_of(level, slopes, data),
            "scale": np.exp(values[:, 0]),
            "spatial_share": self.model.shares[values[:, 1].astype(int)],
        }

    def _advance(self, count: int, thin: int) -> tuple[np.ndarray, float]:
        bases, groups = self.model.bases, self.model.data.groups
        values = np.empty((count, 2 + bases.transform.shape[2]))
        rate = run(groups, bases, self.deviation, self.hyper, self.leaps, thin, self.rng, values)
        return values, rate
