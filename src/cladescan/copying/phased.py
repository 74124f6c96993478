"""Placement of phased people: two haploid passes, O(N) a site.

A state has two vectors for each tip (one a chromosome), then their sums over the tips that carry
REF at the next site, then over those that carry ALT.
"""

import numpy as np

from cladescan.copying.lanes import Lanes, allele_counts, crossing, emission, piece, tips_with
from cladescan.copying.track import Track
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, splat, store

WIDTH = 2 * LANES


def uniform_state(num_tips: int, alt_ahead: float) -> np.ndarray:
    """One lane of the state before any site; `alt_ahead` is the next site's ALT frequency."""
    return np.repeat([*[1 / num_tips] * num_tips, 1 - alt_ahead, alt_ahead], 2)


@piece
def _read_chance(
    state: np.ndarray, at: int, read: Lanes, stay: float, jump: float, counts: tuple[int, int]
) -> Lanes:
    on_ref = stay * load(state, at) + jump * counts[0]
    on_alt = stay * load(state, at + WIDTH) + jump * counts[1]
    return read[0] * on_ref + read[1] * on_alt


@piece
def step(
    track: Track,
    site: int,
    forward: bool,
    alleles_a: Lanes,
    alleles_b: Lanes,
    old: np.ndarray,
    new: np.ndarray,
) -> Lanes:
    """v' = e ∘ ((1 - s) v + s / N), scaled to sum to 1. Returns the site's likelihood."""
    stay, jump, gap = crossing(track, site, forward)
    sums, counts = track.order.shape[1] * WIDTH, allele_counts(track, site)
    read_a, read_b = emission(alleles_a, track.miscopy), emission(alleles_b, track.miscopy)
    chance_a = _read_chance(old, sums, read_a, stay, jump, counts)
    chance_b = _read_chance(old, sums + LANES, read_b, stay, jump, counts)
    scale_a, scale_b = 1 / chance_a, 1 / chance_b
    for ahead in range(2):
        sum_a = sum_b = splat(0)
        for here in range(2):
            e_a, e_b = read_a[here] * scale_a, read_b[here] * scale_b
            stay_a, jump_a, stay_b, jump_b = e_a * stay, e_a * jump, e_b * stay, e_b * jump
            for tip in track.order[gap, tips_with(track, gap, here, ahead, forward)]:
                a = stay_a * load(old, tip * WIDTH) + jump_a
                b = stay_b * load(old, tip * WIDTH + LANES) + jump_b
                store(new, tip * WIDTH, a)
                store(new, tip * WIDTH + LANES, b)
                sum_a, sum_b = sum_a + a, sum_b + b
        store(new, sums + ahead * WIDTH, sum_a)
        store(new, sums + ahead * WIDTH + LANES, sum_b)
    return chance_a * chance_b


@kernel(allocates=False)
def combine(
    track: Track, stop: int, left: np.ndarray, right: np.ndarray, loads: np.ndarray, column: int
) -> None:
    """Write each tip's load, less its prior mean 2 / N, to 16 columns of `loads` (tips, people)."""
    num_tips, stride = loads.shape
    stay_left, stay_right = 1 - track.stop_switch[stop, 0], 1 - track.stop_switch[stop, 1]
    jump_left = track.stop_switch[stop, 0] / num_tips
    jump_right = track.stop_switch[stop, 1] / num_tips
    dot_a = dot_b = splat(0)
    for at in range(0, num_tips * WIDTH, WIDTH):
        dot_a += load(left, at) * load(right, at)
        dot_b += load(left, at + LANES) * load(right, at + LANES)
    stay = stay_left * stay_right
    scale_a = 1 / (stay * dot_a + (1 - stay) / num_tips)
    scale_b = 1 / (stay * dot_b + (1 - stay) / num_tips)
    stay_a, jump_a = scale_a * stay_left, scale_a * jump_left
    stay_b, jump_b = scale_b * stay_left, scale_b * jump_left
    for tip in range(num_tips):
        a, b = tip * WIDTH, tip * WIDTH + LANES
        on_a = (stay_a * load(left, a) + jump_a) * (stay_right * load(right, a) + jump_right)
        on_b = (stay_b * load(left, b) + jump_b) * (stay_right * load(right, b) + jump_right)
        store(loads, tip * stride + column, on_a - 2 / num_tips + on_b)
