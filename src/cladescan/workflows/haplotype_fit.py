"""From markers and a trait to fitted haplotype models, at once or window by window."""

import logging
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.markers import Markers
from cladescan.core.threads import thread_map
from cladescan.core.traits import Trait
from cladescan.options.haplotypes import HaplotypeOptions
from cladescan.potts.convergence import Posterior
from cladescan.potts.diplotypes import Diplotypes, collapse
from cladescan.potts.evidence import BayesFactor
from cladescan.potts.fit import Effort, fit_potts, fit_smooth
from cladescan.potts.phase import resolve
from cladescan.potts.prior import potts_prior
from cladescan.potts.score import score_test
from cladescan.workflows.haplotype_graph import Neighbours
from cladescan.workflows.job import progress

log = logging.getLogger(__name__)

QUIET_SECONDS = 10
_WINDOW_COLUMNS: dict[str, Any] = {
    "chrom": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "first_marker": pl.String,
    "last_marker": pl.String,
    "first_index": pl.Int64,
    "last_index": pl.Int64,
    "haplotypes": pl.Int64,
    "log10_bf": pl.Float64,
    "bf_is_bound": pl.Boolean,
    "mlog10p_score": pl.Float32,
    "max_rhat": pl.Float64,
    "min_ess": pl.Float64,
    "converged": pl.Boolean,
}


@dataclass(frozen=True, eq=False)
class Fit:
    """The Potts model of one set of markers."""

    markers: Markers
    haplotypes: np.ndarray
    data: Diplotypes
    weights: np.ndarray
    posterior: Posterior
    bayes_factor: BayesFactor


class OneHaplotypeError(InputError):
    """Everyone is alike at these markers."""


def _effort(options: HaplotypeOptions) -> Effort:
    started = time.monotonic()

    def watch(posterior: Posterior) -> None:
        if time.monotonic() - started > QUIET_SECONDS:
            log.info(
                f"After {posterior.sweeps:,} sweeps R-hat is {posterior.max_rhat:.3f} and the "
                f"effective sample size {posterior.min_ess:.0f}; running as long again."
            )

    return Effort(options.chains, options.max_sweeps, options.seed, options.num_threads, watch)


def fit_markers(
    markers: Markers, trait: Trait, neighbours: Neighbours, options: HaplotypeOptions
) -> Fit:
    """Weigh each person's possible haplotypes, link those, and sample the Potts model."""
    phasing = resolve(markers.alleles, markers.phased)
    if len(phasing.counts) < 2:
        raise OneHaplotypeError(
            f"Everyone has the same haplotype at {', '.join(markers.names)}. Choose other markers."
        )
    data, weights = collapse(phasing, trait), neighbours(markers, phasing.haplotypes)
    prior = potts_prior(
        weights,
        paper=options.prior == "paper",
        cluster_prior=options.cluster_prior,
        max_clusters=options.max_clusters,
        poisson_mean=options.poisson_mean,
    )
    return Fit(
        markers, phasing.haplotypes, data, weights, *fit_potts(data, prior, _effort(options))
    )


def posteriors_of(fit: Fit, options: HaplotypeOptions) -> dict[str, Posterior]:
    """The Potts posterior, and that of CAR or BYM if one is wanted."""
    posteriors = {"potts": fit.posterior}
    if model := options.smooth_model:
        form = {"bym": model == "bym", "paper": options.prior == "paper"}
        posteriors[model] = fit_smooth(fit.data, fit.weights, _effort(options), **form)
    return posteriors


def slide(
    markers: Markers, trait: Trait, neighbours: Neighbours, options: HaplotypeOptions
) -> tuple[pl.DataFrame, Fit]:
    """A row for each window, and the fit of the one with the largest Bayes factor."""
    size, alone = min(options.window or 1, len(markers)), replace(options, threads=1)
    starts = sorted({*range(0, len(markers) - size, options.step), len(markers) - size})

    def fit_window(first: int) -> Fit | None:
        try:
            window = markers.take(np.arange(first, first + size))
            return fit_markers(window, trait, neighbours, alone)
        except OneHaplotypeError:
            return None

    rows, best = [], None
    with progress("Windows", len(starts)) as advance:
        fits = thread_map(fit_window, starts, options.num_threads)
        for first, fit in zip(starts, fits, strict=True):
            rows.append(_window_row(markers, first, first + size - 1, fit))
            if fit and (best is None or fit.bayes_factor.log10 > best.bayes_factor.log10):
                best = fit
            advance(1)
    if best is None:
        raise OneHaplotypeError("Everyone has the same haplotype in every window.")
    return pl.DataFrame(rows, _WINDOW_COLUMNS), best


def _window_row(markers: Markers, first: int, last: int, fit: Fit | None) -> dict[str, object]:
    row: dict[str, object] = {
        "first_marker": markers.names[first],
        "last_marker": markers.names[last],
        "first_index": first + 1,
        "last_index": last + 1,
        "haplotypes": len(fit.haplotypes) if fit else 1,
    }
    if markers.pos is not None:
        row |= {"chrom": markers.chrom, "start": markers.pos[first], "end": markers.pos[last]}
    if fit:
        row |= {
            "log10_bf": fit.bayes_factor.log10,
            "bf_is_bound": fit.bayes_factor.is_bound,
            "mlog10p_score": score_test(fit.data).mlog10p,
            "max_rhat": fit.posterior.max_rhat,
            "min_ess": fit.posterior.min_ess,
            "converged": fit.posterior.converged,
        }
    return row
