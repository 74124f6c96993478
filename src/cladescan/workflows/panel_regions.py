"""The stretches of a panel that `trees` and `simulate` work through."""

from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.prepare.reference import Reference
from cladescan.workflows.tree_files import OVERHANG


def panel_regions(reference: Reference, asked: str | None) -> list[Region]:
    """Each chromosome from its first site to its last, or the region that was asked for."""
    chromosomes = list(reference.chromosomes())
    if not chromosomes:
        raise InputError(f"{reference.source.name} has no autosome, and only those are modelled.")
    if asked is None:
        return [reference.span(chrom) for chrom in chromosomes]
    region = Region.parse(asked)
    chrom = reference.source.spelling(region.chrom)
    if chrom not in chromosomes:
        raise InputError(f"Chromosome {chrom} is not an autosome, and only autosomes are modelled.")
    span = reference.span(chrom)
    if region == Region(region.chrom):
        return [span]
    if region.end < span.start or region.start > span.end:
        raise InputError(f"--region {region} lies outside the panel, which covers {span}.")
    near = span.widened(OVERHANG)
    return [Region(chrom, max(region.start, near.start), min(region.end, near.end))]


def reading_tiles(reference: Reference, region: Region) -> list[Region]:
    """Whole megabases, as many as take about 150 MB where the panel has a site every 30 bases."""
    return region.tiles(1_000_000 * min(10, max(1, 5000 // reference.num_haplotypes)))
