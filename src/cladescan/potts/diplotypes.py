"""People collapsed into groups that the likelihood cannot tell apart, and the null model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cladescan.association.regression import expit, fit_mode
from cladescan.core.kernel import kernel
from cladescan.core.traits import Trait
from cladescan.potts.phase import Phasing, distinct_rows, ranges

COVARIATE_PRECISION = 1 / 5.0**2  # Of the prior on the log odds ratio per standard deviation.
SATURATION = 25.0  # Levels beyond this, which only the paper's vague prior allows, act as this.


class Groups(NamedTuple):
    """Groups of equal genotype and covariates. Each has a row for each pair that it may carry."""

    start: np.ndarray  # (groups + 1,) first row of each group.
    first: np.ndarray  # (rows,) haplotypes; unsigned, which spares each look-up a test.
    second: np.ndarray  # (rows,) in haploid data, one past the last haplotype: it has no effect.
    weight: np.ndarray  # (rows,) chance of the pair before the trait is seen.
    cases: np.ndarray  # (groups,) int64.
    controls: np.ndarray
    covariates: np.ndarray  # (groups, columns) centred, and uncorrelated under the null model.
    offset: np.ndarray  # (groups,)


@dataclass(frozen=True, eq=False)
class Diplotypes:
    """All that the samplers know of a study."""

    groups: Groups
    counts: np.ndarray  # (haplotypes,) expected copies.
    ploidy: int
    dosage: sparse.csr_array  # (groups, haplotypes) expected copies in one person.
    null_intercept: float
    null_slopes: np.ndarray
    to_user_slopes: np.ndarray  # Turns slopes into those of the covariates as they were given.

    @property
    def num_haplotypes(self) -> int:
        return len(self.counts)

    @property
    def sizes(self) -> np.ndarray:
        return self.groups.cases + self.groups.controls

    def null_risk(self) -> np.ndarray:
        """Each group's fitted chance of being a case, when haplotypes do not matter."""
        groups = self.groups
        return expit(self.null_intercept + groups.offset + groups.covariates @ self.null_slopes)


def collapse(phasing: Phasing, trait: Trait) -> Diplotypes:
    """Group the people, all of whom have a status, and fit the model without haplotypes."""
    num_people, num_haplotypes = len(trait.values), len(phasing.counts)
    given = np.zeros((num_people, 0)) if trait.covariates is None else trait.covariates
    offset = np.zeros(num_people) if trait.offset is None else trait.offset
    examples, group_of = distinct_rows(np.column_stack([phasing.genotype_of, offset, given]))
    sizes = np.bincount(group_of)
    cases = np.bincount(group_of, trait.values).astype(np.int64)

    genotype = phasing.genotype_of[examples]
    num_rows = np.bincount(phasing.genotype)[genotype]
    rows = ranges(np.searchsorted(phasing.genotype, genotype), num_rows)
    pairs, weight = phasing.pairs[rows].astype(np.uint32), phasing.weight[rows]
    ploidy = pairs.shape[1]
    second = pairs[:, 1].copy() if ploidy == 2 else np.full(len(rows), num_haplotypes, np.uint32)
    start = np.r_[0, np.cumsum(num_rows)]
    dosage = sparse.csr_array(
        (np.repeat(weight, ploidy), pairs.ravel(), start * ploidy), (len(sizes), num_haplotypes)
    )

    spread = np.where(given.std(axis=0) > 0, given.std(axis=0), 1)
    design = np.column_stack([np.ones(num_people), (given - given.mean(axis=0)) / spread])
    precision = np.r_[0, np.full(given.shape[1], COVARIATE_PRECISION)]
    null = fit_mode(design, trait.values, offset, precision, binary=True)
    intercept, slopes = null.coefficients[0], null.coefficients[1:]
    scaled, offset, risk = design[examples, 1:], offset[examples], expit(null.predictor[examples])
    variance = sizes * risk * (1 - risk)
    centre = variance @ scaled / variance.sum()
    scaled -= centre
    rotation = np.linalg.eigh(scaled.T * variance @ scaled)[1]
    groups = Groups(
        start, pairs[:, 0].copy(), second, weight, cases, sizes - cases, scaled @ rotation, offset
    )
    return Diplotypes(
        groups,
        phasing.counts,
        ploidy,
        dosage,
        intercept + centre @ slopes,
        slopes @ rotation,
        rotation.T / spread,
    )


def effects_of(level: np.ndarray, slopes: np.ndarray, data: Diplotypes) -> dict[str, np.ndarray]:
    """Split each haplotype's level into the average chromosome's and a contrast with that."""
    contrast = level - level[:, :1]  # Exactly 0 where all are equal.
    average = contrast @ data.counts / data.counts.sum()
    return {
        "effect": (contrast - average[:, None]).astype(np.float32),
        "baseline": level[:, 0] + average,
        "slope": slopes @ data.to_user_slopes,
    }


@kernel(inline=True)
def saturated(level: float) -> float:
    """The level as the likelihood sees it."""
    return min(max(level, -SATURATION), SATURATION)


@kernel(inline=True)
def multiply(log_part: float, product: float, factor: float, times: float) -> tuple[float, float]:
    """Multiply exp(log_part) x product by factor^times, mostly without taking a logarithm."""
    if times > 2:
        return log_part + times * np.log(factor), product
    product *= (factor if times > 0 else 1.0) * (factor if times > 1 else 1.0)
    if 1e-100 < product < 1e100:
        return log_part, product
    return log_part + np.log(product), 1.0
