"""Effects of mutations from real likelihood fits, averaged over where each may lie."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cladescan.association.null_model import NEARLY_FLAT
from cladescan.association.regression import Fit, fit_mode
from cladescan.association.search import Level, score_extension
from cladescan.association.terms import Terms
from cladescan.core.logspace import log_sum

CREDIBLE = 0.95
_MOST_REFITS = 16
_SAME_SIGNAL_R2 = 0.1  # Less correlated candidates are another allele, with another effect.
_NESTED_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Effect:
    """One mutation of a model, against carrying none of the model's mutations."""

    candidate: int
    beta: float
    low: float
    high: float
    credible: np.ndarray  # Candidates, likeliest first.
    probability: np.ndarray  # Of each of those, given the other mutations.
    log_bf: np.ndarray  # Of every candidate in this one's place, given the others.


class Refits:
    """Posterior modes with covariates, and Laplace's approximation to each Bayes factor."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._null = self._evidence(self.fit(np.empty(0, np.int64)))

    def fit(self, chosen: np.ndarray) -> Fit:
        """The chosen terms' coefficients come first."""
        model = self.terms.model
        design = np.column_stack((self.terms.centred[chosen].T, model.design))
        flat = np.full(model.design.shape[1], NEARLY_FLAT)
        precision = np.concatenate((1 / self.terms.effect_variance[chosen], flat))
        return fit_mode(design, model.y, model.predictor, precision, model.trait.binary)

    @staticmethod
    def _evidence(fit: Fit) -> float:
        return float(fit.log_posterior - np.linalg.slogdet(fit.precision)[1] / 2)

    def log_bf(self, chosen: np.ndarray, fit: Fit | None = None) -> float:
        """Of the chosen terms against none."""
        spread = np.log(self.terms.effect_variance[chosen]).sum() / 2
        return self._evidence(fit or self.fit(chosen)) - self._null - float(spread)

    def corrected(self, level: Level) -> Level:
        """Refit a level's best sets, and move its Bayes factor as theirs moved."""
        if not self.terms.model.trait.binary:
            return level  # A linear fit is the score model, less its allowance for heavy tails.
        log_prior = np.log(self.terms.prior[level.best]).sum(axis=1)
        real = np.array([self.log_bf(chosen) for chosen in level.best])
        change = log_sum(real + log_prior) - log_sum(level.best_log_bf + log_prior)
        order = np.argsort(-real - log_prior, kind="stable")
        return Level(level.log_bf + change, level.best[order], real[order])


def mixture_quantile(weights: np.ndarray, means: np.ndarray, sds: np.ndarray, p: float) -> float:
    """Of a mixture of normal distributions, by bisection."""
    parts = [NormalDist(mean, sd) for mean, sd in zip(means, sds, strict=True)]
    low, high = float((means - 6 * sds).min()), float((means + 6 * sds).max())
    for _ in range(30):
        middle = (low + high) / 2
        below = weights @ [part.cdf(middle) for part in parts] < p
        low, high = (middle, high) if below else (low, middle)
    return middle


def lies_within(terms: Terms, inner: int, outer: int) -> bool:
    """Whether chromosomes that carry `inner` nearly all carry the commoner `outer`."""
    p, q = terms.mean[[inner, outer]] / 2
    correlation = terms.correlation(inner)[outer]  # At most √(p(1-q) / q(1-p)), when nested.
    return bool(p < q and correlation > _NESTED_SHARE * np.sqrt(p * (1 - q) / (q * (1 - p))))


def in_place_of(terms: Terms, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's ln BF and posterior probability as the one mutation besides `others`."""
    log_bf = score_extension(terms)(others[None])[0].astype(np.float64)
    log_bf[others] = -np.inf
    log_weight = log_bf + np.log(terms.prior + 1e-30)
    return log_bf, np.exp(log_weight - log_sum(log_weight))


def estimate_effects(refits: Refits, chosen: np.ndarray) -> list[Effect]:
    """Each mutation of a model in turn, the others being held at their best candidates."""
    terms, model, effects = refits.terms, refits.terms.model, []
    for index, best in enumerate(chosen.tolist()):
        others = np.delete(chosen, index)
        log_bf, probability = in_place_of(terms, others)
        order = np.argsort(-probability, kind="stable")
        credible = order[: np.searchsorted(probability[order].cumsum(), CREDIBLE) + 1]

        correlation = terms.correlation(best)
        alike = credible[(correlation[credible] ** 2 >= _SAME_SIGNAL_R2) & (credible != best)]
        alike = np.concatenate(([best], alike))
        # A systematic sample of them stands for all, each with its share of the probability.
        shares = probability[alike].cumsum() / probability[alike].sum()
        picks = np.searchsorted(shares, (np.arange(_MOST_REFITS) + 0.5) / _MOST_REFITS)
        rows = []
        for pick, times in zip(*np.unique(picks, return_counts=True), strict=True):
            here = np.concatenate(([alike[pick]], others))
            fit = refits.fit(here)
            contrast = np.zeros(len(fit.coefficients))
            contrast[1 : len(here)] = [lies_within(terms, best, other) for other in others]
            contrast[0] = np.sign(correlation[here[0]])
            variance = contrast @ np.linalg.solve(fit.precision, contrast)
            if not model.trait.binary:
                variance *= ((model.y - fit.predictor) ** 2).sum() / (len(model.y) - len(contrast))
            weight = np.log(times) + refits.log_bf(here, fit) - log_bf[here[0]]
            rows.append((weight, contrast @ fit.coefficients, np.sqrt(variance)))
        weights, means, sds = np.array(rows).T
        weights, means, sds = (
            np.exp(weights - log_sum(weights)),
            means * model.unit,
            sds * model.unit,
        )
        tail = (1 - CREDIBLE) / 2
        low, high = (mixture_quantile(weights, means, sds, p) for p in (tail, 1 - tail))
        beta = float(weights @ means)
        effects.append(Effect(best, beta, low, high, credible, probability[credible], log_bf))
    return effects
