"""One pass over the genome: chunks are tested in threads and join the table in order."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from cladescan.core.chromosomes import autosomes
from cladescan.core.errors import InputError
from cladescan.core.region import Region, contig_key
from cladescan.core.threads import thread_map
from cladescan.io.table import listing
from cladescan.options.snps import SnpsOptions
from cladescan.prepare.cohort import Cohort
from cladescan.workflows.job import progress
from cladescan.workflows.snps_chunks import Tested, TraitTester
from cladescan.workflows.snps_reading import Chunk, share_out
from cladescan.workflows.snps_table import SnpTable

log = logging.getLogger(__name__)


def choose_regions(cohort: Cohort, options: SnpsOptions) -> tuple[list[Region], int]:
    """What to test, and how many sites are skipped for not being on an autosome."""
    source = cohort.source
    if source.unnamed and options.region is None:
        raise InputError(f"{source.name} does not name its chromosome. Give it with --region.")
    whole = [Region(name, 0) for name in source.chromosomes()]  # PLINK's unplaced SNPs are at 0.
    asked = [Region.parse(options.region)] if options.region else whole
    regions = [replace(region, chrom=source.spelling(region.chrom)) for region in asked]
    names = [regions[0].chrom] if source.unnamed else source.chromosomes()
    diploid = set(map(contig_key, autosomes(names, options.autosome_num)))
    others = [region for region in regions if contig_key(region.chrom) not in diploid]
    listed = listing([region.chrom for region in others])
    if others == regions:
        raise InputError(
            f"Only autosomes are tested, not chromosome {listed}: males coded 0/2 would look "
            "like a mixture."
        )
    skipped = sum(len(batch) for region in others for batch in source.batches(region))
    if skipped:
        log.info("Skipped %s sites that are not on an autosome: %s.", f"{skipped:,}", listed)
    return [region for region in regions if region not in others], skipped


def _by_position(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if len(frames) == 1:
        return frames[0]
    return pl.concat(frames, how="diagonal_relaxed").sort("pos", maintain_order=True)


def run_tests(
    cohort: Cohort, regions: list[Region], options: SnpsOptions, table: SnpTable
) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """Fill the table. Returns the hits, and each trait's histograms and counts of flags."""
    testers = [TraitTester(cohort, trait, options) for trait in cohort.traits]

    def test(task: Iterable[Chunk]) -> list[list[Tested]]:
        return [[tester.test(chunk) for tester in testers] for chunk in task]

    spans = {region.chrom: cohort.source.span(region.chrom) for region in regions}
    reached = {region.chrom: max(region.start, spans[region.chrom].start) for region in regions}
    bases = sum(min(r.end, spans[r.chrom].end) - reached[r.chrom] for r in regions)
    decode = bool(options.batch) or any(trait.adjusted for trait in cohort.traits)
    hits: list[pl.DataFrame] = []
    histograms = flag_counts = np.zeros((), np.int64)
    with progress("Testing SNPs", bases) as advance:
        done = thread_map(test, share_out(cohort, regions, decode), options.num_threads)
        for tested in chain.from_iterable(done):
            table.add(_by_position([one.rows for one in tested]))
            found = _by_position([one.hits for one in tested])
            if len(found) or not hits:
                hits.append(found)
            histograms = histograms + [one.histograms for one in tested]
            flag_counts = flag_counts + [one.flag_counts for one in tested]
            chrom, pos = tested[0].rows["chrom"][0], tested[0].rows["pos"][-1]
            advance(pos - reached[chrom])
            reached[chrom] = pos
    if not hits:
        where = f" in {regions[0]}" if options.region else ""
        where += " after --extract and --exclude" if options.extract or options.exclude else ""
        raise InputError(f"{cohort.source.name} has no variants to test{where}.")
    return pl.concat(hits, how="vertical_relaxed"), histograms, flag_counts
