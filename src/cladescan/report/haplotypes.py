"""The report of `cladescan haplotypes`."""

from pathlib import Path

import polars as pl

from cladescan.report import haplotypes_figures as figures
from cladescan.report.page import write_page
from cladescan.report.style import save_figure
from cladescan.results.haplotypes import HaplotypeResult

TOP_WINDOWS = 10


def write_report(result: HaplotypeResult, folder: Path) -> None:
    """Write report.html, and the paper's figure as effects.png and effects.pdf."""
    save_figure(figures.effects_figure(result), folder / "effects", dpi=130)
    shown = result.shown(figures.MOST_SHOWN)
    windows = result.windows
    best_windows = None
    if windows is not None:
        best_windows = windows.sort("log10_bf", descending=True, nulls_last=True).head(TOP_WINDOWS)
        best_windows = best_windows.select(
            "first_marker", "last_marker", "haplotypes", "log10_bf", "mlog10p_score", "converged"
        )
    write_page(
        "haplotypes.html",
        folder / "report.html",
        run=result.run,
        result=result,
        model_names=figures.MODEL_NAMES,
        effects=(folder / "effects.png").read_bytes(),
        co_clustering=figures.co_clustering_figure(result),
        traces=figures.traces_figure(result),
        windows=None if windows is None else figures.windows_figure(windows),
        best_windows=best_windows,
        haplotypes=result.haplotypes[shown].select(
            "haplotype", "count", "frequency", "effect", "ci_low", "ci_high", "cluster", "p_cluster"
        ),
        table1=result.table1[shown].sort("haplotype"),
        p_clusters=pl.DataFrame(
            [{"clusters": "chance", **{str(t): p for t, p in result.p_clusters.items()}}]
        ),
        chains=pl.DataFrame(
            {
                "model": figures.MODEL_NAMES[model],
                "R-hat": f"{fit.max_rhat:.3f}",
                "effective samples": round(fit.min_ess),
                "sweeps a chain": fit.sweeps,
            }
            for model, fit in result.posteriors.items()
        ),
    )
