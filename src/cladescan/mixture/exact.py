"""Exact conditional tails: the probability of all tables with a statistic at least as large.

Every statistic here is convex in the case counts. So in each row of tables the smaller values
form one interval, whose ends bisection finds, and only the short tails outside it are summed.
"""

import math

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.logspace import log_add
from cladescan.mixture.hwe import DOWN, UP, hwe_ratio, log_hwe_probability, log_hwe_tail
from cladescan.mixture.statistics import LN2, Counts, additive_fit, is_log_convex, trend_score

TREND, GENOTYPIC, ROBUST = range(3)
_TIE = 1e-7
_ROW_FLOOR = 18.0  # Rows this far in ln P below the observed table are left out.
_NEGLIGIBLE = 1e-9

Table = tuple[int, int, int]


@kernel(allocates=False)
def _fill_tables(tables: np.ndarray) -> None:
    for k in range(1, tables.shape[1]):
        tables[0, k], tables[1, k] = math.lgamma(k + 1.0), k * math.log(k)


def log_tables(people: int) -> np.ndarray:
    """Two rows, ln k! and k ln k, long enough for any table of this many people."""
    tables = np.zeros((2, 2 * people + 8))
    _fill_tables(tables)
    return tables


@kernel(inline=True, allocates=False)
def _log_hypergeometric(hits: int, marked: int, rest: int, drawn: int, f: np.ndarray) -> float:
    ways = f[marked] - f[hits] - f[marked - hits] + f[rest] - f[drawn - hits]
    ways -= f[rest - drawn + hits]
    return ways - f[marked + rest] + f[drawn] + f[marked + rest - drawn]


@kernel(allocates=False)
def _log_upper_tail(hits: int, marked: int, rest: int, drawn: int, f: np.ndarray) -> float:
    """ln P(at least `hits` of the drawn are marked)."""
    if hits > min(marked, drawn):
        return -math.inf
    if hits <= max(0, drawn - rest):
        return 0.0
    holds_mode = hits * (marked + rest) < marked * drawn
    if holds_mode:  # Sum the other tail, whose terms fall.
        hits, marked, rest = drawn - hits + 1, rest, marked
    x, term, total = float(hits), 1.0, 1.0
    while term > _NEGLIGIBLE * total:
        term *= (marked - x) * (drawn - x) / ((x + 1) * (rest - drawn + x + 1))
        total += term
        x += 1
    tail = _log_hypergeometric(hits, marked, rest, drawn, f) + math.log(total)
    return math.log1p(-math.exp(tail)) if holds_mode else tail


@kernel(inline=True, allocates=False)
def _split(part: int, total: int, xlogx: np.ndarray) -> float:
    return xlogx[part] + xlogx[total - part] - xlogx[total]


@kernel(inline=True, allocates=False)
def _as_counts(n0: float, n1: float, n2: float, t: Table) -> tuple[Counts, Counts]:
    cases = float(n0), float(n1), float(n2)
    return cases, (t[0] - cases[0], t[1] - cases[1], t[2] - cases[2])


@kernel(allocates=False)
def _additive_statistic(kind: int, copies: int, cases: int, t: Table) -> float:
    """The trend score or additive likelihood ratio, which depend on the cases' ALT count alone."""
    n2 = max(0.0, copies - cases, (copies - t[1]) / 2)  # Any table will do, even in halves.
    n, m = _as_counts(cases - copies + n2, copies - 2 * n2, n2, t)
    return trend_score(n, m) if kind == TREND else additive_fit(n, m)[0]


@kernel(allocates=False)
def _additive_end(kind: int, step: int, limit: float, cases: int, t: Table) -> int:
    """The furthest ALT count in cases, going down (-1) or up (+1), with a statistic under limit."""
    mean = cases * (t[1] + 2 * t[2]) / sum(t)
    inside = math.floor(mean) if step > 0 else math.floor(mean) + 1
    far = min(cases, t[1 + step])  # Cases fill the far class first, then the heterozygotes.
    near = max(0, cases - far - t[1])
    outside = cases + step * (far - near + 1)
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        smaller = _additive_statistic(kind, middle, cases, t) < limit
        inside, outside = (middle, outside) if smaller else (inside, middle)
    return inside


@kernel(allocates=False)
def _genotypic_end(step: int, room: float, drawn: int, t: Table, xlogx: np.ndarray) -> int:
    """The furthest n1, of `drawn` = n0 + n1, whose two classes' log likelihood is under `room`."""
    below_mean = drawn * t[1] // max(t[0] + t[1], 1)
    inside = below_mean if step > 0 else below_mean + 1
    outside = min(drawn, t[1]) + 1 if step > 0 else max(0, drawn - t[0]) - 1
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        smaller = _split(middle, t[1], xlogx) + _split(drawn - middle, t[0], xlogx) < room
        inside, outside = (middle, outside) if smaller else (inside, middle)
    return inside


@kernel(allocates=False)
def _first_concave(n2: int, drawn: int, t: Table) -> int:
    """The least n1 at which the robust test is the additive one."""
    convex, concave = max(0, drawn - t[0]) - 1, min(drawn, t[1]) + 1
    while concave - convex > 1:
        middle = (convex + concave) // 2
        n, m = _as_counts(drawn - middle, middle, n2, t)
        convex, concave = (middle, concave) if is_log_convex(n, m) else (convex, middle)
    return concave


@kernel(allocates=False)
def log_p_given_genotypes(kind: int, stat: float, n: Table, m: Table, tables: np.ndarray) -> float:
    """ln p of the TREND, GENOTYPIC or ROBUST statistic, given the pooled genotype counts."""
    f, xlogx = tables[0], tables[1]
    t, cases, limit = (n[0] + m[0], n[1] + m[1], n[2] + m[2]), sum(n), stat - _TIE
    floor = _log_hypergeometric(n[2], t[2], t[0] + t[1], cases, f) - _ROW_FLOOR
    floor += _log_hypergeometric(n[1], t[1], t[0], n[0] + n[1], f)
    least_copies = most_copies = 0
    if kind != GENOTYPIC:
        least_copies = _additive_end(kind, DOWN, limit, cases, t)
        most_copies = _additive_end(kind, UP, limit, cases, t)
    total = -math.inf
    for n2 in range(max(0, cases - t[0] - t[1]), min(cases, t[2]) + 1):
        row = _log_hypergeometric(n2, t[2], t[0] + t[1], cases, f)
        if row < floor:
            continue
        drawn = cases - n2
        low, high = least_copies - 2 * n2, most_copies - 2 * n2  # Of n1, for smaller statistics.
        if kind != TREND:
            room = limit / 2 + _split(cases, sum(t), xlogx) - _split(n2, t[2], xlogx)
            first = _genotypic_end(DOWN, room, drawn, t, xlogx)
            last = _genotypic_end(UP, room, drawn, t, xlogx)
            if kind == ROBUST:
                low = max(low, _first_concave(n2, drawn, t))
                high = min(high, drawn, t[1])
            if kind == GENOTYPIC or low > high:
                low, high = first, last
            elif first <= last:
                low, high = min(low, first), max(high, last)
        if low <= high:
            above = _log_upper_tail(high + 1, t[1], t[0], drawn, f)
            row += log_add(above, _log_upper_tail(drawn - low + 1, t[0], t[1], drawn, f))
        total = log_add(total, row)
    return min(total, 0.0)


@kernel(inline=True, allocates=False)
def _falls_short(n2: int, a: int, cases: int, room: float, xlogx: np.ndarray) -> bool:
    """Whether the cases' free log likelihood is under `room`, or they have no excess at all."""
    n1 = a - 2 * n2
    free = xlogx[cases - n1 - n2] + xlogx[n1] + xlogx[n2] - n1 * LN2
    return 4 * cases * n2 <= a * a or free < room


@kernel(allocates=False)
def _lrth_upwards(
    limit: float, first: int, alt: int, ref: int, cases: int, tables: np.ndarray
) -> float:
    """P(LRT-H >= limit, and the cases hold at least `first` ALT alleles), from above their mean.

    With a of them, n2 is the most homozygotes that fall short, `term` is P(n2 | a) and `tail` is
    P(more than n2 | a). One more ALT allele pairs up with chance n1 / (2n - a), so each row
    follows from the last in constant time. Rows get rarer, so rounding errors do not grow.
    """
    f, xlogx, drawn = tables[0], tables[1], 2 * cases
    if first > min(drawn, alt):
        return 0.0
    row = math.exp(_log_hypergeometric(first, alt, ref, drawn, f))
    total, tail, term, n2 = 0.0, 0.0, 0.0, 0
    for a in range(first, min(drawn, alt) + 1):
        allelic = _split(a, alt, xlogx) + _split(drawn - a, ref, xlogx)
        room = limit / 2 - allelic + _split(drawn, alt + ref, xlogx)
        if room <= 0:  # From here on the allelic part is enough.
            return total + math.exp(_log_upper_tail(a, alt, ref, drawn, f))
        room += xlogx[cases] + _split(a, drawn, xlogx)
        if term < 1e-290:  # Start afresh.
            n2 = a * a // (4 * cases)
            while n2 < a // 2 and _falls_short(n2 + 1, a, cases, room, xlogx):
                n2 += 1
            n0, n1 = cases - a + n2, a - 2 * n2
            term = math.exp(log_hwe_probability(n0, n1, n2, f))
            tail = math.exp(log_hwe_tail(n0 + 1, n1 - 2, n2 + 1, UP, f)) if n1 > 1 else 0.0
        while not _falls_short(n2, a, cases, room, xlogx):
            tail += term
            term *= hwe_ratio(cases - a + n2, a - 2 * n2, n2, DOWN)
            n2 -= 1
        while n2 < a // 2 and _falls_short(n2 + 1, a, cases, room, xlogx):
            term *= hwe_ratio(cases - a + n2, a - 2 * n2, n2, UP)
            tail -= term
            n2 += 1
        n0, n1 = cases - a + n2, a - 2 * n2
        tail = tail if n1 > 1 else 0.0  # Exactly: what subtraction left could outweigh the total.
        total += row * tail
        tail += term * n1 / (drawn - a)
        term *= 2 * n0 * (a + 1) / ((n1 + 1) * (drawn - a))
        row *= (alt - a) * (drawn - a) / ((a + 1) * (ref - drawn + a + 1))
    return total


@kernel(allocates=False)
def log_p_given_alleles(stat: float, n: Table, m: Table, tables: np.ndarray) -> float:
    """ln p of the paper's LRT-H, given the pooled allele counts and Hardy-Weinberg equilibrium.

    It holds down to p = 1e-250.
    """
    cases, limit = sum(n), stat - _TIE
    alt, ref = n[1] + m[1] + 2 * (n[2] + m[2]), n[1] + m[1] + 2 * (n[0] + m[0])
    below_mean = 2 * cases * alt // (alt + ref)
    more_alt = _lrth_upwards(limit, below_mean + 1, alt, ref, cases, tables)
    more_ref = _lrth_upwards(limit, 2 * cases - below_mean, ref, alt, cases, tables)
    return min(math.log(more_alt + more_ref), 0.0)
