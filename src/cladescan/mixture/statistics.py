"""Test statistics of one 2 by 3 table: cases n0 n1 n2 and controls m0 m1 m2, by copies of ALT.

Counts are floats, so that expected counts serve too and products cannot overflow.
"""

import math

from cladescan.core.kernel import kernel
from cladescan.core.logspace import scaled_tail_chi2_1

Counts = tuple[float, float, float]
LN2 = math.log(2)


@kernel
def log_share(count: float, total: float) -> float:
    """count ln(count / total), with 0 ln 0 = 0."""
    return count * math.log(count / total) if count > 0 else 0.0


@kernel
def split(x: float, y: float) -> float:
    """The greatest binomial log likelihood of x successes and y failures."""
    return log_share(x, x + y) + log_share(y, x + y)


@kernel
def alleles(counts: Counts) -> tuple[float, float]:
    """Copies of ALT and of REF."""
    return counts[1] + 2 * counts[2], counts[1] + 2 * counts[0]


@kernel
def trend_score(n: Counts, m: Counts) -> float:
    """Cochran and Armitage's statistic, with N and not N - 1."""
    cases, controls = sum(n), sum(m)
    t0, t1, t2 = n[0] + m[0], n[1] + m[1], n[2] + m[2]
    spread = t0 * t1 + t1 * t2 + 4 * t0 * t2  # N sum(g^2) - (sum g)^2, without cancellation.
    contrast = controls * alleles(n)[0] - cases * alleles(m)[0]
    return (cases + controls) * contrast**2 / (cases * controls * spread)


@kernel
def allelic_wald(n: Counts, m: Counts) -> float:
    """(p1 - p0)^2 / (p1 q1 / 2n + p0 q0 / 2m); NaN if that variance is zero."""
    p1, p0 = alleles(n)[0] / (2 * sum(n)), alleles(m)[0] / (2 * sum(m))
    variance = p1 * (1 - p1) / (2 * sum(n)) + p0 * (1 - p0) / (2 * sum(m))
    return (p1 - p0) ** 2 / variance if variance > 0 else math.nan


@kernel
def allelic_lrt(n: Counts, m: Counts) -> float:
    """The likelihood ratio of two allele frequencies against one."""
    (a, ref_a), (b, ref_b) = alleles(n), alleles(m)
    return max(2 * (split(a, ref_a) + split(b, ref_b) - split(a + b, ref_a + ref_b)), 0.0)


@kernel
def homozygote_excess(n: Counts) -> float:
    """The one-sided Hardy-Weinberg likelihood ratio, which LRT-H adds to the allelic one."""
    if 4 * n[0] * n[2] <= n[1] * n[1]:
        return 0.0
    size = sum(n)
    free = log_share(n[0], size) + log_share(n[1], size) + log_share(n[2], size)
    alt, ref = alleles(n)
    return max(2 * (free - split(alt, ref) - n[1] * LN2), 0.0)


@kernel
def genotypic_lrt(n: Counts, m: Counts) -> float:
    """The likelihood ratio of a free risk for each genotype against one risk."""
    free = split(n[0], m[0]) + split(n[1], m[1]) + split(n[2], m[2])
    return max(2 * (free - split(sum(n), sum(m))), 0.0)


@kernel
def genotypic_wald(n: Counts, m: Counts) -> float:
    """The weighted spread of the genotypes' log odds; NaN if one has only cases or controls."""
    weight = mean = spread = 0.0
    for g in range(3):
        if n[g] + m[g] > 0:
            if n[g] * m[g] == 0:
                return math.nan
            w, step = n[g] * m[g] / (n[g] + m[g]), math.log(n[g] / m[g]) - mean
            spread += w * weight / (weight + w) * step * step
            weight += w
            mean += w / weight * step
    return spread


@kernel
def is_log_convex(n: Counts, m: Counts) -> bool:
    """Whether the odds of being a case curve upwards in g, as any binomial mixture makes them."""
    return n[0] * n[2] * m[1] * m[1] > m[0] * m[2] * n[1] * n[1]


@kernel
def _lies_below(x: Counts, y: Counts) -> bool:
    """Whether nobody in x has more copies than anybody in y."""
    return x[2] * (y[0] + y[1]) + x[1] * y[0] == 0


@kernel
def additive_fit(n: Counts, m: Counts) -> tuple[float, float, float]:
    """Logistic regression on g: the likelihood ratio, the slope and its standard error.

    Under separation the ratio is its limit, and the other two are NaN.
    """
    if _lies_below(n, m) or _lies_below(m, n):
        return genotypic_lrt(n, m), math.nan, math.nan
    t = (n[0] + m[0], n[1] + m[1], n[2] + m[2])
    level, slope = math.log(sum(n) / sum(m)), 0.0  # The log odds are level + slope (g - 1).
    odds, ratio, information = sum(n) / sum(m), 1.0, 1.0
    for _ in range(200):
        q0, q1, q2 = ratio / (ratio + odds), 1 / (1 + odds), 1 / (1 + odds * ratio)
        w0, w1, w2 = t[0] * q0 * (1 - q0), t[1] * q1 * (1 - q1), t[2] * q2 * (1 - q2)
        r0, r1, r2 = t[0] * q0 - m[0], t[1] * q1 - m[1], t[2] * q2 - m[2]
        weight, residual = w0 + w1 + w2, r0 + r1 + r2
        centre = (w2 - w0) / weight
        information = (w0 * w1 + w1 * w2 + 4 * w0 * w2) / weight
        slope_step = (r2 - r0 - centre * residual) / information
        level_step = residual / weight - centre * slope_step
        length = abs(slope_step) + abs(level_step)
        if length < 1e-8:
            break
        shrink = min(1.0, 1 / length)  # Full Newton steps can overshoot from far away.
        level, slope = level + shrink * level_step, slope + shrink * slope_step
        odds, ratio = math.exp(level), math.exp(slope)
    fitted = level * sum(n) + slope * (n[2] - n[0])
    fitted += t[0] * math.log(q0) + t[1] * math.log(q1) + t[2] * math.log(q2)
    return max(2 * (fitted - split(sum(n), sum(m))), 0.0), slope, 1 / math.sqrt(information)


@kernel
def log_tail_lrth(stat: float) -> float:
    """ln of the tail of chi2_1 and chi2_2 in equal parts: the null of both forms of LRT-H."""
    return math.log((1 + scaled_tail_chi2_1(stat)) / 2) - stat / 2
