"""Pieces that the three placement models share. Each of the 16 vector lanes is one person."""

from typing import Any

from cladescan.copying.track import Track
from cladescan.core.kernel import kernel
from cladescan.core.simd import where_less

Lanes = Any  # A `core.simd` vector, which exists only inside kernels.
piece = kernel(inline=True, allocates=False)


@piece
def emission(allele: Lanes, miscopy: float) -> tuple[Lanes, Lanes]:
    """The chance of reading `allele` from a tip with REF and with ALT; 1 if it is missing."""
    from_ref = where_less(allele, 0.5, 1 - miscopy, miscopy)
    from_alt = where_less(allele, 0.5, miscopy, 1 - miscopy)
    return where_less(allele, 0, 1, from_ref), where_less(allele, 0, 1, from_alt)


@piece
def crossing(track: Track, site: int, forward: bool) -> tuple[float, float, int]:
    """For a step onto `site`: 1 - s, s / N, and the gap where the step ends."""
    switch = track.switch[site if forward else site + 1]
    return 1 - switch, switch / track.order.shape[1], site + 1 if forward else site


@piece
def tips_with(track: Track, gap: int, here: int, ahead: int, forward: bool) -> slice:
    """Where `order[gap]` lists the tips with allele `here` at this site and `ahead` at the next."""
    group = 2 * here + ahead if forward else 2 * ahead + here
    return slice(track.bounds[gap, group], track.bounds[gap, group + 1])


@piece
def allele_counts(track: Track, site: int) -> tuple[int, int]:
    """How many tips carry REF and ALT."""
    num_ref = track.bounds[site + 1, 2]
    return num_ref, track.order.shape[1] - num_ref
