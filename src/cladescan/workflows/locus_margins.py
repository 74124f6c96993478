"""One allele just outside a region leaves proxies inside it, which may read as several."""

from dataclasses import replace

from cladescan.association.null_model import make_design
from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.prepare.window import Window
from cladescan.results.locus import SEVERAL
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.locus_verdict import Judgement, judge
from cladescan.workflows.locus_window import TooManyCandidates, locus_trees, open_locus
from cladescan.workflows.scan_window import window_tables
from cladescan.workflows.tree_files import BeyondTheTrees

_MARGIN = 250_000  # Searched on each side.
_STRONGER_BY = 1.0  # In log10 BF.
_BEYOND_THE_PEAK = 50_000


class NoVerdict(InputError):
    """What looks like several may be one allele outside, and that cannot be taken in."""


def _judged(analysis: Analysis, window: Window) -> Judgement:
    [model] = analysis.models
    trees = locus_trees(window, analysis.trees, analysis.options)
    return judge(open_locus(window, trees, analysis.options), model)


def _peak_outside(analysis: Analysis, window: Window) -> int | None:
    """The position of the best SNP of the region's margins, if that beats all of its own."""
    core, threads = window.core, analysis.options.num_threads
    with_margins = replace(window, core=core.widened(_MARGIN))
    design = make_design(analysis.models)
    snps = window_tables(analysis, design, with_margins, threads, snps_only=True).snps
    pos, log10_bf = snps["pos"].to_numpy(), snps["log10_bf"].to_numpy()
    if log10_bf.max(initial=0) < log10_bf[core.holds(pos)].max(initial=0) + _STRONGER_BY:
        return None
    return int(pos[log10_bf.argmax()])


def judge_window(analysis: Analysis, window: Window) -> tuple[Window, Judgement]:
    """One trait's window and judgement; or a wider one, where one allele explains the several."""
    judgement = _judged(analysis, window)
    if judgement.verdict != SEVERAL or (peak := _peak_outside(analysis, window)) is None:
        return window, judgement
    core = window.core
    around = Region(core.chrom, peak, peak).widened(_BEYOND_THE_PEAK)
    region = Region(core.chrom, min(core.start, around.start), max(core.end, around.end))
    try:
        wider = analysis.window(region)
        again = _judged(analysis, wider)
    except (TooManyCandidates, BeyondTheTrees) as error:
        crowded = isinstance(error, TooManyCandidates)
        why = "has too many variants" if crowded else "reaches past the --trees"
        raise NoVerdict(
            f"{core} has no verdict: a much stronger SNP at {core.chrom}:{peak} may be all that "
            f"it shows, and {region}, which takes that in, {why}. Adjust for the SNP with "
            f"--condition {core.chrom}:{peak}, or choose a region around it."
        ) from error
    if again.verdict != SEVERAL:
        return wider, again
    return window, replace(judgement, p_value=max(judgement.p_value, again.p_value))
