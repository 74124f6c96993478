"""Pieces of simulated designs: a chip, causal alleles, and a study held in memory."""

from collections.abc import Sequence

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Samples, Study
from cladescan.core.traits import Trait
from cladescan.simulation.mosaic import Causal, simulate_study

LINKED_WITHIN = 15_000  # As in the simulations of Su et al. (2009).

# The range of an allele's frequency, and its relative risk: per copy, or for one and two copies.
Allele = tuple[tuple[float, float], float | tuple[float, float]]


class NoSuchAlleles(InputError):
    """No site has the frequencies asked for."""


def thinned_rows(
    panel: Panel, gap: float, rng: np.random.Generator, least_maf: float = 0
) -> np.ndarray:
    """Polymorphic rows about `gap` bases apart on average, with few under 5%, as in HapMap."""
    maf, pos = panel.minor_frequency, panel.variants.pos
    weight = np.minimum(maf, 0.05) * (maf >= least_maf)
    count = min(round(np.ptp(pos) / gap), np.count_nonzero(weight))
    return np.sort(rng.choice(len(pos), count, replace=False, p=weight / weight.sum()))


def choose_causal(
    panel: Panel,
    eligible: np.ndarray,
    alleles: Sequence[Allele],
    rng: np.random.Generator,
    most_r2: float = 1.0,
) -> list[Causal]:
    """A random eligible site for each allele, all near the first. The minor allele has the risk."""
    maf, pos = panel.minor_frequency, panel.variants.pos
    fitting = [
        np.flatnonzero(eligible & (maf >= low) & (maf <= high)) for (low, high), _ in alleles
    ]
    for first in rng.permutation(fitting[0]) if alleles else ():
        rows = [int(first)]
        for others in fitting[1:]:
            near = np.setdiff1d(others[abs(pos[others] - pos[first]) <= LINKED_WITHIN], rows)
            r = np.atleast_2d(np.corrcoef(panel.haplotypes[[first, *near]]))[0, 1:]
            rows += rng.permutation(near[r**2 <= most_r2 + 1e-9])[:1].tolist()
        if len(rows) == len(alleles):
            return [
                _on_minor(panel, row, risk) for row, (_, risk) in zip(rows, alleles, strict=True)
            ]
    if alleles:
        raise NoSuchAlleles("The region has no linked sites off the chip at those frequencies.")
    return []


def _on_minor(panel: Panel, row: int, risk: float | tuple[float, float]) -> Causal:
    one, two = risk if isinstance(risk, tuple) else (risk, risk**2)
    alt_is_minor = panel.haplotypes[row].mean() <= 0.5
    return Causal(row, one, two) if alt_is_minor else Causal(row, one / two, 1 / two)


def case_control_study(
    source: Panel,
    genetic_map: GeneticMap,
    rows: np.ndarray,
    causal: Sequence[Causal],
    cases: int,
    controls: int,
    ne: float,
    rng: np.random.Generator,
) -> tuple[Study, Trait]:
    """Unphased mosaics of `source` at these rows, cases first."""
    cm = genetic_map.at(source.variants.pos)
    alleles = simulate_study(
        source.haplotypes,
        cm,
        cases=cases,
        controls=controls,
        causal=causal,
        rows=rows,
        ne=ne,
        rng=rng,
    )
    names = np.array([f"person{number}" for number in range(1, cases + controls + 1)], object)
    study = Study(source.variants.take(rows), Samples(names), alleles[..., 0] + alleles[..., 1])
    return study, Trait("disease", np.repeat([1.0, 0.0], (cases, controls)), True)
