"""Checks that reveal population structure and batch effects."""

from statistics import NormalDist

import numpy as np

from cladescan.association.null_model import NullModel
from cladescan.core.logspace import mlog10p_chi2_1


def inflation_factor(median_mlog10p: float) -> float:
    """λ: the median χ² with one degree of freedom, over its null median."""
    quantile = NormalDist().inv_cdf
    return (quantile(max(10**-median_mlog10p, 1e-300) / 2) / quantile(0.25)) ** 2


def panel_fit(model: NullModel, log_likelihood: np.ndarray, called: np.ndarray) -> dict[str, float]:
    """The mean log likelihood a site under the copying model, and whether it goes with the trait.

    People whom the panel fits worse are of another ancestry or were genotyped with more error.
    The test is the score test of that fit as a predictor, given the covariates.
    """
    observed = model.trait.observed
    log_likelihood, called = log_likelihood[observed], called[observed]
    if not called.any():
        return {}
    overall = log_likelihood.sum() / called.sum()
    excess = np.where(called > 0, log_likelihood / np.maximum(called, 1) - overall, 0)
    variance = model.weight @ excess**2 - ((excess @ model.basis) ** 2).sum()
    statistic = (excess @ model.residual) ** 2 / variance if variance > 1e-12 else 0.0
    fit = {"fit": overall, "fit_mlog10p": mlog10p_chi2_1(np.array([statistic]))[0]}
    if model.trait.binary:
        for name, status in (("fit_cases", 1), ("fit_controls", 0)):
            fit[name] = overall + excess[model.y == status].mean()
    return {name: float(value) for name, value in fit.items()}
