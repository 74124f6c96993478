"""The diploid copying model, by dense transition matrices in double precision."""

import numpy as np


def pair_posteriors(alleles, site_cm, stop_cm, genotype, ne):
    """P(chromosomes copy tips i and j) at each stop, and the log likelihood.

    `genotype` has a count of ALT a site, or a pair of alleles if it is phased; -1 is missing.
    """
    n = alleles.shape[1]
    theta = 1 / sum(1 / i for i in range(1, n))
    error = theta / (2 * (theta + n))

    def read(site, allele):
        return np.ones(n) if allele < 0 else np.where(alleles[site] == allele, 1 - error, error)

    def emit(site):
        if site is None:
            return np.ones((n, n))
        if np.ndim(genotype[site]):
            return np.outer(read(site, genotype[site][0]), read(site, genotype[site][1]))
        pairs = {-1: [(-1, -1)], 0: [(0, 0)], 1: [(0, 1), (1, 0)], 2: [(1, 1)]}[genotype[site]]
        return sum(np.outer(read(site, a), read(site, b)) for a, b in pairs)

    def move(matrix, cm):
        s = 1 - np.exp(-4 * ne * cm / 100 / n)
        transition = (1 - s) * np.eye(n) + s / n
        return transition @ matrix @ transition

    points = [(cm, site) for site, cm in enumerate(site_cm)] + [(cm, None) for cm in stop_cm]
    points.sort(key=lambda point: point[0])
    forward, log_likelihood = [], 0.0
    for index, (cm, site) in enumerate(points):
        before = move(forward[-1], cm - points[index - 1][0]) if index else np.full((n, n), n**-2.0)
        after = before * emit(site)
        log_likelihood += np.log(after.sum())
        forward.append(after / after.sum())
    posteriors, backward = [], np.ones((n, n))
    for index in reversed(range(len(points))):
        cm, site = points[index]
        if site is None:
            posteriors.append(forward[index] * backward / (forward[index] * backward).sum())
        if index:
            backward = move(backward * emit(site), cm - points[index - 1][0])
            backward /= backward.sum()
    return np.array(posteriors[::-1]), log_likelihood


def loads(alleles, site_cm, stop_cm, genotypes, ne):
    """(stops, tips, people): the expected number of a person's chromosomes on each tip."""
    people = [
        pair_posteriors(alleles, site_cm, stop_cm, genotypes[:, person], ne)[0]
        for person in range(genotypes.shape[1])
    ]
    return np.stack([pairs.sum(axis=1) + pairs.sum(axis=2) for pairs in people], axis=-1)
