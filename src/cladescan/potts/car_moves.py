"""The CAR sampler's kernels. Phase is summed out of the likelihood, so it needs no moves."""

from typing import NamedTuple

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.diplotypes import COVARIATE_PRECISION, Groups, multiply, saturated

GAMMA_SHAPE, GAMMA_RATE = 0.5, 0.0005


class Bases(NamedTuple):
    """The normal approximation at each spatial share; CAR has one share and BYM several."""

    transform: np.ndarray  # (shares, coordinates, levels and slopes)
    rotation: np.ndarray  # (shares, haplotypes, haplotypes): to axes common to all shares.
    information: np.ndarray  # (shares, coordinates)
    pull: np.ndarray  # (shares, coordinates): the approximate mean times its precision.
    log_scale: np.ndarray  # (shares,) approximate posterior mean of ln sigma.
    log_scale_spread: float
    paper: bool


@kernel
def log_scale_prior(log_scale: float, paper: bool) -> float:
    """Density of ln sigma, up to a constant."""
    if paper:
        return -2 * GAMMA_SHAPE * log_scale - GAMMA_RATE * np.exp(-2 * log_scale)
    return log_scale - np.exp(2 * log_scale) / 2


@kernel(reorder=True)
def log_likelihood(groups: Groups, point: np.ndarray, score: np.ndarray, wanted: bool) -> float:
    """Sum over groups of cases ln P + controls ln(1 - P), P being the mean risk over its pairs.

    `point` holds levels and then slopes, whose prior is included. Fills in `score`; the value
    itself, which costs more, is only right if `wanted`.
    """
    columns = groups.covariates.shape[1]
    size = len(point) - columns
    odds, by_level = np.ones(size + 1), np.zeros(size + 1)
    log_part, product = 0.0, 1.0
    for haplotype in range(size):
        odds[haplotype] = np.exp(saturated(point[haplotype]))
    for column in range(size, size + columns):
        score[column] = -COVARIATE_PRECISION * point[column]
        log_part += score[column] * point[column] / 2
    for group in range(len(groups.cases)):
        predictor = groups.offset[group]
        for column in range(columns):
            predictor += groups.covariates[group, column] * point[size + column]
        base = np.exp(predictor) if predictor else 1.0
        begin, end = np.uint64(groups.start[group]), np.uint64(groups.start[group + 1])
        cases, controls = float(groups.cases[group]), float(groups.controls[group])
        risk, safe = 0.0, 0.0
        for row in range(begin, end):
            both = base * odds[groups.first[row]] * odds[groups.second[row]]
            share = groups.weight[row] / (1 + both)
            risk, safe = risk + share * both, safe + share
        if wanted:
            log_part, product = multiply(log_part, product, risk, cases)
            log_part, product = multiply(log_part, product, safe, controls)
        surprise, residual = (cases * safe - controls * risk) / (risk * safe), 0.0
        for row in range(begin, end):
            one, other = groups.first[row], groups.second[row]
            both = base * odds[one] * odds[other]
            share = surprise * groups.weight[row] * both / (1 + both) ** 2
            by_level[one] += share
            by_level[other] += share
            residual += share
        for column in range(columns):
            score[size + column] += residual * groups.covariates[group, column]
    for haplotype in range(size):
        score[haplotype] = by_level[haplotype]
    return log_part + np.log(product)


@kernel(reorder=True)
def _excess(
    groups: Groups,
    bases: Bases,
    deviation: np.ndarray,
    log_scale: float,
    share: int,
    point: np.ndarray,
    force: np.ndarray,
    wanted: bool,
) -> float:
    """ln posterior density of (deviation, ln sigma), less the standard normal's.

    Fills in the levels and slopes as `point`, and the gradient by the deviations as `force`.
    """
    transform, size = bases.transform[share], bases.rotation.shape[1]
    precision, spread, score = np.exp(-2 * log_scale), np.empty(len(force)), np.empty(len(point))
    log_part, product = log_scale_prior(log_scale, bases.paper) - size * log_scale, 1.0
    point[:] = 0
    for axis in range(len(force)):
        shrink = precision if axis < size else 0.0
        spread[axis] = 1 / np.sqrt(bases.information[share, axis] + shrink)
        value = spread[axis] * (spread[axis] * bases.pull[share, axis] + deviation[axis])
        log_part += (deviation[axis] ** 2 - shrink * value**2) / 2
        log_part, product = multiply(log_part, product, spread[axis], 1.0)
        force[axis] = deviation[axis] - shrink * value * spread[axis]
        for index in range(len(point)):
            point[index] += value * transform[axis, index]
    log_part += log_likelihood(groups, point, score, wanted)
    for axis in range(len(force)):
        along = 0.0
        for index in range(len(point)):
            along += score[index] * transform[axis, index]
        force[axis] += spread[axis] * along
    return log_part + np.log(product)


@kernel(reorder=True)
def _turn(source: np.ndarray, target: np.ndarray, deviation: np.ndarray) -> None:
    """Re-express the deviations in another share's axes. The Jacobian is 1."""
    common = np.zeros(len(source))
    for axis in range(len(source)):
        for index in range(len(source)):
            common[index] += deviation[axis] * source[axis, index]
    for axis in range(len(source)):
        along = 0.0
        for index in range(len(source)):
            along += common[index] * target[axis, index]
        deviation[axis] = along


@kernel
def run(
    groups: Groups,
    bases: Bases,
    deviation: np.ndarray,
    hyper: np.ndarray,
    leaps: int,
    thin: int,
    rng: np.random.Generator,
    values: np.ndarray,
) -> float:
    """Fill a row of `values` a draw (ln sigma, share, levels, slopes); give HMC's acceptance rate.

    A sweep is one Hamiltonian move, which follows the standard normal exactly through a quarter
    turn and is kicked only by the excess, and two random-walk moves of sigma and the share.
    """
    size, num_shares, yes = len(deviation), len(bases.log_scale), leaps > 0
    log_scale, share, now = hyper[0], int(hyper[1]), deviation.copy()
    point, force = np.empty(values.shape[1] - 2), np.empty(size)
    new_point, momentum = np.empty(len(point)), np.empty(size)
    excess, accepted = _excess(groups, bases, now, log_scale, share, point, force, yes), 0
    for draw in range(len(values)):
        for move in range(3 * thin):
            new, new_force, new_log_scale, new_share = now.copy(), force.copy(), log_scale, share
            log_ratio, angle, steps = -excess, 0.0, 1
            if move % 3 == 0:
                steps = leaps + int(rng.random() < 0.2) * 2 * leaps  # Gets out of steep places.
                angle = (1.2 + 0.6 * rng.random()) / steps
                for axis in range(size):
                    momentum[axis] = rng.standard_normal()
                    log_ratio += (momentum[axis] ** 2 + new[axis] ** 2) / 2
            else:
                if num_shares > 1 and move % 3 == 1:
                    new_share = (share + 1 + int(rng.random() * (num_shares - 1))) % num_shares
                    _turn(bases.rotation[share], bases.rotation[new_share], new)
                reach = bases.log_scale_spread * (2.2 if new_share == share else 0.5)
                new_log_scale += bases.log_scale[new_share] - bases.log_scale[share]
                new_log_scale += reach * rng.standard_normal()
            cos, sin, new_excess = np.cos(angle), np.sin(angle), 0.0
            for step in range(steps):
                for axis in range(size if angle else 0):
                    kicked = momentum[axis] + new_force[axis] * angle / (1 if step else 2)
                    momentum[axis] = cos * kicked - sin * new[axis]
                    new[axis] = cos * new[axis] + sin * kicked
                last = step == steps - 1
                new_excess = _excess(
                    groups, bases, new, new_log_scale, new_share, new_point, new_force, last
                )
            for axis in range(size if angle else 0):
                kicked = momentum[axis] + new_force[axis] * angle / 2
                log_ratio -= (kicked**2 + new[axis] ** 2) / 2
            if np.log(rng.random()) < log_ratio + new_excess:
                now, force, point, new_point = new, new_force, new_point, point
                log_scale, share, excess = new_log_scale, new_share, new_excess
                accepted += angle > 0
        values[draw, 0], values[draw, 1] = log_scale, share
        for index in range(len(point)):
            values[draw, 2 + index] = point[index]
    hyper[0], hyper[1] = log_scale, share
    for axis in range(size):
        deviation[axis] = now[axis]
    return accepted / (len(values) * thin)
