"""The paper's Bayes factors, from expected counts of case and control chromosomes.

Mutations cut the tips into classes. A class with x case and y control chromosomes has evidence
m = B(x + a, y + c) / B(a, c), and BF = Π m(class) / m(everyone).
"""

import math
from typing import NamedTuple

import numpy as np

from cladescan.association.branch_covariance import preorder
from cladescan.association.null_model import NullModel
from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add


class Chromosomes(NamedTuple):
    """A study's totals, and the Beta(a, c) prior on each class's share of cases."""

    cases: float
    controls: float
    a: float
    c: float


def chromosomes_of(model: NullModel) -> Chromosomes:
    """The prior is centred on the case fraction φ; at φ = 0.4 and σ² = 1/6 it is Beta(20, 30)."""
    fraction, strength = float(model.y.mean()), 2 / model.prior_variance
    cases, total = 2 * float(model.y.sum()), 2.0 * len(model.y)
    return Chromosomes(cases, total - cases, strength / (1 - fraction), strength / fraction)


def expected_counts(model: NullModel, u: np.ndarray, mean_dosage: np.ndarray) -> np.ndarray:
    """(rows, 2): carriers among case and control chromosomes, since U = Σ (y - φ) D."""
    carriers = mean_dosage.astype(np.float64) * len(model.y)
    cases = u + model.y.mean() * carriers
    return np.column_stack((cases, carriers - cases))


@kernel(inline=True, allocates=False)
def _log_beta(x: float, y: float) -> float:
    if min(x, y) < 8:
        return math.lgamma(x) + math.lgamma(y) - math.lgamma(x + y)
    n = x + y  # Stirling's series, good to 1e-5 here and three times as quick.
    main = (x - 0.5) * math.log(x / n) + (y - 0.5) * math.log(y / n) - 0.5 * math.log(n / math.tau)
    return main + (n / (x * y) - 1 / n) / 12


@kernel(inline=True, allocates=False)
def _log_class(cases: float, controls: float, study: Chromosomes) -> float:
    return _log_beta(max(cases, 0.0) + study.a, max(controls, 0.0) + study.c)


@kernel
def one_mutation_log_bfs(counts: np.ndarray, study: Chromosomes) -> np.ndarray:
    """ln BF for each row of carriers."""
    null = _log_class(study.cases, study.controls, study) + _log_beta(study.a, study.c)
    result = np.empty(len(counts))
    for row in range(len(counts)):
        x, y = counts[row, 0], counts[row, 1]
        others = _log_class(study.cases - x, study.controls - y, study)
        result[row] = _log_class(x, y, study) + others - null
    return result


@kernel
def tree_log_bfs(
    children: np.ndarray, prior: np.ndarray, tip_counts: np.ndarray, study: Chromosomes
) -> tuple[float, float]:
    """ln BF for one mutation and for two, summed over the branches of one tree."""
    nodes, _, end = preorder(children)
    count = len(nodes)
    x, y, inside = np.empty(count), np.empty(count), np.empty(count)
    log_prior, terms = np.empty(count), np.empty(count)
    for a in range(count - 1, 0, -1):
        if end[a] == a + 1:
            x[a], y[a] = tip_counts[nodes[a], 0], tip_counts[nodes[a], 1]
        else:
            x[a], y[a] = x[a + 1] + x[end[a + 1]], y[a + 1] + y[end[a + 1]]
        inside[a], log_prior[a] = _log_class(x[a], y[a], study), math.log(prior[nodes[a]])
    one, two, prior_square = -math.inf, -math.inf, 0.0
    for a in range(1, count):
        prior_square += prior[nodes[a]] ** 2
        x_out, y_out = study.cases - x[a], study.controls - y[a]
        outside = _log_class(x_out, y_out, study)
        one = log_add(one, log_prior[a] + inside[a] + outside)
        highest = -math.inf
        for b in range(a + 1, count):
            if b < end[a]:  # Nested: b, the rest of a, and everyone else.
                rest = _log_class(x[a] - x[b], y[a] - y[b], study) + outside
            else:
                rest = _log_class(x_out - x[b], y_out - y[b], study) + inside[a]
            terms[b] = log_prior[b] + inside[b] + rest
            highest = max(highest, terms[b])
        if highest > -math.inf:
            total = 0.0
            for b in range(a + 1, count):
                total += math.exp(terms[b] - highest)
            two = log_add(two, log_prior[a] + highest + math.log(total))
    null, empty = _log_class(study.cases, study.controls, study), _log_beta(study.a, study.c)
    return one - null - empty, two - null - 2 * empty - math.log((1 - prior_square) / 2)


@kernel(allocates=False)
def _fill_class_evidence(counts: np.ndarray, study: Chromosomes, out: np.ndarray) -> None:
    empty = _log_beta(study.a, study.c)
    for row in range(len(counts)):
        out[row] = _log_class(counts[row, 0], counts[row, 1], study) - empty


def class_log_evidence(counts: np.ndarray, study: Chromosomes) -> np.ndarray:
    """ln m for each class, whose case and control chromosomes lie along the last axis."""
    out = np.empty(counts.shape[:-1])
    _fill_class_evidence(np.ascontiguousarray(counts).reshape(-1, 2), study, out.reshape(-1))
    return out
