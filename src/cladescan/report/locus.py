"""The page of one locus, on which the three methods meet."""

from pathlib import Path

import polars as pl

from cladescan.report.locus_figure import locus_figure
from cladescan.report.page import write_page
from cladescan.report.style import save_figure
from cladescan.results.locus import LocusResult

_TESTS = "mlog10p_robust", "mlog10p_lrth", "mlog10p_trend", "mlog10p_genotypic"
_SNPS_LISTED = 5


def write_locus_report(result: LocusResult, folder: Path) -> None:
    """Write locus.png, locus.pdf and report.html."""
    save_figure(locus_figure(result), folder / "locus", dpi=170)
    tests = None if result.single_snp is None else result.single_snp.snps
    if tests is not None:
        tests = tests.sort(_TESTS[0], descending=True, nulls_last=True).head(_SNPS_LISTED)
        tests = tests.select("id", "pos", *_TESTS, "flags")
    factors = pl.DataFrame(
        [
            (count, value, result.posterior[count], result.locus_log10_bf.get(count))
            for count, value in result.log10_bf.items()
        ],
        ["Mutations", "log10 BF, focal tree", "Posterior, focal tree", "log10 BF, whole locus"],
        orient="row",
    )
    write_page(
        "locus.html",
        folder / "report.html",
        run=result.run,
        result=result,
        picture=(folder / "locus.png").read_bytes(),
        factors=factors,
        tests=tests,
    )
