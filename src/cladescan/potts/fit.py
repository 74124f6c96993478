"""Fitting each model with several seeded chains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cladescan.potts.car import CarChain, car_model
from cladescan.potts.convergence import Posterior, sample
from cladescan.potts.diplotypes import Diplotypes
from cladescan.potts.evidence import BayesFactor, bayes_factor, is_one_rare
from cladescan.potts.prior import PottsPrior
from cladescan.potts.sampler import PottsChain


@dataclass(frozen=True)
class Effort:
    """How much to sample. The draws do not depend on `threads`."""

    chains: int = 4
    max_sweeps: int = 100_000
    seed: int = 1
    threads: int = 1
    watch: Callable[[Posterior], None] = lambda _: None

    def generators(self, stream: int) -> list[np.random.Generator]:
        return np.random.default_rng([self.seed, stream]).spawn(self.chains)


def fit_potts(data: Diplotypes, prior: PottsPrior, effort: Effort) -> tuple[Posterior, BayesFactor]:
    """The posterior, and the Bayes factor of several clusters against one."""
    chains = [PottsChain(data, prior, rng) for rng in effort.generators(0)]
    # Cheap sweeps buy a steadier Bayes factor than convergence alone asks for.
    affordable = min(2000 // (len(data.groups.first) + 10 * data.num_haplotypes), 4)

    def enough(posterior: Posterior) -> bool:
        return 2 * posterior.thin > affordable or is_one_rare(posterior)

    posterior = sample(chains, effort.max_sweeps, effort.threads, enough, effort.watch)
    thin = max(min(affordable, 2), min(posterior.thin, 4))
    return posterior, bayes_factor(posterior, chains[0], thin)


def fit_smooth(
    data: Diplotypes, weights: np.ndarray, effort: Effort, *, bym: bool, paper: bool
) -> Posterior:
    """The posterior of a CAR or BYM model."""
    model = car_model(data, weights, bym=bym, paper=paper)
    chains = [CarChain(model, rng) for rng in effort.generators(1)]
    return sample(chains, effort.max_sweeps, effort.threads, watch=effort.watch)
