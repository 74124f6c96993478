"""One simulated study of one locus, analysed as a real one is. `power` and validation run many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cladescan.association.null_model import make_design
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region
from cladescan.core.traits import Trait
from cladescan.options.scan import LOCUS_SPACING, GenealogyOptions
from cladescan.prepare.window import Window
from cladescan.simulation.designs import (
    Allele,
    case_control_study,
    choose_causal,
    thinned_rows,
)
from cladescan.workflows.analysis import Analysis, Inputs, open_analysis
from cladescan.workflows.locus_margins import judge_window
from cladescan.workflows.locus_verdict import Judgement
from cladescan.workflows.scan_window import WindowTables, window_tables

STRETCH_REACH = 250_000  # On each side of a locus's middle: the data, ...
_LOCUS_REACH = 100_000  # the region analysed, ...
_CAUSAL_REACH = 50_000  # and where the causal alleles lie.
SCAN_SPACING = 5000


@dataclass(frozen=True)
class Scenario:
    """What to simulate."""

    alleles: Sequence[Allele]
    cases: int = 2000
    controls: int = 2000
    panel_people: int = 60
    held_out: bool = True  # The study is made of people who are not in the panel.
    panel_gap: float | None = None  # Thin the panel to a SNP in this many bases.
    causal_in_panel: bool | None = None  # By default, as the thinning falls.
    most_r2: float = 1.0  # Of a causal allele with any SNP of the panel.
    ne: float = GenealogyOptions.ne


@dataclass(frozen=True, eq=False)
class Trial:
    """A simulated study, with its panel and the truth."""

    panel: Panel
    map: GeneticMap
    study: Study
    trait: Trait
    region: Region
    causal: Study  # The study's genotypes at the causal sites, which no analysis sees.
    options: dict[str, Any]  # Fields of `GenealogyOptions`.

    @cached_property
    def analysis(self) -> Analysis:
        settings = {"threads": 1, "spacing": LOCUS_SPACING, "max_mutations": 2, **self.options}
        inputs = Inputs(self.study, self.panel, self.map, [self.trait])
        return open_analysis(inputs, GenealogyOptions(region=str(self.region), **settings))

    @cached_property
    def window(self) -> Window:
        return self.analysis.window(self.region)

    def scan(self, **options: Any) -> WindowTables:
        """The region as `scan` would test it."""
        analysis = self.analysis
        chosen = replace(analysis.options, **{"spacing": SCAN_SPACING, **options})
        return window_tables(
            replace(analysis, options=chosen), make_design(analysis.models), self.window
        )

    def judge(self) -> Judgement:
        """The region as `locus` would judge it."""
        return judge_window(self.analysis, self.window)[1]


def _best_r2(sites: np.ndarray, others: np.ndarray) -> np.ndarray:
    first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (sites, others))
    sizes = np.outer((first**2).sum(axis=1), (second**2).sum(axis=1))
    return np.asarray(((first @ second.T) ** 2 / (sizes + 1e-12)).max(axis=1))


def draw_trial(
    haplotypes: Panel,
    genetic_map: GeneticMap,
    on_chip: np.ndarray,
    middle: int,
    design: Scenario,
    rng: np.random.Generator,
    **options: Any,
) -> Trial:
    """Split `haplotypes`, the stretch around `middle`, into a panel and the study's population.

    `on_chip` marks its typed rows.
    """
    people = rng.permutation(len(haplotypes.samples))
    panel, source = map(haplotypes.take_people, np.split(people, [design.panel_people]))
    source = source if design.held_out else panel
    chip, rows = np.flatnonzero(on_chip), np.flatnonzero(panel.minor_frequency)
    if design.panel_gap:
        rows = thinned_rows(panel, design.panel_gap, rng)
    allowed = ~on_chip & (abs(panel.variants.pos - middle) <= _CAUSAL_REACH)
    if design.most_r2 < 1:
        known = source.haplotypes[np.union1d(rows, chip)]
        allowed[allowed] = _best_r2(source.haplotypes[allowed], known) <= design.most_r2
    causal = choose_causal(source, allowed, design.alleles, rng)
    causal_rows = np.array([site.row for site in causal], np.int64)
    if design.causal_in_panel is not None:
        rows = (np.union1d if design.causal_in_panel else np.setdiff1d)(rows, causal_rows)
    drawn = np.concatenate((chip, causal_rows))
    sizes = design.cases, design.controls
    study, trait = case_control_study(source, genetic_map, drawn, causal, *sizes, design.ne, rng)
    return Trial(
        panel.take(np.union1d(rows, chip)),
        genetic_map,
        study.take(slice(len(chip))),
        trait,
        Region(panel.variants.chrom, middle, middle).widened(_LOCUS_REACH),
        study.take(slice(len(chip), None)),
        {"ne": design.ne, "seed": int(rng.integers(2**31)), **options},
    )
