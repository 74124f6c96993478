"""Zhou and Pan's mixture: a share pi of cases have ALT frequency theta, everyone else theta0."""

import math

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.logspace import scaled_tail_chi2_1
from cladescan.mixture.statistics import Counts, alleles, allelic_lrt, homozygote_excess, split

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_HALF_CHI2_95 = 1.9207294
_THETA_POINTS, _THETA0_POINTS, _HALVINGS = 24, 4, 16


@kernel(inline=True)
def _times_log(count: float, probability: float) -> float:
    return count * math.log(max(probability, 1e-300)) if count > 0 else 0.0


@kernel
def _case_likelihood(n: Counts, pi: float, theta: float, theta0: float) -> float:
    """ln likelihood, less the n1 ln 2 that every model shares."""
    rest, ref, ref0 = 1 - pi, 1 - theta, 1 - theta0
    value = _times_log(n[0], pi * ref * ref + rest * ref0 * ref0)
    value += _times_log(n[1], pi * theta * ref + rest * theta0 * ref0)
    return value + _times_log(n[2], pi * theta * theta + rest * theta0 * theta0)


@kernel
def _control_likelihood(m: Counts, theta0: float) -> float:
    alt, ref = alleles(m)
    return _times_log(alt, theta0) + _times_log(ref, 1 - theta0)


@kernel
def _fit_at_theta_one(n: Counts, m: Counts) -> tuple[float, float, float]:
    """The log likelihood, pi and theta0 when the affected cases are all homozygous for ALT."""
    alt, ref = alleles(m)
    r, s, u = alt + n[1], n[0] + n[1], ref + n[0]
    theta0 = 2 * r / (u + s + math.sqrt(max((u + s) ** 2 + 4 * (r + u - s) * r, 0.0)))
    pi = (n[2] / sum(n) - theta0**2) / (1 - theta0**2)
    if not (pi > 0 and theta0 < 1):
        return -math.inf, pi, theta0
    return _case_likelihood(n, pi, 1.0, theta0) + _control_likelihood(m, theta0), pi, theta0


@kernel
def fit_mixture(n: Counts, m: Counts) -> tuple[float, float, float, float]:
    """The likelihood ratio against no association, then pi, theta and theta0, in closed form."""
    (a, ref_a), (b, ref_b) = alleles(n), alleles(m)
    mean, theta0 = a / (a + ref_a), b / (b + ref_b)
    shift, excess = mean - theta0, n[2] / sum(n) - mean * mean
    best = allelic_lrt(n, m), 1.0, mean, theta0
    if excess <= 0:  # Mixing only adds homozygotes.
        return best
    theta = mean + excess / shift
    if 0 <= theta <= 1:  # The mixture fits the cases exactly.
        return best[0] + homozygote_excess(n), shift**2 / (shift**2 + excess), theta, theta0
    null = split(a + b, ref_a + ref_b)
    value, pi, theta0 = _fit_at_theta_one(n, m)
    if 2 * (value - null) > best[0]:
        best = 2 * (value - null), pi, 1.0, theta0
    value, pi, theta0 = _fit_at_theta_one((n[2], n[1], n[0]), (m[2], m[1], m[0]))
    if 2 * (value - null) > best[0]:
        best = 2 * (value - null), pi, 0.0, 1 - theta0
    return best


@kernel
def log_tail_mixture(stat: float, frequency: float, cases_per_control: float) -> float:
    """ln of the null tail, from the two wedges that the alternative forms near the null.

    With c^2 = (1 + n/m) / 2pq and phi = atan(cp) + atan(cq), the tail is
    P(chi2_1 > t) / 2 + phi exp(-t/2) / 2 Pi + 2 OwenT(sqrt t, tan((Pi - phi) / 2)).
    """
    half = (1 + cases_per_control) / 2
    c = math.sqrt(half / (frequency * (1 - frequency)))
    phi = math.atan2(c, 1 - half)
    reach = min(c / (math.hypot(c, 1 - half) - (1 - half)), 7 / math.sqrt(stat))
    panels = 1 + int(reach * math.sqrt(stat) / 2)
    owen = 0.0  # The integral of exp(-t x^2 / 2) / (1 + x^2), by Gauss and Legendre's rule.
    for panel in range(panels):
        for i in range(len(_NODES)):
            x = (panel + (1 + _NODES[i]) / 2) * reach / panels
            owen += _WEIGHTS[i] * math.exp(-stat * x * x / 2) / (1 + x * x) * reach / (2 * panels)
    scaled = scaled_tail_chi2_1(stat) / 2 + (phi / 2 + owen) / math.pi
    return min(math.log(scaled) - stat / 2, 0.0)


@kernel
def _best_pi(n: Counts, theta: float, theta0: float, pi: float) -> float:
    """Newton's method from `pi`, kept inside a bracket: the likelihood is concave."""
    base = (1 - theta0) ** 2, theta0 * (1 - theta0), theta0**2
    change = (1 - theta) ** 2 - base[0], theta * (1 - theta) - base[1], theta**2 - base[2]
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS + 8):
        slope = curve = 0.0
        for g in range(3):
            ratio = change[g] / max(base[g] + pi * change[g], 1e-100)
            slope, curve = slope + n[g] * ratio, curve + n[g] * ratio * ratio
        low, high = (pi, high) if slope > 0 else (low, pi)
        if slope * slope <= 1e-4 * curve or abs(slope) * (high - low) < 1e-4:  # Nothing to gain.
            break
        pi += slope / curve
        if not low < pi < high:
            pi = (low + high) / 2 if pi <= low or high < 1 else 1 - 1e-9
    return pi


@kernel
def _pi_end(n: Counts, theta: float, theta0: float, inside: float, end: float, bar: float) -> float:
    """How far pi can go from `inside` towards `end` with the cases' likelihood above the bar."""
    for _ in range(_HALVINGS):
        middle = (inside + end) / 2
        allowed = _case_likelihood(n, middle, theta, theta0) >= bar
        inside, end = (middle, end) if allowed else (inside, middle)
    return end


@kernel
def _widen(ends: np.ndarray, n: Counts, m: Counts, theta: float, centre: float, bar: float) -> None:
    """Stretch `ends` over the points above the bar that have this theta."""
    spread = 2 * math.sqrt((centre * (1 - centre) + 0.5 / sum(m)) / (2 * sum(m)))
    pi = 0.5
    for i in range(-_THETA0_POINTS, _THETA0_POINTS + 1):
        theta0 = min(max(centre + spread * i / _THETA0_POINTS, 0.0), 1.0)
        case_bar, pi = bar - _control_likelihood(m, theta0), _best_pi(n, theta, theta0, pi)
        if _case_likelihood(n, pi, theta, theta0) >= case_bar:
            if pi < ends[0] or _case_likelihood(n, ends[0], theta, theta0) >= case_bar:
                ends[0] = _pi_end(n, theta, theta0, min(pi, ends[0]), 0.0, case_bar)
            if pi > ends[1] or _case_likelihood(n, ends[1], theta, theta0) >= case_bar:
                ends[1] = _pi_end(n, theta, theta0, max(pi, ends[1]), 1.0, case_bar)
            ends[2], ends[3] = min(ends[2], theta), max(ends[3], theta)


@kernel
def _estimate(counts: np.ndarray, out: np.ndarray) -> None:
    for variant in range(len(counts)):
        n = counts[variant, 0, 0], counts[variant, 0, 1], counts[variant, 0, 2]
        m = counts[variant, 1, 0], counts[variant, 1, 1], counts[variant, 1, 2]
        _, pi, theta, theta0 = fit_mixture(n, m)
        bar = _case_likelihood(n, pi, theta, theta0) + _control_likelihood(m, theta0)
        bar -= _HALF_CHI2_95
        for column, value in enumerate((pi, theta, theta0, pi, pi, theta, theta)):
            out[variant, column] = value
        ends = out[variant, 3:]
        for i in range(_THETA_POINTS + 1):  # Coarsely over all theta: there may be two modes.
            _widen(ends, n, m, i / _THETA_POINTS, theta0, bar)
        for side in range(2):
            step = (side - 0.5) / _THETA_POINTS
            for _ in range(_HALVINGS // 2):
                _widen(ends, n, m, min(max(ends[2 + side] + step, 0.0), 1.0), theta0, bar)
                step /= 2
        low, width = ends[2], ends[3] - ends[2]
        for i in range(1, _THETA_POINTS):  # Then finely, for the ends of pi.
            _widen(ends, n, m, low + width * i / _THETA_POINTS, theta0, bar)


def estimate_mixture(counts: np.ndarray) -> dict[str, np.ndarray]:
    """pi, theta and theta0 for (variants, 2, 3) counts, with 95% profile-likelihood intervals."""
    names = "pi", "theta", "theta0", "pi_low", "pi_high", "theta_low", "theta_high"
    out = np.empty((len(counts), len(names)))
    if len(counts):  # Most chunks have no hit, and need not load the kernel.
        _estimate(np.ascontiguousarray(counts, np.float64), out)
    return dict(zip(names, out.T, strict=True))
