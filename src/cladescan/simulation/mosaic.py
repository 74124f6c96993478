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


@kernel
def _copy_rows(
    haplotypes: np.ndarray,
    distance: np.ndarray,
    source: np.ndarray,
    next_switch: np.ndarray,
    last_switch: np.ndarray,
    last_source: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,
) -> None:
    """Fill `out` (rows, chromosomes). From its `last_switch` on, each copies its `last_source`."""
    for row in range(len(out)):
        here, alleles, copied = distance[row], haplotypes[row], out[row]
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


class Mosaics:
    """New people's paths through the panel, cases first, drawn from left to right.

    `causal` names rows of `haplotypes` (sites, N) and of `cm`; no other row is read.
    """

    def __init__(
        self,
        haplotypes: np.ndarray,
        cm: np.ndarray,
        causal: Sequence[Causal],
        cases: int,
        controls: int,
        ne: float,
        rng: np.random.Generator,
    ) -> None:
        self._rng, self._chromosomes = rng, 2 * (cases + controls)
        self._switches_per_cm = 4 * ne / 100 / haplotypes.shape[1]
        self._miscopy = miscopy_probability(haplotypes.shape[1])
        causal = sorted(causal, key=lambda site: site.row)
        self._anchors = self._switches_per_cm * cm[[site.row for site in causal]]
        self._switch = -np.expm1(-np.diff(self._anchors, prepend=-np.inf))
        if causal:
            neutral = [Causal(site.row, 1, 1) for site in causal]
            groups = [
                draw_causal_sources(haplotypes, sites, self._switch, people, rng)
                for sites, people in ((causal, cases), (neutral, controls))
            ]
            self._sources, self._switched = map(np.hstack, zip(*groups, strict=True))
        self._source = np.zeros(self._chromosomes, np.uint32)
        self._enter(0, np.full(self._chromosomes, -np.inf))

    def _enter(self, stretch: int, next_switch: np.ndarray) -> None:
        """Begin the stretch that ends at causal site `stretch`, or the one after the last."""
        self._stretch = stretch
        self._last_source, self._last_switch = self._source, np.full(self._chromosomes, np.inf)
        if stretch < len(self._anchors):
            self._last_source = self._sources[stretch].ravel().astype(np.uint32)
            back = -np.log1p(-self._switch[stretch] * self._rng.random(self._chromosomes))
            switched = self._switched[stretch].ravel()
            self._last_switch = np.where(switched, self._anchors[stretch] - back, -np.inf)
        self._next_switch = np.minimum(next_switch, self._last_switch)

    def copy(self, haplotypes: np.ndarray, cm: np.ndarray, exact: np.ndarray) -> np.ndarray:
        """int8 (sites, people, 2): alleles at the next sites, miscopied except where `exact`."""
        haplotypes = np.ascontiguousarray(haplotypes, np.uint8)
        distance, rng = self._switches_per_cm * cm, self._rng
        out = np.empty((len(cm), self._chromosomes), np.int8)
        stretch_of, start = np.searchsorted(self._anchors, distance), 0
        while start < len(cm):
            part = slice(start, int(np.searchsorted(stretch_of, self._stretch, side="right")))
            state = self._source, self._next_switch, self._last_switch, self._last_source
            _copy_rows(haplotypes[part], distance[part], *state, rng, out[part])
            start = part.stop
            if start < len(cm):
                self._source, waits = self._last_source, rng.exponential(size=self._chromosomes)
                self._enter(self._stretch + 1, self._anchors[self._stretch] + waits)
        if out.size:
            cells = rng.integers(out.size, size=rng.binomial(out.size, self._miscopy))
            out.reshape(-1)[cells[~exact[cells // self._chromosomes]]] ^= 1
        return out.reshape(len(cm), self._chromosomes // 2, 2)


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
    order, cm = np.argsort(wanted, kind="stable"), np.asarray(cm, float)
    rows = wanted[order]
    exact = np.isin(rows, [site.row for site in causal])
    mosaics = Mosaics(haplotypes, cm, causal, cases, controls, ne, rng)
    out = mosaics.copy(haplotypes[rows], cm[rows], exact)
    return out[np.argsort(order)] if (np.diff(wanted) < 0).any() else out
