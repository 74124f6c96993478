"""Simulated two-marker studies in which one block of haplotypes has an effect."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from cladescan.core.traits import Trait
from cladescan.potts.diplotypes import Diplotypes, collapse
from cladescan.potts.phase import resolve

TABLE_1 = ((0.13, 0.25, 0.27, 0.35), (0.13, 0.25, 0.2, 0.42))  # Allele frequencies.


@dataclass(frozen=True, eq=False)
class GridStudy:
    alleles: np.ndarray  # (people, 2 markers, ploidy), from 0.
    trait: Trait

    def collapsed(self, phased: bool = True) -> tuple[np.ndarray, Diplotypes]:
        """The haplotypes, and the data as the samplers take them."""
        phasing = resolve(self.alleles, phased)
        return phasing.haplotypes, collapse(phasing, self.trait)

    def table(self) -> pl.DataFrame:
        """A row a person, with alleles from 1 as in the paper."""
        columns = {"y": self.trait.values.astype(int)}
        for index, marker in enumerate("AB"):
            for copy, alleles in enumerate(self.alleles[:, index].T, 1):
                columns[f"{marker}.a{copy}" if self.alleles.shape[2] == 2 else marker] = alleles + 1
        if self.trait.covariates is not None:
            columns |= dict(zip(self.trait.covariate_names, self.trait.covariates.T, strict=True))
        return pl.DataFrame(columns)


def grid_study(
    people: int,
    effect: float,
    seed: int,
    frequencies: tuple[tuple[float, ...], ...] = TABLE_1,
    block: tuple[int, int] = (2, 2),
    *,
    covariates: int = 0,
    ploidy: int = 2,
) -> GridStudy:
    """By default the paper's Table 1: haplotypes 11, 12, 21 and 22 have `effect`, the rest 0.

    Each covariate is standard normal, with a log odds ratio of 0.5.
    """
    rng = np.random.default_rng(seed)
    chances = [np.array(row) / sum(row) for row in frequencies]
    alleles = np.stack([rng.choice(len(row), (people, ploidy), p=row) for row in chances], axis=1)
    carried = np.all(alleles < np.array(block)[:, None], axis=1).sum(axis=1)
    adjusters = rng.standard_normal((people, covariates))
    status = rng.random(people) < expit(effect * carried + adjusters.sum(axis=1) / 2)
    names = tuple(f"x{column + 1}" for column in range(covariates))
    trait = Trait("y", status.astype(float), True, adjusters if covariates else None, names)
    return GridStudy(alleles, trait)
