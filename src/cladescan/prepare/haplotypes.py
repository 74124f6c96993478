"""Reading a genotype file as a panel of haplotypes."""

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import MISSING, Panel, Study, Variants
from cladescan.core.region import Region
from cladescan.core.stacking import stack_variants
from cladescan.io.genotypes import GenotypeSource

_MOST_MISSING = 0.05
PHASING_ADVICE = "Phase it with Beagle, SHAPEIT or Eagle"


def _unphased(source: GenotypeSource, people: np.ndarray, sites: Variants) -> InputError:
    """The refusal, with someone who is unphased at these sites, found by halving."""
    region = Region(sites.chrom, int(sites.pos[0]), int(sites.pos[-1]))
    while len(people) > 1:
        first, second = np.array_split(people, 2)
        people = first if source.read(region, first).haplotypes is None else second
    return InputError(
        f"{source.name} cannot be a panel: it has unphased heterozygotes, as in "
        f"{source.samples.iid[people[0]]} at {region}. {PHASING_ADVICE}, or leave the unphased "
        "people out with --panel-keep."
    )


def _completed(source: GenotypeSource, people: np.ndarray, chunk: Study) -> Panel:
    """A few missing alleles become the commoner one; a site with more is left out."""
    if chunk.haplotypes is None:
        raise _unphased(source, people, chunk.variants)
    alleles = chunk.haplotypes.reshape(len(chunk.variants), -1)
    if alleles.min() != MISSING:
        return Panel(chunk.variants, alleles.view(np.uint8), chunk.samples)
    missing = alleles == MISSING
    commoner = (alleles == 1).sum(axis=1) > (alleles == 0).sum(axis=1)
    filled = np.where(missing, commoner[:, None], alleles).astype(np.uint8)
    return Panel(chunk.variants, filled, chunk.samples).take(missing.mean(axis=1) <= _MOST_MISSING)


def read_panel(source: GenotypeSource, people: np.ndarray, region: Region) -> Panel:
    """The haplotypes of these people in a region."""
    parts = [_completed(source, people, chunk) for chunk in source.chunks(region, people)]
    variants = stack_variants(source.spelling(region.chrom), [part.variants for part in parts])
    rows = [part.haplotypes for part in parts] or [np.empty((0, 2 * len(people)), np.uint8)]
    return Panel(variants, np.concatenate(rows), source.samples.take(people))
