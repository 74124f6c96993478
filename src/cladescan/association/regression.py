"""Logistic and linear fits with normal priors on the coefficients."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Fit:
    """A posterior mode."""

    coefficients: np.ndarray
    precision: np.ndarray  # Minus the Hessian of the log posterior.
    log_posterior: float  # The log likelihood less Σ τ β² / 2.
    predictor: np.ndarray  # Per person, offset included.


def expit(x: np.ndarray) -> np.ndarray:
    """1 / (1 + e^-x)."""
    return 1 / (1 + np.exp(-np.clip(x, -50, 50)))


def fit_mode(
    design: np.ndarray, y: np.ndarray, offset: np.ndarray, prior_precision: np.ndarray, binary: bool
) -> Fit:
    """Newton's method with step halving. A linear model has unit residual variance."""

    def evaluate(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        eta = offset + design @ coefficients
        if binary:
            log_likelihood = y @ eta - (np.maximum(eta, 0) + np.log1p(np.exp(-abs(eta)))).sum()
        else:
            log_likelihood = -((y - eta) ** 2).sum() / 2
        return eta, float(log_likelihood - prior_precision @ coefficients**2 / 2)

    coefficients = np.zeros(design.shape[1])
    eta, value = evaluate(coefficients)
    for _ in range(100):
        mean = expit(eta) if binary else eta
        weighted = design.T * (mean * (1 - mean)) if binary else design.T
        precision = weighted @ design + np.diag(prior_precision)
        gradient = design.T @ (y - mean) - prior_precision * coefficients
        step = np.linalg.solve(precision, gradient)
        if gradient @ step < 1e-9:
            break
        for _ in range(30):
            eta, reached = evaluate(coefficients + step)
            if reached >= value - 1e-9:
                break
            step /= 2
        coefficients, value = coefficients + step, reached
    return Fit(coefficients, precision, value, eta)
