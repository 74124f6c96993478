"""One haplotype copying from lineages that are each ancestral over a stretch of sites.

At a site with m donors the path is on each with prior chance 1/m. Between sites it switches as
in the usual model. It also leaves a donor that ends, and fills those that begin, by the least
flow that keeps the prior uniform. The chain is reversible, so each routine runs both ways.
"""

from typing import NamedTuple

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, lane_sum, load, splat, store, where_less
from cladescan.core.simd_tiles import lane_numbers, load_bytes


class Donors(NamedTuple):
    """Lineages packed into tracks. Row k is a site; its gap is the one before it."""

    cells: np.ndarray  # uint8 (sites + 1, tracks): 0 if empty, else 1 + the allele.
    joined: np.ndarray  # uint8, alike: 1 where one lineage spans the gap.
    width: np.ndarray  # int64 (sites,): the tracks in use.
    depth: np.ndarray  # int64 (sites,): lineages at the site.
    crossing: np.ndarray  # int64 (sites,): lineages that span the gap.
    switch: np.ndarray  # float64 (sites,): the chance of a switch in the gap.
    miscopy: np.ndarray  # float64: the chance of misreading, by the number of donors.
    state: np.ndarray  # float32 (tracks + 12, 16): scratch.


@kernel(inline=True)
def _flow(before: int, after: int, both: int, switch: float) -> tuple[float, ...]:
    """A gap's transition, from the donors before it, after it, and on both sides.

    With E the share of the path on donors that end, a continuing donor gets
    stay * its own + old + old_ended * E, and one that begins gets new + new_ended * E.
    Returns (stay, old, old_ended, new, new_ended).
    """
    drawn = switch / after
    if both == before == after:
        return 1 - switch, drawn, 0.0, drawn, 0.0
    kept = min(1.0, before / after)
    to_new = (1 - switch) / (1 - both * kept / before) / after
    to_old = to_new * (1 - after * kept / before)
    leave = 1 - kept
    return (
        (1 - switch) * kept,
        drawn + leave * to_old,
        kept * to_old,
        drawn + leave * to_new,
        kept * to_new,
    )


@kernel
def walk_all(donors: Donors, first: int, stop: int, step: int, chances: np.ndarray) -> None:
    """Run every lineage against the others, sixteen tracks to a vector, in direction `step`.

    chances[k, track] = P(its allele at site k | those passed before), for first <= k < stop.
    It is right for the lineages that lie wholly inside those sites.
    """
    cells, joined, width, depth, crossing, switch, miscopy, state = donors
    tracks = cells.shape[1]
    table = tracks * LANES  # Factor and addend for each kind of cell, when it continues or begins.
    for offset in range(table, table + 12 * LANES, LANES):
        store(state, offset, splat(0))
    for own in range(0, tracks, LANES):
        total, running = splat(1), False
        for site in range(first if step > 0 else stop - 1, stop if step > 0 else first - 1, step):
            if width[site] <= own:
                running = False
                continue
            count, gap = depth[site] - 1, site + (step < 0)
            present, goes_on = cells[site], joined[gap]
            stay, to_old, to_new = splat(0), splat(1 / count), splat(1 / count)
            if running and crossing[gap]:
                flow = _flow(depth[site - step] - 1, count, crossing[gap] - 1, switch[gap])
                ended = splat(0)
                if crossing[gap] < depth[site - step]:
                    for donor in range(width[site - step]):
                        if not goes_on[donor]:
                            ended += load(state, donor * LANES)
                scale, mine = 1 / total, load_bytes(joined, gap * tracks + own)
                stay, ended = where_less(mine, 0.5, 0, scale * flow[0]), ended * scale
                to_old = where_less(mine, 0.5, to_old, ended * flow[2] + flow[1])
                to_new = where_less(mine, 0.5, to_new, ended * flow[4] + flow[3])
            mine, error = load_bytes(cells, site * tracks + own), miscopy[count]
            for cell in (1, 2):
                emission = where_less(mine, 1.5, 1 - error, error)
                store(state, table + 4 * cell * LANES + LANES, emission * to_new)
                store(state, table + 4 * cell * LANES + 2 * LANES, emission * stay)
                store(state, table + 4 * cell * LANES + 3 * LANES, emission * to_old)
                error = 1 - error
            total, running = splat(0), True
            for start in range(0, width[site], 4):
                part = splat(0)
                for lane in range(4):
                    index = np.uint64(start + lane)
                    entry = table + (4 * present[index] + 2 * goes_on[index]) * LANES
                    offset = (start + lane) * LANES
                    value = load(state, offset) * load(state, entry) + load(state, entry + LANES)
                    if own <= start < own + LANES:  # Nobody copies themselves.
                        apart = lane_numbers() - (start + lane - own)
                        value = where_less(apart * apart, 0.5, 0, value)
                    store(state, offset, value)
                    part += value
                total += part
            store(chances, site * tracks + own, total)


@kernel
def overhang_chance(
    donors: Donors, lead: tuple[int, int, int], other: tuple[int, int, int]
) -> float:
    """P(what `other` adds to one end of `lead` | `lead`), with neither as a donor.

    Each lineage is (track, first site, last site + 1). Here the donors share a vector.
    """
    cells, joined, width, depth, crossing, switch, miscopy, state = donors
    tracks = cells.shape[1]
    step, site, stop = (
        (1, lead[1], other[2]) if other[2] > lead[2] else (-1, lead[2] - 1, other[1] - 1)
    )
    chance, total, was_lead, was_other, before = 1.0, 1.0, False, False, 0
    while site != stop:
        in_lead, in_other = lead[1] <= site < lead[2], other[1] <= site < other[2]
        count, gap = depth[site] - in_lead - in_other, site + (step < 0)
        stay, to_old, to_new = 0.0, 1 / count, 1 / count
        if before:
            both = crossing[gap] - (in_lead and was_lead) - (in_other and was_other)
            flow, ended = _flow(before, count, both, switch[gap]), splat(0)
            if both < before:
                for offset in range(0, width[site - step], LANES):
                    goes_on = load_bytes(joined, gap * tracks + offset)
                    ended += where_less(goes_on, 0.5, load(state, offset), 0)
            share = lane_sum(ended) / total
            stay, to_old, to_new = (
                flow[0] / total,
                flow[1] + flow[2] * share,
                flow[3] + flow[4] * share,
            )
        error = miscopy[count]
        if cells[site, lead[0] if in_lead else other[0]] == 2:
            error = 1 - error
        sums = splat(0)
        for offset in range(0, width[site], LANES):
            cell = load_bytes(cells, site * tracks + offset)
            emission = where_less(cell, 0.5, 0, where_less(cell, 1.5, 1 - error, error))
            from_lead = lane_numbers() + (offset - lead[0] if in_lead else 1)
            from_other = lane_numbers() + (offset - other[0] if in_other else 1)
            apart = from_lead * from_other
            goes_on = load_bytes(joined, gap * tracks + offset)
            value = where_less(goes_on, 0.5, to_new, load(state, offset) * stay + to_old)
            value *= where_less(apart * apart, 0.5, 0, emission)
            store(state, offset, value)
            sums += value
        total = lane_sum(sums)
        chance *= 1 if in_lead else total
        was_lead, was_other, before = in_lead, in_other, count
        site += step
    return chance
