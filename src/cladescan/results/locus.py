"""What `locus` returns."""

import math
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.core.trees import LocalTrees
from cladescan.results.folder import where_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cladescan.results.haplotypes import HaplotypeResult
    from cladescan.results.snps import SnpsResult

NONE, ONE_SUFFICES, SEVERAL = "none", "one_suffices", "several"


@dataclass(frozen=True, eq=False)
class Mutation:
    """One mutation of a model. Its effect is per copy, against carrying none of the model's."""

    name: str  # Of its best candidate: a SNP, or a branch of the tree at a position.
    kind: str  # branch, imputed or study.
    pos: int
    allele: str | None  # Of a SNP.
    frequency: float  # In the whole study.
    beta: float  # Log odds ratio, or the trait's own units.
    beta_low: float
    beta_high: float
    panel_carriers: list[str]
    tips: list[int]  # The same haplotypes, by index.
    focal_branch: int  # The focal tree's branch that is most like it.
    tree_support: float  # The share of the trees at its position that have such a branch.
    tag_snps: list[dict[str, Any]]  # id, pos, typed and r2, best first.
    explained_by: str | None  # A known SNP that fits about as well.
    credible_set: list[dict[str, Any]]  # name, kind, pos, probability and tips.
    credible_size: int

    def as_dict(self, binary: bool) -> dict[str, Any]:
        """Its entry in locus.json, where the interval is on the scale of the effect reported."""
        entry = asdict(self)
        bounds = entry.pop("beta_low"), entry.pop("beta_high")
        effect = {"odds_ratio": math.exp(self.beta)} if binary else {"beta": self.beta}
        low, high = map(math.exp, bounds) if binary else bounds
        return {"name": self.name, **effect, "ci_low": low, "ci_high": high, **entry}


@dataclass(frozen=True, eq=False)
class LocusResult:
    """How many alleles one locus holds, on which haplotypes, and how strong they are."""

    trait: str
    binary: bool
    region: Region
    asked_region: Region  # Narrower, if one allele outside it explains what looked like several.
    focal_pos: int
    log10_bf: dict[int, float]  # By number of mutations, on the tree at the focal position.
    locus_log10_bf: dict[int, float]  # The same over all trees and SNPs.
    p_heterogeneity: float
    verdict: str  # none, one_suffices or several.
    unseen: dict[float, float]  # By frequency: the second effect that is found 4 times in 5.
    left_out: list[str]  # Typed SNPs on which a second signal rested.
    one: list[Mutation]  # The best one-mutation model.
    larger: list[Mutation]  # The best model of two or more.
    counts: pl.DataFrame  # Expected chromosomes in each class of both models.
    carriers: pl.DataFrame  # A row a person. It never enters a report.
    scan: pl.DataFrame
    snps: pl.DataFrame
    sites: pl.DataFrame
    tree: LocalTrees  # The focal one.
    panel: Panel
    panel_is_study: bool  # It holds people of the study, whose haplotypes no figure may show.
    map: GeneticMap
    color_rows: list[int]  # Of `panel`.
    run: dict[str, Any]
    out: Path | None = None
    single_snp: "SnpsResult | None" = None  # With a report, for cases and controls.
    haplotypes: "HaplotypeResult | None" = None

    @property
    def heterogeneous(self) -> bool:
        return self.verdict == SEVERAL

    @property
    def mutations(self) -> list[Mutation]:
        """Those of the model that the verdict supports."""
        return self.larger if self.heterogeneous else self.one

    @property
    def posterior(self) -> dict[int, float]:
        """Of each number of mutations on the focal tree, given at least one and equal priors."""
        odds = 10 ** (np.array(list(self.log10_bf.values())) - max(self.log10_bf.values()))
        return dict(zip(self.log10_bf, (odds / odds.sum()).tolist(), strict=True))

    def effect_text(self, beta: float) -> str:
        """An odds ratio, or an effect in the trait's units."""
        if not self.binary:
            return f"{beta:.3g}"
        return f"{math.exp(beta):.2f}" if beta > math.log(0.1) else f"{math.exp(beta):.2g}"

    @property
    def effect_name(self) -> str:
        return "odds ratio" if self.binary else "effect"

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        if self.verdict == NONE:
            best = max(self.locus_log10_bf[1], self.locus_log10_bf[2])
            return f"No association is shown at this locus (log10 Bayes factor {best:z.1f})."
        p_value = f"p = {self.p_heterogeneity:.2g}"
        without = " and ".join(self.left_out)
        if self.heterogeneous:
            return (
                "Several alleles: no one allele, even imperfectly tagged, explains this "
                f"association ({p_value}{f', leaving out {without}' if without else ''})."
            )
        limits = [
            f"of any size at frequency {frequency:.0%}"
            if math.isinf(beta)
            else f"up to {self.effect_text(beta)} at frequency {frequency:.0%}"
            for frequency, beta in self.unseen.items()
            if not math.isnan(beta)
        ]
        sizes = f" with an {self.effect_name} {', or '.join(limits)}" if limits else ""
        aside = (
            f"; a further signal vanishes without {without}, so check its calls" if without else ""
        )
        if self.region != self.asked_region:
            aside += f"; it peaks outside {self.asked_region}, so the region was widened"
        return f"One allele suffices ({p_value}{aside}), but a second could be unseen{sizes}."

    def table(self, mutations: list[Mutation] | None = None) -> pl.DataFrame:
        """A row for each of these mutations, by default those of the verdict."""
        effect = "odds_ratio" if self.binary else "beta"
        columns = "name", effect, "ci_low", "ci_high", "frequency", "credible_size", "explained_by"
        entries = [mutation.as_dict(self.binary) for mutation in mutations or self.mutations]
        return pl.DataFrame([{name: entry[name] for name in columns} for entry in entries])

    def as_dict(self) -> dict[str, Any]:
        """The content of locus.json."""
        models = {
            "mutations": self.mutations,
            "one_mutation": self.one,
            "larger_model": self.larger,
        }
        scale = math.exp if self.binary else float
        return {
            "trait": self.trait,
            "region": str(self.region),
            "asked_region": str(self.asked_region),
            "verdict": self.verdict,
            "heterogeneous": self.heterogeneous,
            "sentence": self.sentence,
            "p_heterogeneity": self.p_heterogeneity,
            "unseen_effect": {frequency: scale(beta) for frequency, beta in self.unseen.items()},
            "left_out_snps": self.left_out,
            "focal_pos": self.focal_pos,
            "log10_bf": self.log10_bf,
            "posterior": self.posterior,
            "locus_log10_bf": self.locus_log10_bf,
            **{key: [m.as_dict(self.binary) for m in model] for key, model in models.items()},
        }

    def lines(self) -> list[str]:
        """The verdict, then each of its mutations."""
        return [self.sentence] + [
            f"  {m.name}: {self.effect_name} {self.effect_text(m.beta)} "
            f"({self.effect_text(m.beta_low)} to {self.effect_text(m.beta_high)}), "
            f"frequency {m.frequency:.1%}, on {len(m.tips)} of the panel's haplotypes"
            for m in (self.mutations if self.verdict != NONE else ())
        ]

    def summary(self) -> str:
        """What the command prints."""
        return "\n".join(self.lines() + where_written(self.run))

    def plot(self) -> "Figure":
        """Bayes factors, recombination, the panel's haplotypes and the focal tree."""
        return import_module("cladescan.report.locus_figure").locus_figure(self)
