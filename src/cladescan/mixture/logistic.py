"""Logistic regression by Newton's method. A design has a row a term and a column a person."""

import math

import numpy as np

from cladescan.core.kernel import kernel

_COLLINEAR = 1e-10  # A term with less than this share of its variance left is dropped.
_CONVERGED = 1e-7  # The deviance that a further step would gain.
_BLOCK = 256  # People at a time, so that their terms stay in the fastest cache.


@kernel(reorder=True, inline=True)
def dot(x: np.ndarray, y: np.ndarray) -> float:
    """The sum of products."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel(reorder=True, inline=True)
def dot_both(x: np.ndarray, y: np.ndarray, shared: np.ndarray) -> tuple[float, float]:
    """Two sums of products, for three loads."""
    first = second = 0.0
    for i in range(len(shared)):
        first += x[i] * shared[i]
        second += y[i] * shared[i]
    return first, second


@kernel
def factor(system: np.ndarray, terms: int) -> None:
    """Cholesky in place. Rows 0..terms-1 hold the information and row `terms` the score.

    That last row becomes z = L^-1 score: z_j^2 is the score test of term j after the earlier
    terms. A collinear term gets a zero column.
    """
    for j in range(terms):
        left = system[j, j] - dot(system[j, :j], system[j, :j])
        pivot = math.sqrt(left) if left > _COLLINEAR * system[j, j] else 0.0
        system[j, j] = pivot
        for i in range(j + 1, terms + 1):
            rest = system[i, j] - dot(system[i, :j], system[j, :j])
            system[i, j] = rest / pivot if pivot > 0 else 0.0


@kernel(reorder=True)
def evaluate(
    design: np.ndarray, people: np.ndarray, coefficients: np.ndarray, system: np.ndarray
) -> float:
    """The log likelihood; `system` gets the information and score that `factor` takes.

    `people` has three rows: the trait, the offset, and 1 for those who take part.
    """
    terms = len(coefficients)
    system[:] = 0.0
    work = np.empty((4, _BLOCK))
    likelihood = 0.0
    for start in range(0, design.shape[1], _BLOCK):
        stop = min(start + _BLOCK, design.shape[1])
        size = stop - start
        eta, weight, residual, scaled = (
            work[0, :size],
            work[1, :size],
            work[2, :size],
            work[3, :size],
        )
        y, offset, used = people[0, start:stop], people[1, start:stop], people[2, start:stop]
        for i in range(size):
            eta[i] = offset[i]
        for j in range(terms):
            term, coefficient = design[j, start:stop], coefficients[j]
            for i in range(size):
                eta[i] += coefficient * term[i]
        for i in range(size):
            scaled[i] = math.exp(-abs(eta[i]))
        product = 1.0  # Of at most 256 numbers in [1, 2], so one logarithm serves them all.
        for i in range(size):
            likely = 1 / (1 + scaled[i])
            fitted = likely if eta[i] > 0 else scaled[i] * likely
            weight[i] = used[i] * scaled[i] * likely * likely
            residual[i] = used[i] * (y[i] - fitted)
            likelihood += used[i] * (y[i] * eta[i] - (eta[i] if eta[i] > 0 else 0.0))
            product *= 1 + used[i] * scaled[i]
        likelihood -= math.log(product)
        for j in range(terms):
            term = design[j, start:stop]
            for i in range(size):
                scaled[i] = weight[i] * term[i]
            system[terms, j] += dot(term, residual)
            for k in range(0, j + 1, 2):
                other = min(k + 1, j)
                first, second = dot_both(design[k, start:stop], design[other, start:stop], scaled)
                system[j, k] += first
                system[j, other] += second if other > k else 0.0
    return likelihood


@kernel
def newton_step(system: np.ndarray, step: np.ndarray) -> None:
    """Solve L' step = z for a factored system."""
    terms = len(step)
    for j in range(terms - 1, -1, -1):
        rest = system[terms, j]
        for i in range(j + 1, terms):
            rest -= system[i, j] * step[i]
        step[j] = rest / system[j, j] if system[j, j] > 0 else 0.0


@kernel
def fit(
    design: np.ndarray, people: np.ndarray, coefficients: np.ndarray, system: np.ndarray
) -> float:
    """Move `coefficients`, of the design's first terms, to the maximum; return its log likelihood.

    Under separation that is the limit. `system` is left factored at the last point visited.
    """
    terms = len(coefficients)
    step, best, gain = np.zeros(terms), -math.inf, 0.0
    for _ in range(100):
        likelihood = evaluate(design, people, coefficients, system)
        if not likelihood >= best - _CONVERGED:  # Overshot: go half-way back.
            for j in range(terms):
                step[j] /= 2
                coefficients[j] -= step[j]
            continue
        factor(system, terms)
        best, gain = likelihood, dot(system[terms, :terms], system[terms, :terms])
        newton_step(system, step)
        shrink = min(1.0, 20 / math.sqrt(dot(step, step)))
        for j in range(terms):
            step[j] *= shrink
            coefficients[j] += step[j]
        if gain < _CONVERGED:
            return best + gain / 2
    return best
