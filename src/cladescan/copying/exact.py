"""Exact placement of unphased people: the diploid recursion, O(N²) a site.

A state has the N × N matrix F, its N row sums R, N vectors of working space, and its total.
"""

import numpy as np

from cladescan.copying.lanes import Lanes, crossing, emission, piece
from cladescan.copying.track import Track
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, splat, store, where_less


def uniform_state(num_tips: int, _alt_ahead: float) -> np.ndarray:
    """One lane of the state before any site."""
    return np.repeat([num_tips**-2, 1 / num_tips, 1], [num_tips**2, 2 * num_tips, 1])


@piece
def _switching(state: np.ndarray, num_tips: int, stay: float, jump: float) -> Lanes:
    """Coefficients of (1-s)² F + (1-s)(s/N)(R_i + R_j) + (s/N)², with F scaled to sum to 1."""
    scale = 1 / load(state, num_tips * (num_tips + 2) * LANES)
    return scale * (stay * stay), scale * (stay * jump), splat(jump * jump)


@piece
def _switched(state: np.ndarray, num_tips: int, i: int, j: int, terms: Lanes) -> Lanes:
    rows = num_tips * num_tips
    margins = load(state, (rows + i) * LANES) + load(state, (rows + j) * LANES)
    return terms[0] * load(state, (i * num_tips + j) * LANES) + (terms[1] * margins + terms[2])


@kernel(allocates=False)
def step(
    track: Track, site: int, forward: bool, calls: Lanes, old: np.ndarray, new: np.ndarray
) -> Lanes:
    """Cross one site, and return its likelihood."""
    stay, jump, _ = crossing(track, site, forward)
    alleles, num_tips = track.alleles[site], track.alleles.shape[1]
    rows = num_tips * num_tips
    terms = _switching(old, num_tips, stay, jump)
    het = where_less(calls, 0.5, 0, where_less(calls, 1.5, 1, 0))
    low, high = emission(calls - het, track.miscopy), emission(calls, track.miscopy)
    total = splat(0)
    for i in range(num_tips):
        low_i, high_i = low[alleles[i]], high[alleles[i]]
        with_ref = low_i * high[0] + het * high_i * low[0]
        with_alt = low_i * high[1] + het * high_i * low[1]
        row_sum = splat(0)
        for j in range(num_tips):
            read = where_less(0, splat(alleles[j]), with_alt, with_ref)
            value = read * _switched(old, num_tips, i, j, terms)
            store(new, (i * num_tips + j) * LANES, value)
            row_sum += value
        store(new, (rows + num_tips + i) * LANES, row_sum)  # `old` may be `new`: R is still read.
        total += row_sum
    for i in range(num_tips):
        store(new, (rows + i) * LANES, load(new, (rows + num_tips + i) * LANES))
    store(new, (rows + 2 * num_tips) * LANES, total)
    return total


@kernel(allocates=False)
def combine(
    track: Track, stop: int, left: np.ndarray, right: np.ndarray, loads: np.ndarray, column: int
) -> None:
    """Write each tip's load, less its prior mean 2 / N, to 16 columns of `loads` (tips, people)."""
    num_tips, stride = loads.shape
    switch_left, switch_right = track.stop_switch[stop, 0], track.stop_switch[stop, 1]
    left_terms = _switching(left, num_tips, 1 - switch_left, switch_left / num_tips)
    right_terms = _switching(right, num_tips, 1 - switch_right, switch_right / num_tips)
    total = splat(0)
    for i in range(num_tips):
        row_sum = splat(0)
        for j in range(num_tips):
            from_left = _switched(left, num_tips, i, j, left_terms)
            row_sum += from_left * _switched(right, num_tips, i, j, right_terms)
        store(loads, i * stride + column, row_sum)
        total += row_sum
    to_two = 2 / total
    for at in range(column, num_tips * stride, stride):
        store(loads, at, load(loads, at) * to_two - 2 / num_tips)
