"""A small simulated data set, for trying things out."""

from dataclasses import dataclass

import numpy as np

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.traits import Trait
from cladescan.options.panel import PanelOptions
from cladescan.simulation.causal import Causal
from cladescan.simulation.designs import case_control_study, choose_causal, thinned_rows
from cladescan.simulation.founders import coalescent_panel

_LENGTH = 1_000_000
_HAPLOTYPES = 120
_PEOPLE = 2000  # Cases, and as many controls.
_CHIP_GAP = 4000
_ALLELES = (((0.04, 0.1), 0.35), ((0.15, 0.3), 1.6))  # Frequencies, and the relative risk.


@dataclass(frozen=True, eq=False)
class Example:
    """A panel, its map, and a study with two causal alleles that are not typed."""

    panel: Panel
    map: GeneticMap
    study: Study
    trait: Trait
    causal: list[Causal]  # Rows of the panel.
    locus: str  # A region around them.


def example(seed: int = 1) -> Example:
    """Simulate a megabase of 120 haplotypes, and 2,000 cases and 2,000 controls from them.

    >>> data = example()
    >>> data.panel.num_haplotypes, len(data.study.samples), len(data.causal)
    (120, 4000, 2)
    """
    rng = np.random.default_rng(seed)
    panel, genetic_map = coalescent_panel(_HAPLOTYPES, _LENGTH, rng)
    chip = thinned_rows(panel, _CHIP_GAP, rng, least_maf=0.05)
    middle = abs(panel.variants.pos - _LENGTH // 2) < _LENGTH // 5
    middle[chip] = False
    causal = choose_causal(panel, middle, _ALLELES, rng, most_r2=0.05)
    study, trait = case_control_study(
        panel, genetic_map, chip, causal, _PEOPLE, _PEOPLE, PanelOptions.ne, rng
    )
    centre = int(panel.variants.pos[causal[0].row].round(-3))
    return Example(
        panel, genetic_map, study, trait, causal, f"1:{centre - 100_000}-{centre + 100_000}"
    )
