"""One allele or several? A test against the null of one imperfectly tagged allele.

Traits are simulated for the study's own people. Each draw takes an allele from the posterior of
the one-mutation model, at its fitted strength. Where a person's genotype at that allele is in
doubt, the truth departs from the dosage. The departure has the variance of that doubt and is
shared by people with like haplotypes, so other candidates can pick part of it up. A well-tagged
allele therefore leaves little for a second term, and a strong, poorly tagged one leaves much.
"""

import numpy as np

from cladescan.association.pair_odds import NEAR_BASES, Pairs, log_pair_odds, padded
from cladescan.association.terms import Terms
from cladescan.core.logspace import log_sum

LEVEL = 0.05
LEAST_VARIANCE = 1e-3  # Of a score that can be tested.
_ALIKE_R2 = 0.99
# Only half of the error's variance goes with single haplotypes, hence √2. Loci vary around that.
_ERROR_SCALE, _ERROR_LOG_SD = 2**0.5, 0.2
_MEMBERSHIP_DOUBT = 0.02  # Variance for each copy carried: the clade itself may be a little off.
_FIELD_TERMS = 10
_SLACK = 1.5  # Leftover signal is heavy-tailed, so a score is discounted by more than its mean.
_LEAD_RIDGE = 1 / 12  # Times 1/σ². A shrunken lead would leave signal for any proxy of it.
_BATCH = 100
_ENOUGH_EXCEEDING = 25  # Besag and Clifford's rule: stop once the p-value is plainly large.
_POWER = 0.8


def _merge_alike(terms: Terms, preference: np.ndarray) -> tuple[Terms, np.ndarray]:
    """Pool the prior of near copies on the preferred one; and the rows that are left."""
    # What a copy could add to the strongest signal stays under one unit of χ².
    least_r2 = max(_ALIKE_R2, 1 - 1 / max(float((terms.u**2 / terms.variance).max()), 1))
    owner = np.where(terms.variance > LEAST_VARIANCE, -1, len(terms))
    for row in np.lexsort((-terms.prior, -preference)):
        if owner[row] < 0:
            owner[(owner < 0) & (terms.correlation(row) ** 2 > least_r2)] = row
            owner[row] = row
    rows = np.flatnonzero(owner == np.arange(len(terms)))
    return terms.take(rows, np.bincount(owner, terms.prior)[rows]), rows


class OneAlleleNull:
    """The null of one locus and trait.

    Of near copies, that with the highest `preference` stays. It is zero for branches alone.
    """

    def __init__(
        self, terms: Terms, pos: np.ndarray, preference: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.terms, rows = _merge_alike(terms, preference)
        terms, self.rng, self._pos = self.terms, rng, pos[rows]
        model = terms.model
        self._ridge = _LEAD_RIDGE / model.prior_variance
        self._weight = model.weight.astype(np.float32)
        self._basis = model.basis.astype(np.float32)
        log_leads = terms.log_leads(terms.u).astype(np.float64)
        self._posterior = np.exp(log_leads - log_sum(log_leads))
        self._fields = self._draw_fields()
        alleles, shifts = self._draw_alleles()
        leftover = self._scores(shifts - self._tagged(alleles))
        own = leftover[np.arange(_BATCH), alleles] / terms.variance[alleles]
        leftover -= terms.covariance[alleles] * own[:, None]
        self._pairs = Pairs(
            covariance=padded(terms.covariance),
            variance=padded(terms.variance),
            prior=padded(terms.prior),
            effect_variance=padded(terms.effect_variance),
            slack=padded(_SLACK * (leftover**2).mean(axis=0)),
            known=padded(preference[rows] > 0),
            place=padded((self._pos - self._pos.min()) / NEAR_BASES),
        )
        self.observed = float(self.log_odds(terms.u[None])[0])

    def _draw_fields(self) -> np.ndarray:
        """Random functions of a person's haplotypes, which scale the error of a dosage."""
        terms, shape = self.terms, (_BATCH, _FIELD_TERMS)
        prior = terms.prior.astype(np.float64)
        chosen = self.rng.choice(len(terms), shape, p=prior / prior.sum())
        sizes = self.rng.standard_normal(shape, np.float32)
        fields = np.stack(
            [size @ terms.centred[rows] for size, rows in zip(sizes, chosen, strict=True)]
        )
        factors = _ERROR_SCALE * self.rng.lognormal(0, _ERROR_LOG_SD, (_BATCH, 1))
        return fields * (
            factors.astype(np.float32) / (fields.std(axis=1, keepdims=True) + np.float32(1e-9))
        )

    def _effects(self, alleles: np.ndarray) -> np.ndarray:
        return (self.terms.u[alleles] / (self.terms.variance[alleles] + self._ridge))[:, None]

    def _tagged(self, alleles: np.ndarray) -> np.ndarray:
        return self._effects(alleles) * self._weight * self.terms.centred[alleles]

    def _draw_alleles(self) -> tuple[np.ndarray, np.ndarray]:
        """Alleles, and how far each moves every person's expected trait."""
        terms = self.terms
        alleles = self.rng.choice(len(terms), _BATCH, p=self._posterior)
        centred = terms.centred[alleles]
        dosage = np.maximum(centred + terms.mean[alleles, None], 0)
        fraction = dosage - np.floor(dosage)
        error = np.sqrt(fraction * (1 - fraction) + _MEMBERSHIP_DOUBT * dosage)
        # Doubt about one chromosome must not lend an error to whatever the other one is.
        error -= error.mean(axis=1, keepdims=True) / 2
        error *= self._fields[self.rng.permutation(_BATCH)]
        # The fitted effect already holds whatever part of the error goes with the dosage.
        along = np.einsum("dk,dk->d", error, centred) / np.einsum("dk,dk->d", centred, centred)
        error += centred * (1 - along[:, None])
        return alleles, self._effects(alleles) * self._weight * error

    def _scores(self, residuals: np.ndarray) -> np.ndarray:
        """U for each row of y - μ, as if the covariates had been fitted again."""
        fitted = (residuals / np.maximum(self._weight, 1e-12)) @ self._basis
        return (residuals - fitted @ self._basis.T) @ self.terms.centred.T

    def draw(self) -> np.ndarray:
        """The scores (draws, terms) of one batch of studies."""
        model = self.terms.model
        alleles, shifts = self._draw_alleles()
        if model.trait.binary:
            mean = model.mean.astype(np.float32)
            residuals = (self.rng.random(shifts.shape, np.float32) < mean + shifts) - mean
        else:
            noise = model.residual.astype(np.float32)
            residuals = shifts + noise[self.rng.integers(len(noise), size=shifts.shape)]
        return self._scores(residuals)

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """The statistic of each row of scores."""
        out, log_leads = np.empty(len(scores)), self.terms.log_leads(scores).astype(np.float32)
        log_pair_odds(self._pairs, self._ridge, padded(scores), log_leads, out)
        return out

    def test(self, most_draws: int) -> tuple[float, float]:
        """The p-value, and the statistic's critical value."""
        null = np.empty(0)
        while len(null) < most_draws and (null >= self.observed).sum() < _ENOUGH_EXCEEDING:
            null = np.concatenate((null, self.log_odds(self.draw())))
        p_value = (1 + (null >= self.observed).sum()) / (1 + len(null))
        return float(p_value), float(np.quantile(null, 1 - LEVEL))

    def unseen_effect(self, frequency: float, critical: float) -> float:
        """The effect at which a second allele near this frequency is found four times in five.

        The allele is one of the candidates. Infinite if no effect would do; NaN if none is near.
        """
        terms, draws = self.terms, self.draw()
        near = abs(np.log(np.maximum(terms.mean, 1e-9) / 2 / frequency)) < np.log(1.5)
        near &= terms.correlation(int(self._posterior.argmax())) ** 2 < 0.5
        if not near.any():
            return float("nan")
        prior = terms.prior[near].astype(np.float64)
        shifts = terms.covariance[
            self.rng.choice(np.flatnonzero(near), _BATCH, p=prior / prior.sum())
        ]
        low, high, found = np.log(0.005), np.log(5.0), float("inf")
        for _ in range(8):
            middle = (low + high) / 2
            planted = draws + np.float32(np.exp(middle)) * shifts
            if (self.log_odds(planted) > critical).mean() >= _POWER:
                high, found = middle, float(np.exp(middle))
            else:
                low = middle
        return found * terms.model.unit
