"""The trend, genotypic and robust tests by logistic regression: for covariates and imputed data.

logit P(case) = covariates + b1 g + b2 [g = 2], on the people who have a genotype. A score test
from the null fit screens every variant; those that could matter get likelihood ratios.
"""

import math
from dataclasses import replace

import numpy as np

from cladescan.association.null_model import fit_null
from cladescan.core.genotypes import Study
from cladescan.core.kernel import kernel
from cladescan.core.logspace import LN10, log_tail_chi2_1
from cladescan.core.traits import Trait
from cladescan.mixture.counts import probabilities
from cladescan.mixture.logistic import dot, dot_both, evaluate, factor, fit, newton_step
from cladescan.mixture.statistics import log_tail_lrth

COLUMNS = "mlog10p_trend", "mlog10p_genotypic", "mlog10p_robust", "beta", "se", "robust_excess"
_SPARSE_INFORMATION = 3.0  # Under this a score can be half the likelihood ratio, so refit sooner.
_NULL_SHIFT = 25.0  # A score this large for the covariates: missing calls have moved the null.
_SEPARATED = 100.0  # The standard error grows by more than this factor only under separation.


@kernel(reorder=True)
def _load(
    calls: np.ndarray,
    dosages: np.ndarray,
    prob_hom: np.ndarray,
    design: np.ndarray,
    used: np.ndarray,
) -> float:
    """Put g and [g = 2] in the last two rows, counting the rarer allele; -1 if that is REF."""
    g, hom = design[-2], design[-1]
    copies = called = 0.0
    if len(dosages):
        for i in range(len(used)):
            dosage, two = dosages[i], prob_hom[i]
            known = dosage == dosage
            used[i], g[i], hom[i] = known, dosage if known else 0.0, two if known else 0.0
            copies, called = copies + g[i], called + known
    else:
        for i in range(len(used)):
            call = calls[i]
            used[i], g[i], hom[i] = call >= 0, max(call, 0), call == 2
            copies, called = copies + max(call, 0), called + (call >= 0)
    if copies <= called:
        return 1.0
    for i in range(len(used)):
        hom[i], g[i] = used[i] - g[i] + hom[i], 2 * used[i] - g[i]
    return -1.0


@kernel(reorder=True)
def _screen(
    design: np.ndarray,
    used: np.ndarray,
    moments: np.ndarray,
    null_system: np.ndarray,
    work: np.ndarray,
    system: np.ndarray,
) -> None:
    """The factored information and score of the full model, at the null fit to everyone."""
    base = len(design) - 2
    weight, residual, g, hom = moments[0], moments[1], design[base], design[base + 1]
    for j in range(base):
        system[base + 2, j] = null_system[base, j]
        for k in range(j + 1):
            system[j, k] = null_system[j, k]
    if dot(used, used) < len(used):
        for i in range(len(used)):
            if used[i] == 0:
                for j in range(base):
                    work[0, j] = design[j, i]
                for j in range(base):
                    system[base + 2, j] -= residual[i] * work[0, j]
                    scaled = weight[i] * work[0, j]
                    for k in range(j + 1):
                        system[j, k] -= scaled * work[0, k]
    weighted_g, weighted_hom = work[0], work[1]
    for i in range(len(used)):
        weighted_g[i], weighted_hom[i] = weight[i] * g[i], weight[i] * hom[i]
    for j in range(base + 2):
        system[base, j], system[base + 1, j] = dot_both(weighted_g, weighted_hom, design[j])
    system[base + 2, base], system[base + 2, base + 1] = dot_both(g, hom, residual)
    factor(system, base + 2)


@kernel
def _log_tails(additive: float, free: float, convex: bool, curved: bool) -> tuple[float, ...]:
    """ln p of the trend, genotypic and robust tests. `curved`: b2 can be estimated."""
    trend = log_tail_chi2_1(additive)
    return trend, -free / 2 if curved else trend, log_tail_lrth(free if convex else additive)


@kernel
def _test_variants(
    calls: np.ndarray,
    dosages: np.ndarray,
    prob_hom: np.ndarray,
    design: np.ndarray,
    people: np.ndarray,
    moments: np.ndarray,
    null: np.ndarray,
    null_system: np.ndarray,
    null_likelihood: float,
    log_refit_p: float,
    out: np.ndarray,
) -> None:
    base, used = len(null), people[2]
    system, work = np.zeros((base + 3, base + 3)), np.empty((2, design.shape[1]))
    start, full = np.empty(base + 2), np.empty(base + 2)
    for v in range(len(calls)):
        sign = _load(calls[v], dosages[v], prob_hom[v], design, used)
        _screen(design, used, moments, null_system, work, system)
        root, curve_root, z = system[base, base], system[base + 1, base + 1], system[base + 2]
        if root == 0:
            continue
        additive, curved = z[base] ** 2, curve_root > 0
        free, convex = additive + z[base + 1] ** 2, z[base + 1] > 0
        beta, se = z[base] / root, 1 / root
        sparse = min(root, curve_root if curved else root) ** 2 < _SPARSE_INFORMATION
        margin = 2.0 if sparse else 1.0
        screened = _log_tails(margin * additive, margin * free, convex, curved)
        if min(screened) <= log_refit_p or dot(z[:base], z[:base]) > _NULL_SHIFT:
            z[base + 1] = 0.0  # One step from the null, with b2 = 0, starts the additive fit.
            newton_step(system, start)
            for j in range(base):
                full[j] = null[j]
                start[j] += null[j]
            likelihood = null_likelihood
            if dot(used, used) < len(used):
                likelihood = fit(design, people, full[:base], system)
            if sparse or additive > 50:  # There one step can land far from the maximum.
                for j in range(base + 2):
                    start[j] = full[j] if j < base else 0.0
            additive = max(2 * (fit(design, people, start[: base + 1], system) - likelihood), 0.0)
            beta, se = start[base], 1 / system[base, base]
            if se * root > _SEPARATED:
                beta = se = math.nan
            free, convex = additive, False
            if curved:
                free = max(2 * (fit(design, people, start, system) - likelihood), additive)
                convex = start[base + 1] > 0
        trend, genotypic, robust = _log_tails(additive, free, convex, curved)
        out[0, v], out[1, v], out[2, v] = (
            abs(trend) / LN10,
            abs(genotypic) / LN10,
            abs(robust) / LN10,
        )
        out[3, v], out[4, v], out[5, v] = sign * beta, se, free - additive if convex else 0.0


class RegressionTests:
    """One binary trait, fitted on its covariates and ready for genotypes."""

    def __init__(self, trait: Trait) -> None:
        model = fit_null(trait)
        self._observed = np.flatnonzero(trait.observed)
        self._design = design = np.ascontiguousarray(model.design.T)
        ones = np.ones(len(model.y))
        offset = 0 * ones if trait.offset is None else trait.offset[self._observed]
        self._people = np.array([model.y, offset, ones])
        self._null = design @ (model.predictor - offset) / len(ones)
        self._system = np.zeros((len(design) + 1,) * 2)
        fit(design, self._people, self._null, self._system)  # To the tolerance of the refits.
        self._likelihood = evaluate(design, self._people, self._null, self._system)
        model = replace(model, predictor=self._null @ design + offset)
        self._moments = np.array([model.weight, model.residual])

    def test(self, study: Study, refit_p: float) -> dict[str, np.ndarray]:
        """The `COLUMNS`, NaN where a genotype does not vary once the covariates are known.

        A variant is refitted if any of its score tests has p <= `refit_p`.
        """
        if len(self._observed) < study.calls.shape[1]:
            study = study.take_people(self._observed)
        absent = np.empty((len(study.calls), 0), np.float32)
        dosages, prob_hom = (absent, absent) if study.dosages is None else probabilities(study)
        out = np.full((len(COLUMNS), len(study.calls)), np.nan)
        _test_variants(
            np.ascontiguousarray(study.calls, np.int8),
            dosages,
            prob_hom,
            np.vstack([self._design, np.empty((2, len(self._observed)))]),
            self._people.copy(),
            self._moments,
            self._null,
            self._system,
            self._likelihood,
            math.log(refit_p),
            out,
        )
        return dict(zip(COLUMNS, out, strict=True))
