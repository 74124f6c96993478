"""Follow up a scan's strongest regions as `locus` does."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from cladescan.core.region import Region
from cladescan.options.scan import LOCUS_SPACING, ScanOptions
from cladescan.results.locus import LocusResult
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.job import Job, progress
from cladescan.workflows.locus_margins import NoVerdict
from cladescan.workflows.locus_result import characterise
from cladescan.workflows.locus_verdict import NothingVaries
from cladescan.workflows.locus_window import MAX_LOCUS_BASES, TooManyCandidates

log = logging.getLogger(__name__)

_LEAST_REACH, _MOST_REACH = 100_000, 250_000  # Of a locus, on each side of its peak.
_NARROWEST = 10_000
_EVIDENCE = "log10_bf1", "log10_bf2", "typed_log10_bf", "imputed_log10_bf"


def _locus_region(analysis: Analysis, found: Region, peak: int, named: bool) -> Region:
    if named and found.end - found.start < MAX_LOCUS_BASES:
        return found.widened(max(0, _NARROWEST - found.end + found.start) // 2)
    [scanned] = (region for region in analysis.regions if region.chrom == found.chrom)
    start = np.clip(found.start, peak - _MOST_REACH, peak - _LEAST_REACH)
    end = np.clip(found.end, peak + _LEAST_REACH, peak + _MOST_REACH)
    return Region(found.chrom, max(int(start), scanned.start), min(int(end), scanned.end))


def _follow(analysis: Analysis, row: dict, job: Job, options: ScanOptions) -> LocusResult | None:
    [model] = (model for model in analysis.models if model.trait.name == row["trait"])
    found = Region(row["chrom"], row["start"], row["end"])
    peak = min(max(row["peak_pos"], found.start), found.end)  # A coarse grid's may lie outside.
    region = _locus_region(analysis, found, peak, options.regions is not None)
    options = replace(options, spacing=min(options.spacing, LOCUS_SPACING))
    while len(region.grid(options.spacing)):
        window = analysis.window(region)
        if not len(window.typed_rows):
            break
        try:
            return characterise(analysis, model, window, options, job)[0]
        except NothingVaries:
            break
        except NoVerdict as error:
            log.warning("%s", error)
            return None
        except TooManyCandidates:
            region = Region(region.chrom, (region.start + peak + 1) // 2, (region.end + peak) // 2)
            if region.start == region.end:
                break
    log.info(
        "%s was not followed up: it has no tree, no typed site that varies or too many variants.",
        found,
    )
    return None


def holm_adjusted(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment for the number of tests.

    >>> holm_adjusted(np.array([0.04, 0.01, 0.03])).tolist()
    [0.06, 0.03, 0.06]
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def follow_up(
    analysis: Analysis, regions: pl.DataFrame, job: Job, options: ScanOptions
) -> tuple[pl.DataFrame, dict[int, LocusResult]]:
    """The table of regions with their verdicts, and the loci by row, strongest first."""
    strength = regions.select(pl.max_horizontal(_EVIDENCE)).to_series()
    chosen = strength.arg_sort(descending=True, nulls_last=True)[: options.max_loci * options.loci]
    loci = {}
    with progress("Following up regions", len(chosen)) as advance:
        for row in chosen:
            if locus := _follow(analysis, regions.row(row, named=True), job, options):
                loci[row] = locus
            advance(1)
    p_values = np.array([locus.p_heterogeneity for locus in loci.values()])
    columns = {
        "p_heterogeneity": (p_values.tolist(), pl.Float32),
        "p_heterogeneity_adjusted": (holm_adjusted(p_values).tolist(), pl.Float32),
        "verdict": ([locus.verdict for locus in loci.values()], pl.String),
        "folder": ([f"loci/{row + 1}" for row in loci], pl.String),
    }
    by_row = {name: dict(zip(loci, values, strict=True)) for name, (values, _) in columns.items()}
    return regions.with_columns(
        pl.Series(name, [by_row[name].get(row) for row in range(len(regions))], dtype)
        for name, (_, dtype) in columns.items()
    ), loci
