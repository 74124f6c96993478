"""Running several chains until they agree. R-hat and ESS follow Vehtari et al. (2021)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from cladescan.core.threads import thread_map

Draws = dict[str, np.ndarray]

MAX_RHAT = 1.01
MIN_ESS = 400
DRAWS_A_CHAIN = 1000
WARM_UP = 300


class Chain(Protocol):
    """A sampler whose draws are arrays with a row a draw."""

    @property
    def monitored(self) -> tuple[str, ...]: ...
    def warm_up(self, sweeps: int) -> None: ...
    def draw(self, count: int, thin: int) -> Draws: ...


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of shape (chains, draws, ...), and the worst diagnostics of the monitored ones."""

    draws: Draws
    max_rhat: float
    min_ess: float
    sweeps: int  # Of each chain, warm-up included.
    thin: int

    @property
    def converged(self) -> bool:
        return self.max_rhat < MAX_RHAT and self.min_ess > MIN_ESS

    def pooled(self, name: str) -> np.ndarray:
        """All chains end to end."""
        values = self.draws[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def sample(
    chains: Sequence[Chain],
    max_sweeps: int,
    threads: int = 1,
    enough: Callable[[Posterior], bool] = lambda _: True,
    watch: Callable[[Posterior], None] = lambda _: None,
) -> Posterior:
    """Lengthen the chains until they have converged and are `enough`, or reach `max_sweeps`.

    Each round doubles the thinning and drops the oldest third, so memory stays fixed and the
    share discarded as warm-up grows with the run. `watch` sees each round that is not the last.
    """

    def advance(count: int) -> Draws:
        parts = list(thread_map(lambda chain: chain.draw(count, thin), chains, threads))
        return {name: np.stack([part[name] for part in parts]) for name in parts[0]}

    sweeps, thin = min(WARM_UP, max_sweeps // 4), 1
    count = min(DRAWS_A_CHAIN, max_sweeps - sweeps)
    list(thread_map(lambda chain: chain.warm_up(sweeps), chains, threads))
    draws, sweeps, kept = advance(count), sweeps + count, count // 3
    while True:
        series = [np.atleast_3d(draws[name]) for name in chains[0].monitored]
        rhat, ess = diagnose(np.concatenate(series, axis=2, dtype=np.float32))
        posterior = Posterior(draws, float(rhat.max()), float(ess.min()), sweeps, thin)
        thin *= 2
        sweeps += (count - kept) * thin
        if (posterior.converged and enough(posterior)) or sweeps > max_sweeps:
            return posterior
        watch(posterior)
        fresh = advance(count - kept)
        draws = {
            name: np.concatenate([old[:, count - 2 * kept + 1 :: 2], fresh[name]], axis=1)
            for name, old in draws.items()
        }


def diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat (the larger of bulk and folded) and bulk effective sample size.

    draws : (chains, draws, quantities). A quantity that never varies has converged.
    """
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1)
    total = split[0].size
    score_of_rank = ndtri((np.arange(2, 2 * total + 1) / 2 - 3 / 8) / (total + 1 / 4))
    rhat, ess = np.ones(len(split)), np.full(len(split), float(total))
    for index, series in enumerate(split):
        if series.min() < series.max():
            scores = _normal_scores(series, score_of_rank)
            folded = _normal_scores(np.abs(series - np.median(series)), score_of_rank)
            rhat[index], ess[index] = max(_rhat(scores), _rhat(folded)), _ess(scores)
    return rhat, ess


def _normal_scores(series: np.ndarray, score_of_rank: np.ndarray) -> np.ndarray:
    """Ties share their mean rank; `score_of_rank` goes by half ranks."""
    _, which, ties = np.unique(series, return_inverse=True, return_counts=True)
    return score_of_rank[2 * np.cumsum(ties) - ties - 1][which]


def _rhat(series: np.ndarray) -> float:
    within, between = series.var(axis=1, ddof=1).mean(), series.mean(axis=1).var(ddof=1)
    if within < 1e-20:
        return 1.0 if between < 1e-20 else 1e6  # Stuck at one value, or each chain at its own.
    return float(np.sqrt(1 - 1 / series.shape[1] + between / within))


def _ess(series: np.ndarray) -> float:
    """Sum autocorrelations in pairs while these stay positive and falling (Geyer 1992)."""
    length, means = series.shape[1], series.mean(axis=1)
    spectrum = np.abs(np.fft.rfft(series - means[:, None], 2 * length)) ** 2
    covariance = np.fft.irfft(spectrum.mean(axis=0))[:length] / length
    within = covariance[0] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[0] + means.var(ddof=1))
    correlation[0] = 1
    pairs = correlation[: length - 1 : 2] + correlation[1::2]
    time = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum() - 1
    return float(series.size / max(time, 1 / np.log10(series.size)))
