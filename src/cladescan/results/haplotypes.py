"""What `cladescan haplotypes` finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cladescan.core.logspace import LN10, log_sum
from cladescan.io.table import listing
from cladescan.potts.clusters import certainty, cluster_effects, co_clustering, point_clusters
from cladescan.potts.convergence import MAX_RHAT, MIN_ESS, Posterior
from cladescan.potts.evidence import BayesFactor
from cladescan.potts.score import ScoreTest
from cladescan.results.folder import where_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY_FORMAT = 1
CALL, SUGGESTIVE = 10, 3  # Bayes factors.
FEWEST_SHOWN_COPIES = 2.5  # A haplotype that only one person carries is that person's data.
_VERDICTS = {
    "effect": "Haplotypes differ in risk",
    "suggestive": "Suggestive evidence that haplotypes differ in risk",
    "none": "No evidence that haplotypes differ in risk",
}


def _estimates(draws: np.ndarray, *names: str) -> dict[str, np.ndarray]:
    """The mean and central 95% interval of each column, under three names."""
    values = draws.mean(axis=0, dtype=float), *np.quantile(draws, [0.025, 0.975], axis=0)
    return {name: value.astype("f4") for name, value in zip(names, values, strict=True)}


@dataclass(frozen=True, eq=False)
class HaplotypeResult:
    """Haplotype effects at one set of markers; after a window scan, at the best window.

    Effects are log odds ratios for one copy, against the average chromosome of the study.
    """

    trait: str
    markers: tuple[str, ...]
    names: tuple[str, ...]  # Of the haplotypes, commonest first, as in every array here.
    counts: np.ndarray  # Expected copies, before the trait is seen.
    case_counts: np.ndarray
    covariate_names: tuple[str, ...]
    model: str  # Whose effects `haplotypes` gives first.
    posteriors: Mapping[str, Posterior]  # "potts", then "car" or "bym" if one was fitted.
    bayes_factor: BayesFactor
    score_test: ScoreTest
    windows: pl.DataFrame | None
    run: Mapping[str, Any]

    @property
    def log10_bf(self) -> float:
        """Any haplotype effect against none, under the Potts model."""
        return self.bayes_factor.log10

    @property
    def log10_bf_region(self) -> float:
        """The mean Bayes factor of the windows, which allows for having picked the best."""
        if self.windows is None:
            return self.log10_bf
        logs = self.windows["log10_bf"].drop_nulls().to_numpy().astype(float)
        return float(log_sum(logs * LN10) / LN10 - np.log10(len(logs)))

    @property
    def max_rhat(self) -> float:
        """The worst over the models and all windows; so is `min_ess`."""
        return max(self._diagnostics("max_rhat"))

    @property
    def min_ess(self) -> float:
        return min(self._diagnostics("min_ess"))

    def _diagnostics(self, name: str) -> list[float]:
        values = [getattr(fit, name) for fit in self.posteriors.values()]
        return values if self.windows is None else [*values, *self.windows[name].drop_nulls()]

    @property
    def converged(self) -> bool:
        return self.max_rhat < MAX_RHAT and self.min_ess > MIN_ESS

    @property
    def verdict(self) -> str | None:
        """`effect`, `suggestive` or `none`; None if the chains have not converged."""
        if not self.converged:
            return None
        if self.log10_bf_region > np.log10(CALL):
            return "effect"
        return "suggestive" if self.log10_bf_region > np.log10(SUGGESTIVE) else "none"

    @property
    def p_clusters(self) -> dict[int, float]:
        """The posterior of the number of occupied clusters."""
        clusters = self.posteriors["potts"].pooled("clusters")
        shares = np.bincount(clusters, minlength=self.run["options"]["max_clusters"] + 1)
        return dict(enumerate((shares[1:] / len(clusters)).tolist(), 1))

    @cached_property
    def co_clustering(self) -> np.ndarray:
        """(haplotypes, haplotypes): the chance that two share a cluster."""
        return co_clustering(self.posteriors["potts"].pooled("cluster"))

    @cached_property
    def cluster(self) -> np.ndarray:
        """Each haplotype's cluster, numbered from 1 in order of risk."""
        return point_clusters(self.co_clustering, self._effects("potts"), self.counts)

    def _effects(self, model: str) -> np.ndarray:
        return self.posteriors[model].pooled("effect")

    @cached_property
    def haplotypes(self) -> pl.DataFrame:
        """A row a haplotype, commonest first."""
        control_counts = np.maximum(self.counts - self.case_counts, 0)
        columns = {
            "haplotype": self.names,
            "count": self.counts.round(3),
            **_estimates(self._effects(self.model), "effect", "ci_low", "ci_high"),
            "cluster": self.cluster,
            "p_cluster": certainty(self.cluster, self._effects("potts"), self.counts).astype("f4"),
        }
        for prefix, counts in (
            ("", self.counts),
            ("case_", self.case_counts),
            ("control_", control_counts),
        ):
            columns[f"{prefix}frequency"] = (counts / counts.sum()).astype("f4")
        for model in self.posteriors:
            names = (f"{model}_{name}" for name in ("effect", "ci_low", "ci_high"))
            columns |= _estimates(self._effects(model), *names)
        return pl.DataFrame(columns)

    @cached_property
    def clusters(self) -> pl.DataFrame:
        """A row a cluster. Odds ratios are against the commonest cluster."""
        effects = cluster_effects(self.cluster, self._effects("potts"), self.counts)
        copies = np.bincount(self.cluster, self.counts)[1:]
        ratios = _estimates(
            effects - effects[:, [copies.argmax()]], "odds_ratio", "or_low", "or_high"
        )
        return pl.DataFrame(
            {
                "cluster": np.arange(1, len(copies) + 1),
                "haplotypes": np.bincount(self.cluster)[1:],
                "frequency": (copies / copies.sum()).astype("f4"),
                **_estimates(effects, "effect", "ci_low", "ci_high"),
                **{name: np.exp(np.minimum(value, 80)) for name, value in ratios.items()},
            }
        )

    @cached_property
    def table1(self) -> pl.DataFrame:
        """The paper's Table 1, on its scale: each effect includes its share of the intercept."""
        columns: dict[str, Any] = {"haplotype": self.names}
        for model, fit in reversed(list(self.posteriors.items())):
            if model == "potts":
                columns["mean_label"] = fit.pooled("cluster").mean(axis=0).astype("f4")
            names = (f"{model}_{name}" for name in ("mean", "low", "high"))
            columns |= _estimates(fit.pooled("effect") + fit.pooled("baseline")[:, None], *names)
        return pl.DataFrame(columns)

    @cached_property
    def covariates(self) -> pl.DataFrame:
        """Log odds ratios for one unit of each covariate."""
        slopes = self.posteriors[self.model].pooled("slope")
        names = pl.Series(self.covariate_names, dtype=pl.String)
        return pl.DataFrame(
            {"covariate": names, **_estimates(slopes, "effect", "ci_low", "ci_high")}
        )

    def co_clustering_table(self) -> pl.DataFrame:
        """`co_clustering` with a row a haplotype; column `h1` is the first row's haplotype."""
        names = [f"h{number}" for number in range(1, len(self.names) + 1)]
        matrix = pl.DataFrame(self.co_clustering.astype("f4"), names)
        return matrix.insert_column(0, pl.Series("haplotype", self.names))

    def shown(self, most: int) -> np.ndarray:
        """Indexes of the haplotypes that pages and figures name, by cluster and then by effect."""
        chosen = np.flatnonzero(self.counts >= FEWEST_SHOWN_COPIES)[:most]
        effect = self.haplotypes["effect"].to_numpy()
        return chosen[np.lexsort((effect[chosen], self.cluster[chosen]))]

    def as_dict(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "format_version": SUMMARY_FORMAT,
            "converged": self.converged,
            "verdict": self.verdict,
            "trait": self.trait,
            "markers": self.markers,
            "model": self.model,
            "log10_bf": self.log10_bf,
            "bf_is_bound": self.bayes_factor.is_bound,
            "log10_bf_region": self.log10_bf_region,
            "p_clusters": self.p_clusters,
            "max_rhat": self.max_rhat,
            "min_ess": self.min_ess,
            "score_test": vars(self.score_test),
            "models": {
                model: {"max_rhat": fit.max_rhat, "min_ess": fit.min_ess, "sweeps": fit.sweeps}
                for model, fit in self.posteriors.items()
            },
        }

    def headline(self) -> str:
        """The verdict in a sentence, or why there is none."""
        if self.verdict is None:
            return (
                f"NOT CONVERGED: R-hat is {self.max_rhat:.3f} (it must be under {MAX_RHAT}) and "
                f"the effective sample size {self.min_ess:.0f} (over {MIN_ESS}), so there is no "
                "verdict and the estimates are unreliable. Raise --max-sweeps or use fewer markers."
            )
        bound = "at least " if self.bayes_factor.is_bound else ""
        text = f"{_VERDICTS[self.verdict]}: log10 Bayes factor {bound}{self.log10_bf_region:.2f}"
        if self.windows is None:
            return text + "."
        return f"{text} averaged over {len(self.windows)} windows, {self.log10_bf:.2f} in the best."

    def design(self) -> str:
        """Who was analysed, at which markers."""
        people = self.run["samples"]["traits"][self.trait]
        phase = "phased" if self.run["phased"] else "unphased"
        return (
            f"{people['cases']:,} cases and {people['controls']:,} controls "
            f"({phase if self.run['ploidy'] == 2 else 'one chromosome each'}); "
            f"{len(self.names):,} haplotypes of {listing(self.markers, 30)}."
        )

    def summary(self) -> str:
        """What the command prints."""
        test, shown = self.score_test, self.shown(len(self.names))
        lines = [
            self.headline(),
            f"{self.trait}: {self.design()}",
        ]
        if not self.converged:
            return "\n".join(lines + where_written(self.run))
        chances = ", ".join(f"{t}: {p:.2f}" for t, p in self.p_clusters.items() if p >= 0.005)
        lines.append(f"Chance of each number of clusters: {chances}.")
        for row in self.clusters.rows(named=True) if self.cluster.max() > 1 else ():
            members = [self.names[h] for h in sorted(shown) if self.cluster[h] == row["cluster"]][
                :4
            ]
            rest = row["haplotypes"] - len(members)
            ratio = "odds ratio {odds_ratio:.2f} ({or_low:.2f} to {or_high:.2f})".format(**row)
            lines.append(
                f"  Cluster {row['cluster']}, {row['frequency']:.1%} of chromosomes, "
                f"{'reference' if row['or_low'] == row['or_high'] else ratio}: "
                + ", ".join(members + [f"{rest} rarer"] * (rest > 0))
            )
        lines += [
            f"Score test: chi-square {test.statistic:.1f} on {test.df} df, "
            f"-log10 p {test.mlog10p:.2f}.",
            f"Converged: R-hat {self.max_rhat:.3f}, effective sample size {self.min_ess:.0f}.",
        ]
        return "\n".join(lines + where_written(self.run))

    def plot(self) -> "Figure":
        """The paper's figure: effects and intervals under both models, with clusters shaded."""
        return import_module("cladescan.report.haplotypes_figures").effects_figure(self)
