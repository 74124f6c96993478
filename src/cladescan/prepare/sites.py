"""The rows of sites.tsv: what became of each site of the study."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cladescan.core.genotypes import Variants
from cladescan.core.region import LAST_POSITION, Region, contig_key
from cladescan.core.stacking import stack_variants
from cladescan.io.genotypes import variant_table
from cladescan.prepare.alleles import STATUS_NAMES, Status
from cladescan.prepare.cohort import Cohort


def site_table(variants: Variants, status: np.ndarray) -> pl.DataFrame:
    """Sites as the study spells them, with the name of each Status."""
    return variant_table(variants).select(
        pl.lit(variants.chrom).alias("chrom"),
        pl.all(),
        status=pl.Series(STATUS_NAMES).gather(status),
    )


def unscanned_sites(
    cohort: Cohort, regions: Sequence[Region], region: str | None = None
) -> pl.DataFrame:
    """The sites outside `regions`. Those of a large file go unread if `region` chose a part."""
    source = cohort.source
    tables = [site_table(stack_variants("", []), np.empty(0, np.int8))]
    for chrom in [] if region and source.large else source.chromosomes():
        chrom = regions[0].chrom if source.unnamed and regions else chrom
        key = contig_key(chrom)
        scanned = sorted((r.start, r.end) for r in regions if contig_key(r.chrom) == key)
        starts = [0, *(end + 1 for _, end in scanned)]
        ends = [*(start - 1 for start, _ in scanned), LAST_POSITION]
        status = Status.OUTSIDE if cohort.is_autosome(chrom) else Status.NOT_AUTOSOMAL
        for start, end in zip(starts, ends, strict=True):
            if start <= end:
                variants = source.variants(Region(chrom, start, end))
                tables.append(site_table(variants, np.full(len(variants), status)))
    return pl.concat(tables)
