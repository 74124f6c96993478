"""One Markov chain of the Potts model."""

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.potts.convergence import Draws
from cladescan.potts.diplotypes import Diplotypes, Groups, effects_of
from cladescan.potts.labels import GIBBS, MERGE, SPLIT, jump, scan
from cladescan.potts.prior import PottsPrior
from cladescan.potts.state import PSI, SCALE, K, Layout, State, layout_of, random_state
from cladescan.potts.updates import (
    log_likelihood,
    update_hyperparameters,
    update_levels,
    update_phase,
    update_slopes,
)

JUMPS_A_SWEEP = 3


class PottsChain:
    """Samples p(parameters) x likelihood^power; a power of 0 gives the prior."""

    monitored = ("effect", "clusters", "baseline", "slope")

    def __init__(self, data: Diplotypes, prior: PottsPrior, rng: np.random.Generator) -> None:
        self.data, self.prior, self.rng, self.power = data, prior, rng, 1.0
        self.layout = layout_of(data)
        self.state = random_state(data, len(prior.log_weight), rng)

    def warm_up(self, sweeps: int) -> None:
        """Run without keeping anything."""
        self.draw(1, sweeps)

    def draw(self, count: int, thin: int) -> Draws:
        """Keep every `thin`th of the next sweeps."""
        data, prior, state = self.data, self.prior, self.state
        label = np.empty((count, data.num_haplotypes), np.int64)
        values = np.empty((count, len(state.level) + len(state.slopes) + 4))
        _run(data.groups, self.layout, prior, state, self.power, thin, self.rng, label, values)
        level, slopes = np.split(values[:, 4:], [len(state.level)], axis=1)
        discrete = values[:, :3].astype(int)
        occupied = np.zeros(level.shape, bool)
        np.put_along_axis(occupied, label, True, axis=1)
        # The paper names clusters in order of effect.
        rank = np.argsort(np.argsort(np.where(occupied, level, np.inf))) + 1
        return {
            **effects_of(np.take_along_axis(level, label, axis=1), slopes, data),
            "cluster": np.take_along_axis(rank, label, axis=1).astype(np.int8),
            "clusters": occupied.sum(axis=1),
            "labels": discrete[:, K],
            "psi": prior.psi[discrete[:, PSI]],
            "scale": prior.scales[discrete[:, SCALE]],
            "log_likelihood": values[:, 3].copy(),
        }


@kernel
def _run(
    groups: Groups,
    layout: Layout,
    prior: PottsPrior,
    state: State,
    power: float,
    thin: int,
    rng: np.random.Generator,
    labels: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill a row of `values` a draw: k, psi, scale, log likelihood, levels, slopes."""
    score = np.empty(len(state.slopes))
    for draw in range(len(labels)):
        for _ in range(thin):
            k = state.discrete[K]
            if k > 1:  # np.int64: Numba would compile the callee again for each constant.
                scan(layout, prior, state, power, np.int64(GIBBS), k, k, rng)
            update_levels(groups, layout, prior, state, power, rng)
            for _ in range(JUMPS_A_SWEEP):
                update_hyperparameters(prior, state, rng)
                _try_jump(layout, prior, state, power, rng)
            if len(score) and rng.random() < 0.5:
                update_slopes(groups, layout, state, power, rng)
            if rng.random() < 0.5:
                update_phase(groups, layout, state, power, rng)
        for haplotype in range(labels.shape[1]):
            labels[draw, haplotype] = state.label[haplotype]
        for index in range(3):
            values[draw, index] = state.discrete[index]
        values[draw, 3] = log_likelihood(groups, state, state.odds, score)
        for slot in range(len(state.level)):
            values[draw, 4 + slot] = state.level[slot]
        for column in range(len(score)):
            values[draw, 4 + len(state.level) + column] = state.slopes[column]


@kernel
def _try_jump(
    layout: Layout, prior: PottsPrior, state: State, power: float, rng: np.random.Generator
) -> None:
    """Split, merge, or merge and split at once, which moves a cluster that k cannot spare."""
    label, level, k = state.label.copy(), state.level.copy(), state.discrete[K]
    choice = rng.random()
    log_ratio = jump(layout, prior, state, power, SPLIT if choice < 0.45 else MERGE, rng)
    if choice >= 0.9 and log_ratio > -np.inf:
        log_ratio += jump(layout, prior, state, power, np.int64(SPLIT), rng)
    if not np.log(rng.random()) < log_ratio:
        state.discrete[K] = k
        for haplotype in range(len(label)):
            state.label[haplotype] = label[haplotype]
        for slot in range(len(level)):
            state.level[slot] = level[slot]
