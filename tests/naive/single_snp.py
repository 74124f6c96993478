"""Single-SNP statistics and exact tails from their definitions."""

import itertools

import numpy as np
from scipy import optimize, stats
from scipy.special import comb, xlogy

G = np.arange(3)


def saturated(counts):
    return xlogy(counts, counts / max(counts.sum(), 1)).sum()


def binomial(counts, p=None):
    p = counts @ G / (2 * counts.sum()) if p is None else p
    return xlogy(counts, stats.binom.pmf(G, 2, p)).sum()


def lrth(n, m):
    cases = saturated(n) if 4 * n[0] * n[2] > n[1] ** 2 else binomial(n)
    return 2 * (cases + binomial(m) - binomial(n + m))


def trend(n, m):
    g, y = np.repeat([*G, *G], [*n, *m]), np.repeat([1, 0], [n.sum(), m.sum()])
    return len(g) * np.corrcoef(g, y)[0, 1] ** 2


def genotypic(n, m):
    return 2 * (saturated(n) + saturated(m) - saturated(n + m))


def robust(n, m):
    """Maximise over b2 >= 0 numerically."""
    design = np.array([[1, 0, 0], [1, 1, 0], [1, 2, 1]])

    def loss(b):
        eta = design @ b
        gradient = design.T @ ((n + m) / (1 + np.exp(-eta)) - n)
        return (n + m) @ np.logaddexp(0, eta) - n @ eta, gradient

    bounds = [(-90, 90), (-90, 90), (0, 180)]
    options = {"ftol": 0, "gtol": 1e-11}
    best = optimize.minimize(loss, np.zeros(3), jac=True, bounds=bounds, options=options)
    return 2 * (-best.fun - saturated(np.array([n.sum(), m.sum()])))


def hwe_probability(counts):
    size, alt = counts.sum(axis=0), G @ counts
    orders = comb(size, counts[1]) * comb(size - counts[1], counts[2]) * 2.0 ** counts[1]
    return orders / comb(2 * size, alt)


def with_alleles(size, alt):
    twos = range(max(0, alt - size), alt // 2 + 1)
    return [np.array([size - alt + two, alt - 2 * two, two]) for two in twos]


def hwe_p(counts):
    every = np.array([hwe_probability(x) for x in with_alleles(counts.sum(), counts @ G)])
    return every[every <= hwe_probability(counts) * (1 + 1e-9)].sum()


def p_given_genotypes(statistic, n, m):
    pooled, observed, total = n + m, statistic(n, m), 0
    for table in map(np.array, itertools.product(*(range(t + 1) for t in pooled))):
        if table.sum() == n.sum() and statistic(table, pooled - table) >= observed - 1e-6:
            total += comb(pooled, table).prod()
    return total / comb(pooled.sum(), n.sum())


def p_given_alleles(n, m):
    size, others, alt = n.sum(), m.sum(), (n + m) @ G
    n1, n2 = np.mgrid[: size + 1, : size + 1].reshape(2, -1)
    tables = np.array([size - n1 - n2, n1, n2])
    rest = alt - G @ tables
    tables = tables[:, (tables[0] >= 0) & (rest >= 0) & (rest <= 2 * others)]
    (n0, n1, n2), a = tables, G @ tables

    def by_alleles(copies, people):
        return sum(xlogy(x, x / (2 * people)) for x in (copies, 2 * people - copies))

    free = xlogy(tables, tables / size).sum(axis=0) - n1 * np.log(2)
    cases = np.where(4 * n0 * n2 > n1**2, free, by_alleles(a, size))
    stat = 2 * (cases + by_alleles(alt - a, others) - by_alleles(alt, size + others))
    chance = stats.hypergeom.pmf(a, 2 * (size + others), alt, 2 * size) * hwe_probability(tables)
    return chance[stat >= lrth(n, m) - 1e-7].sum()


def mixture_likelihood(n, m, pi, theta, theta0):
    """Eq. 5 of Xu and Pan, on grids of parameters."""

    def pmf(p):
        return np.stack(np.broadcast_arrays((1 - p) ** 2, 2 * p * (1 - p), p**2), axis=-1)

    pi = np.asarray(pi)[..., None]
    cases = pi * pmf(theta) + (1 - pi) * pmf(theta0)
    return xlogy(n, cases).sum(axis=-1) + xlogy(m, pmf(theta0)).sum(axis=-1)
