"""Bayes factors of a tree, straight from their definitions."""

from itertools import combinations

import numpy as np
from scipy.special import betaln, logsumexp


def average(log_bf, prior, size):
    """log10 of the prior-weighted mean of exp(log_bf(branches)) over sets of distinct branches."""
    sets = [list(chosen) for chosen in combinations(range(len(prior)), size)]
    weights = np.array([np.prod(prior[chosen]) for chosen in sets])
    return logsumexp([log_bf(chosen) for chosen in sets], b=weights / weights.sum()) / np.log(10)


def counts_log_bf(carriers, loads, status, a, c):
    """`carriers` is bool (mutations, tips); tips that carry the same mutations form a class."""

    def log_evidence(tips):
        chromosomes = loads[tips].sum(axis=0)
        return betaln(chromosomes @ status + a, chromosomes @ (1 - status) + c) - betaln(a, c)

    classes = np.unique(carriers, axis=1, return_inverse=True)[1].ravel()
    return sum(log_evidence(classes == k) for k in set(classes)) - log_evidence(classes >= 0)


def score_log_bf(dosages, residual, weight, design, prior_variance):
    """`dosages` is (mutations, people)."""
    cross = dosages * weight @ design
    v = dosages * weight @ dosages.T - cross @ np.linalg.inv(design.T * weight @ design) @ cross.T
    u, identity = dosages @ residual, np.eye(len(dosages))
    quadratic = u @ np.linalg.inv(v + identity / prior_variance) @ u
    return (quadratic - np.log(np.linalg.det(identity + prior_variance * v))) / 2
