"""The result of `cladescan simulate`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Study
from cladescan.core.traits import Trait

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class SimulateResult:
    """A simulated case-control study, cases first, and the truth behind it."""

    _draw: Callable[[], tuple[Study, ...]] = field(repr=False)
    trait: Trait
    sites: pl.DataFrame  # chrom, pos, id, ref, alt, and panel_, case_ and control_frequency.
    causal: pl.DataFrame  # The same columns with het_risk, hom_risk and typed.
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def studies(self) -> tuple[Study, ...]:
        """The genotypes of each chromosome."""
        return self._draw()

    @property
    def study(self) -> Study:
        """The genotypes, where there is one chromosome."""
        if len(self.studies) > 1:
            raise InputError(f"This study has {len(self.studies)} chromosomes: use `studies`.")
        return self.studies[0]

    def summary(self) -> str:
        """What the command prints."""
        cases = int(self.trait.values.sum())
        controls = len(self.trait.values) - cases
        lines = [
            f"Simulated {cases:,} cases and {controls:,} controls at {len(self.sites):,} sites."
        ]
        for site in self.causal.iter_rows(named=True):
            groups = (("cases", site["case_frequency"]), ("controls", site["control_frequency"]))
            found = " and ".join(f"{f:.3f} in {group}" for group, f in groups if f is not None)
            name = "" if site["id"] == "." else f"{site['id']} at "
            lines.append(
                f"Causal: {name}{site['chrom']}:{site['pos']}, allele {site['alt']}, relative "
                f"risks {site['het_risk']:.3g} and {site['hom_risk']:.3g}, frequency {found}"
                + ("." if site["typed"] else "; not typed.")
            )
        return "\n".join([*lines, *self.notes, *(f"Wrote {file}" for file in self.files)])

    def plot(self) -> "Figure":
        """Draw each site's difference in frequency between cases and controls."""
        draw = import_module("cladescan.report.simulate").draw_differences
        figure: Figure = draw(self.sites, self.causal)
        return figure
