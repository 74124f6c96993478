"""The Potts posterior by listing every partition. It shares no code with the sampler."""

from math import perm

import numpy as np
from scipy.special import expit, gammaln, log_expit, logsumexp


def partitions(size, most):
    """Every partition into at most `most` blocks, as labels in order of first use."""
    found = [(0,)]
    for _ in range(size - 1):
        found = [(*p, label) for p in found for label in range(min(max(p) + 2, most))]
    return np.array(found)


def _log_terms(weights, psi, most):
    """ln of k!/(k-t)! exp(psi U), by partition, k and psi."""
    labels = partitions(len(weights), most)
    like = np.sum((labels[:, :, None] == labels[:, None, :]) * weights, axis=(1, 2)) / 2
    ways = np.array([[perm(k, t) for k in range(1, most + 1)] for t in range(1, most + 1)])
    with np.errstate(divide="ignore"):
        return labels, np.log(ways)[labels.max(axis=1), :, None] + like[:, None, None] * psi


def log_constants(weights, psi, most):
    return logsumexp(_log_terms(weights, psi, most)[1], axis=0)


def partition_prior(weights, psi, chance_of_k):
    """The partitions, and ln of the prior of each with k and psi summed out."""
    labels, terms = _log_terms(weights, psi, len(chance_of_k))
    terms = terms - logsumexp(terms, axis=0) + np.log(chance_of_k / len(psi))[:, None]
    return labels, logsumexp(terms, axis=(1, 2))


def _log_marginals(labels, groups, scale, intercept, rng):
    """ln p(y | partition) for partitions of equal t, by importance sampling from Student's t."""
    blocks, rows = labels.max() + 1, len(groups.first)
    member = np.eye(blocks + 1)[np.c_[labels, np.full(len(labels), blocks)], :blocks]
    group = np.repeat(np.arange(len(groups.cases)), np.diff(groups.start))
    fixed = np.c_[np.ones((rows, int(intercept))), groups.covariates[group]]
    copies = member[:, groups.first] + member[:, groups.second]
    design = np.concatenate([copies, np.broadcast_to(fixed, (len(labels), *fixed.shape))], axis=2)
    precision = np.r_[[scale**-2] * blocks, [0] * intercept, [1 / 25] * groups.covariates.shape[1]]
    mixing = (group == np.arange(len(groups.cases))[:, None]) * groups.weight

    expected, people, size = mixing @ design, groups.cases + groups.controls, len(precision)
    mode = np.zeros((len(labels), size, 1))
    for _ in range(6):
        risk = expit(expected @ mode + groups.offset[:, None])
        information = expected.mT @ (expected * people[:, None] * risk * (1 - risk))
        information += np.diag(precision)
        score = expected.mT @ (groups.cases[:, None] - people[:, None] * risk)
        mode += np.linalg.solve(information, score - precision[:, None] * mode)

    root, samples, df = np.linalg.cholesky(information), max(6, 20_000 // len(labels)), 12
    noise = rng.standard_normal((len(labels), size, samples))
    noise /= np.sqrt(rng.chisquare(df, (len(labels), 1, samples)) / df)
    draws = mode + np.linalg.solve(root.mT, noise)
    proposal = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
    proposal = proposal - (df + size) / 2 * np.log1p(np.sum(noise**2, axis=1) / df)
    proposal += np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)[:, None]
    risk = np.exp(log_expit(design @ draws + groups.offset[group, None]))
    fit = groups.cases @ np.log(mixing @ risk) + groups.controls @ np.log(mixing @ (1 - risk))
    prior = np.log(precision[precision > 0] / (2 * np.pi)).sum() / 2 - precision @ draws**2 / 2
    return logsumexp(fit + prior - proposal, axis=1) - np.log(samples)


def log_cluster_posterior(groups, weights, psi, chance_of_k, scales, intercept=True):
    """ln P(t occupied clusters | y), for t = 1, 2, ..."""
    rng = np.random.default_rng(0)
    labels, log_prior = partition_prior(weights, psi, chance_of_k)
    totals = []
    for blocks in range(1, min(len(chance_of_k), len(weights)) + 1):
        mine = labels.max(axis=1) + 1 == blocks
        fits = [_log_marginals(labels[mine], groups, s, intercept, rng) for s in scales]
        totals.append(logsumexp(np.array(fits) + log_prior[mine]))
    return np.array(totals) - logsumexp(totals)
