"""Corrections for large scores, whose null is far from normal for rare alleles and rare traits.

The score's cumulant generating function is taken as that of Poisson jumps of ±s, which can match
its variance V and its third and fourth cumulants:

    K(β) = V / s² [cosh sβ - 1 + c (sinh sβ - sβ)],  s² = max(κ4 / V, (κ3 / V)²),  c = κ3 / (V s).

Evidence is only ever lowered: on its light side this family's support may end before the score's.
"""

import math

import numpy as np

from cladescan.core.kernel import kernel

NORMAL_BELOW_Z = 2.0


@kernel(allocates=False)
def _saddle(u: float, v: float, k3: float, k4: float, ridge: float) -> tuple[float, float, float]:
    """The β that maximises βU - K(β) - ridge β² / 2, that maximum, and K''(β)."""
    s = max(math.sqrt(max(k4 / v, 0.0)), abs(k3 / v), 1e-3)
    c = k3 / v / s
    beta = math.asinh(s * u / (v + ridge)) / s
    reach = 3 * abs(u / v)
    for _ in range(50):
        cosh, sinh = math.cosh(s * beta), math.sinh(s * beta)
        gain = beta * u - v / s**2 * (cosh - 1 + c * (sinh - s * beta)) - ridge * beta**2 / 2
        curvature = v * (cosh + c * sinh)
        step = (u - v / s * (sinh + c * (cosh - 1)) - ridge * beta) / (curvature + ridge)
        step = min(max(step, -1 / s, -reach - beta), 1 / s, reach - beta)
        if abs(step) < 1e-5 * abs(beta):
            break
        beta += step
    return beta, gain, curvature


@kernel(allocates=False)
def temper_scores(
    u: np.ndarray, v: np.ndarray, k3: np.ndarray, k4: np.ndarray, prior_variance: float
) -> None:
    """Shrink each U, in place, to the one whose normal Bayes factor is the saddlepoint's."""
    ridge = 1 / prior_variance
    for row in range(len(u)):
        score, variance = float(u[row]), float(v[row])
        if score**2 > NORMAL_BELOW_Z**2 * variance:
            _, gain, curvature = _saddle(score, variance, float(k3[row]), float(k4[row]), ridge)
            total = variance + ridge
            square = total * (2 * gain - math.log((curvature + ridge) / total))
            u[row] = math.copysign(math.sqrt(min(max(square, 0.0), score**2)), score)


@kernel(allocates=False)
def fill_tilts(
    u: np.ndarray, v: np.ndarray, k3: np.ndarray, k4: np.ndarray, beta: np.ndarray, z: np.ndarray
) -> None:
    """Fill in the tilt β at the saddle, and Barndorff-Nielsen's z* = w + ln(β √K'' / w) / w."""
    for row in range(len(u)):
        score, variance = float(u[row]), float(v[row])
        beta[row], z[row] = score / variance, score / math.sqrt(variance)
        if abs(z[row]) > NORMAL_BELOW_Z:
            tilt, gain, curvature = _saddle(score, variance, float(k3[row]), float(k4[row]), 0.0)
            beta[row], w = tilt, math.sqrt(2 * gain)
            if w < abs(z[row]):
                corrected = w + math.log(abs(tilt) * math.sqrt(curvature) / w) / w
                z[row] = math.copysign(min(corrected, abs(z[row])), score)
