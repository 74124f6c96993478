"""Placement of unphased people in O(N) a site, still averaging over phase.

The diploid likelihood is a sum, over phasings, of a product of two haploid models. We keep two
hypotheses, for the relative phase of the last two heterozygous sites. Hypothesis h is a weight
w_h and haploid vectors x_h and y_h, of which x_h carries REF at the last heterozygous site.

A state has (x0, y0, x1, y1) for each tip, then their sums over the tips that carry REF at the next
site, then over those that carry ALT, then w_0 and w_1.
"""

import numpy as np

from cladescan.copying.lanes import Lanes, allele_counts, crossing, emission, piece, tips_with
from cladescan.copying.track import Track
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, load, maximum, splat, store, where_less

WIDTH = 4 * LANES
_LEAST_WEIGHT = 1e-12  # Keeps products of weights and probabilities inside float32.

Four = tuple[Lanes, Lanes, Lanes, Lanes]


def uniform_state(num_tips: int, alt_ahead: float) -> np.ndarray:
    """One lane of the state before any site; `alt_ahead` is the next site's ALT frequency."""
    return np.repeat([*[1 / num_tips] * num_tips, 1 - alt_ahead, alt_ahead, 0.5], 4)[:-2]


@piece
def _load4(state: np.ndarray, at: int) -> Four:
    return (
        load(state, at),
        load(state, at + LANES),
        load(state, at + 2 * LANES),
        load(state, at + 3 * LANES),
    )


@piece
def _store4(state: np.ndarray, at: int, four: Four) -> None:
    for index in range(4):
        store(state, at + index * LANES, four[index])


@piece
def _affine(scale: Lanes, four: Four, shift: Lanes) -> Four:
    a, b, c, d = four
    return scale * a + shift, scale * b + shift, scale * c + shift, scale * d + shift


@piece
def _add_scaled(total: Four, scale: Lanes, four: Four) -> Four:
    a, b, c, d = four
    return total[0] + scale * a, total[1] + scale * b, total[2] + scale * c, total[3] + scale * d


@piece
def _dot(start: Lanes, u: Four, v: Four) -> Lanes:
    return start + u[0] * v[0] + u[1] * v[1] + u[2] * v[2] + u[3] * v[3]


@piece
def _mixing(read: Lanes, shares: Lanes, stay: float, jump: float) -> tuple[Lanes, Lanes, Lanes]:
    """(c0, c1, c) such that c0 v_0 + c1 v_1 + c is e Σ_h share_h ((1 - s) v_h + s / N)."""
    return read * stay * shares[0], read * stay * shares[1], read * jump * (shares[0] + shares[1])


@piece
def _mix(mixing: Lanes, first: Lanes, second: Lanes) -> Lanes:
    return mixing[0] * first + (mixing[1] * second + mixing[2])


@piece
def step(
    track: Track, site: int, forward: bool, calls: Lanes, old: np.ndarray, new: np.ndarray
) -> Lanes:
    """Cross one site, and return its likelihood.

    At a heterozygous site each hypothesis is extended both ways: x reads REF ("kept"), or y does
    ("turned"). The two kept ones merge into hypothesis 0 and the two turned ones into 1. Elsewhere
    the same sums run with hypothesis 0 alone kept and hypothesis 1 alone turned, and turned back.
    """
    stay, jump, gap = crossing(track, site, forward)
    sums, counts = track.order.shape[1] * WIDTH, allele_counts(track, site)
    het = where_less(calls, 0.5, 0, where_less(calls, 1.5, 1, 0))
    read_low = emission(calls - het, track.miscopy)  # REF at a heterozygous site.
    read_high = emission(calls, track.miscopy)  # ALT there.
    on_ref = _affine(splat(stay), _load4(old, sums), splat(jump * counts[0]))
    on_alt = _affine(splat(stay), _load4(old, sums + WIDTH), splat(jump * counts[1]))
    zero = splat(0)
    low = _add_scaled(_affine(read_low[0], on_ref, zero), read_low[1], on_alt)
    high = _add_scaled(_affine(read_high[0], on_ref, zero), read_high[1], on_alt)

    w0, w1 = load(old, sums + 2 * WIDTH), load(old, sums + 2 * WIDTH + LANES)
    kept = w0 * low[0] * high[1] + het * w1 * low[2] * high[3]
    turned = het * w0 * high[0] * low[1] + w1 * high[2] * low[3]
    kept0, kept1, turned0, turned1 = w0 / kept, het * w1 / kept, het * w0 / turned, w1 / turned
    for ahead in range(2):
        total = (zero, zero, zero, zero)
        for here in range(2):
            kept_x = _mixing(read_low[here], (kept0 * high[1], kept1 * high[3]), stay, jump)
            kept_y = _mixing(read_high[here], (kept0 * low[0], kept1 * low[2]), stay, jump)
            turn_x = _mixing(read_high[here], (turned0 * low[1], turned1 * low[3]), stay, jump)
            turn_y = _mixing(read_low[here], (turned0 * high[0], turned1 * high[2]), stay, jump)
            for tip in track.order[gap, tips_with(track, gap, here, ahead, forward)]:
                x0, y0, x1, y1 = _load4(old, tip * WIDTH)
                from_x, from_y = _mix(turn_x, x0, x1), _mix(turn_y, y0, y1)
                x0, y0 = _mix(kept_x, x0, x1), _mix(kept_y, y0, y1)
                x1, y1 = where_less(0, het, from_y, from_x), where_less(0, het, from_x, from_y)
                _store4(new, tip * WIDTH, (x0, y0, x1, y1))
                total = (total[0] + x0, total[1] + y0, total[2] + x1, total[3] + y1)
        _store4(new, sums + ahead * WIDTH, total)
    likelihood = kept + turned
    store(new, sums + 2 * WIDTH, maximum(kept / likelihood, _LEAST_WEIGHT))
    store(new, sums + 2 * WIDTH + LANES, maximum(turned / likelihood, _LEAST_WEIGHT))
    return likelihood


@piece
def _pairing(weight: Lanes, right_weights: Lanes, partner_dots: Four) -> Four:
    """For one left vector u and each right vector v: w_u w_v <u', v'>, primes being partners."""
    first, second = weight * right_weights[0], weight * right_weights[1]
    a, b, c, d = partner_dots
    return first * b, first * a, second * d, second * c


@piece
def _total(four: Four) -> Lanes:
    return four[0] + four[1] + four[2] + four[3]


@kernel(allocates=False)
def combine(
    track: Track, stop: int, left: np.ndarray, right: np.ndarray, loads: np.ndarray, column: int
) -> None:
    """Write each tip's load, less its prior mean 2 / N, to 16 columns of `loads` (tips, people).

    The load is Σ w_u w_v <u', v'> u ∘ v over left vectors u and right vectors v, scaled to 2.
    """
    num_tips, stride = loads.shape
    switch_left, switch_right = track.stop_switch[stop, 0], track.stop_switch[stop, 1]
    zero = splat(0)
    d0 = d1 = d2 = d3 = (zero, zero, zero, zero)
    for at in range(0, num_tips * WIDTH, WIDTH):
        u, v = _load4(left, at), _load4(right, at)
        d0, d1 = _add_scaled(d0, u[0], v), _add_scaled(d1, u[1], v)
        d2, d3 = _add_scaled(d2, u[2], v), _add_scaled(d3, u[3], v)
    stay = (1 - switch_left) * (1 - switch_right)
    scale, shift = splat(stay), splat((1 - stay) / num_tips)
    d0, d1 = _affine(scale, d0, shift), _affine(scale, d1, shift)
    d2, d3 = _affine(scale, d2, shift), _affine(scale, d3, shift)

    at = (num_tips + 2) * WIDTH
    w0, w1 = load(left, at), load(left, at + LANES)
    weights = load(right, at), load(right, at + LANES)
    c0, c1 = _pairing(w0, weights, d1), _pairing(w0, weights, d0)
    c2, c3 = _pairing(w1, weights, d3), _pairing(w1, weights, d2)
    to_two = 2 / _dot(_dot(_dot(_dot(zero, c0, d0), c1, d1), c2, d2), c3, d3)

    # Fold the right-hand switch into the coefficients.
    shifts = (_total(c0), _total(c1), _total(c2), _total(c3))
    shifts = _affine(to_two * (switch_right / num_tips), shifts, zero)
    scale = to_two * (1 - switch_right)
    c0, c1 = _affine(scale, c0, zero), _affine(scale, c1, zero)
    c2, c3 = _affine(scale, c2, zero), _affine(scale, c3, zero)
    stay_left, jump_left = splat(1 - switch_left), splat(switch_left / num_tips)
    less_prior = splat(-2 / num_tips)
    for tip in range(num_tips):
        u, v = _affine(stay_left, _load4(left, tip * WIDTH), jump_left), _load4(right, tip * WIDTH)
        paired = (
            _dot(shifts[0], c0, v),
            _dot(shifts[1], c1, v),
            _dot(shifts[2], c2, v),
            _dot(shifts[3], c3, v),
        )
        store(loads, tip * stride + column, _dot(less_prior, u, paired))
