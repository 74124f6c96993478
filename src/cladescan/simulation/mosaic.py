"""Case-control studies as mosaics of a panel, in the manner of HAPGEN (Spencer et al. 2009).

Along a new chromosome, switches fall as a Poisson process and each draws a panel haplotype
uniformly. What is copied at the causal sites is drawn first. The last switch before each such
site is then drawn backwards from it, and the process runs freely everywhere else.
"""

from collections.abc import Sequence

import numpy as np

from cladescan.copying.model import miscopy_probability
from cladescan.core.kernel import kernel
from cladescan.simulation.causal import Causal, draw_causal_sources

__all__ = ["Causal", "simulate_study"]


@kernel
def _copy_rows(
    haplotypes: np.ndarray,
    rows: np.ndarray,
    distance: np.ndarray,
    source: np.ndarray,
    next_switch: np.ndarray,
    last_switch: np.ndarray,
    last_source: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,
) -> None:
    """Fill `out` (rows, chromosomes). From its `last_switch` on, each copies its `last_source`."""
    for index in range(len(rows)):
        here, alleles, copied = distance[rows[index]], haplotypes[rows[index]], out[index]
        for chromosome in range(len(source)):
            if next_switch[chromosome] <= here:
                if last_switch[chromosome] <= here:
                    source[chromosome] = last_source[chromosome]
                    next_switch[chromosome] = np.inf
                else:
                    source[chromosome] = int(rng.random() * len(alleles))
                    wait = -np.log(1 - rng.random())
                    next_switch[chromosome] = min(here + wait, last_switch[chromosome])
            copied[chromosome] = alleles[source[chromosome]]


def _miscopy(
    out: np.ndarray, exact_rows: np.ndarray, rate: float, rng: np.random.Generator
) -> None:
    cells = rng.integers(out.size, size=rng.binomial(out.size, rate))
    out.reshape(-1)[cells[~exact_rows[cells // out.shape[1]]]] ^= 1


def simulate_study(
    haplotypes: np.ndarray,
    cm: np.ndarray,
    *,
    cases: int,
    controls: int,
    causal: Sequence[Causal] = (),
    rows: np.ndarray | None = None,
    ne: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """New people's alleles, int8 (rows, people, 2), cases first.

    haplotypes : uint8 (sites, N), with `cm` the map position of each site.
    rows : the sites to return, all by default; they need not include the causal ones.
    Cases are drawn in proportion to the product of their risks, and controls from the
    population. Alleles are miscopied at the model's rate, except at causal sites.

    >>> panel = np.array([[0, 0, 0, 1]], np.uint8)
    >>> drawn = simulate_study(panel, np.zeros(1), cases=5000, controls=5000, ne=1e4,
    ...                        causal=[Causal(0, 3, 9)], rng=np.random.default_rng(1))
    >>> print(drawn[0, :5000].mean().round(1), drawn[0, 5000:].mean().round(1) < 0.35)
    0.5 True
    """
    wanted = np.arange(len(haplotypes)) if rows is None else np.asarray(rows, np.int64)
    order = np.argsort(wanted, kind="stable")
    rows = wanted[order]
    haplotypes = np.ascontiguousarray(haplotypes, np.uint8)
    size, chromosomes = haplotypes.shape[1], 2 * (cases + controls)
    distance = 4 * ne * (np.asarray(cm, float) / 100) / size  # In expected switches.
    causal = sorted(causal, key=lambda site: site.row)
    causal_rows = np.array([site.row for site in causal], np.int64)
    anchors = distance[causal_rows]
    switch = -np.expm1(-np.diff(anchors, prepend=-np.inf))
    if causal:
        neutral = [Causal(site.row, 1, 1) for site in causal]
        groups = [
            draw_causal_sources(haplotypes, sites, switch, people, rng)
            for sites, people in ((causal, cases), (neutral, controls))
        ]
        sources, switched = (np.hstack(pair) for pair in zip(*groups, strict=True))

    out = np.empty((len(rows), chromosomes), np.int8)
    source, next_switch = np.zeros(chromosomes, np.uint32), np.full(chromosomes, -np.inf)
    cuts = [0, *np.searchsorted(rows, causal_rows, side="right"), len(rows)]
    for stretch in range(len(causal) + 1):
        last_source, last_switch = source, np.full(chromosomes, np.inf)
        if stretch < len(causal):
            last_source = sources[stretch].ravel().astype(np.uint32)
            back = -np.log1p(-switch[stretch] * rng.random(chromosomes))  # Given a switch.
            last_switch = np.where(switched[stretch].ravel(), anchors[stretch] - back, -np.inf)
        part = slice(cuts[stretch], cuts[stretch + 1])
        next_switch = np.minimum(next_switch, last_switch)
        state = source, next_switch, last_switch, last_source
        _copy_rows(haplotypes, rows[part], distance, *state, rng, out[part])
        if stretch < len(causal):
            source, next_switch = last_source, anchors[stretch] + rng.exponential(size=chromosomes)
    if out.size:
        _miscopy(out, np.isin(rows, causal_rows), miscopy_probability(size), rng)
    if (np.diff(wanted) < 0).any():
        out = out[np.argsort(order)]
    return out.reshape(len(rows), cases + controls, 2)
