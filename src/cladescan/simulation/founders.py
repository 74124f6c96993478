"""A simulated panel: a coalescent history with recombination hotspots.

The history is the SMC' of Marjoram and Wall (2006), with time in units of 2 Ne generations.
"""

import numpy as np

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Samples, Variants

BACKGROUND_CM_PER_MB = 0.2
HOTSPOT_WIDTH = 2_000
HOTSPOT_GAP = 50_000
HOTSPOT_CM = 0.045  # With the background, 1.1 cM a megabase.
_ALLELES = np.array(
    [["A", "G"], ["G", "A"], ["C", "T"], ["T", "C"], ["A", "C"], ["G", "T"]], object
)


def _hotspot_map(length: int, rng: np.random.Generator) -> GeneticMap:
    pos = np.arange(0, length + HOTSPOT_WIDTH, HOTSPOT_WIDTH)
    hot = rng.random(len(pos)) < HOTSPOT_WIDTH / HOTSPOT_GAP
    steps = BACKGROUND_CM_PER_MB * HOTSPOT_WIDTH / 1e6 + hot * rng.exponential(HOTSPOT_CM, len(pos))
    return GeneticMap(pos + 1, np.cumsum(steps) - steps[0])


class _Tree:
    """The local tree. The root is its own parent; `tips[node]` is a bit set."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.parent, self.time = np.full(2 * size - 1, 2 * size - 2), np.zeros(2 * size - 1)
        self.tips = [1 << tip for tip in range(size)]
        alive = list(range(size))
        for node in range(size, 2 * size - 1):
            self.time[node] = self.time[node - 1] + rng.exponential(
                2 / len(alive) / (len(alive) - 1)
            )
            pair = [alive.pop(rng.integers(len(alive))) for _ in range(2)]
            self.parent[pair] = node
            self.tips.append(self.tips[pair[0]] | self.tips[pair[1]])
            alive.append(node)
        self._measure()

    def _measure(self) -> None:
        self.ends = (self.time[self.parent] - self.time).cumsum()

    def random_point(self) -> tuple[int, float]:
        """A branch, and a time on it, uniform over the tree's length."""
        point = self.rng.random() * self.ends[-1]
        node = int(self.ends.searchsorted(point))
        return node, self.time[self.parent[node]] - (self.ends[node] - point)

    def _toggle_above(self, node: int, tips: int) -> None:
        while self.parent[node] != node:
            node = self.parent[node]
            self.tips[node] ^= tips

    def recombine(self) -> None:
        """Cut a random point, and let its lineage coalesce with the tree as it was."""
        node, when = self.random_point()
        parent, time = self.parent, self.time
        later = np.sort(time[time > when]).tolist()
        hazard = self.rng.exponential()
        lineages = len(later) + 1
        for merge in later:
            if hazard < lineages * (merge - when):
                break
            hazard, when, lineages = hazard - lineages * (merge - when), merge, lineages - 1
        when += hazard / lineages
        crossing = np.flatnonzero((time <= when) & (time[parent] > when))
        target = crossing[self.rng.integers(len(crossing))] if len(crossing) else time.argmax()
        if target == node:
            return
        joint = parent[node]
        sibling = next(n for n in np.flatnonzero(parent == joint) if n not in (node, joint))
        target = sibling if target == joint else target
        self._toggle_above(joint, self.tips[node])
        parent[sibling] = sibling if parent[joint] == joint else parent[joint]
        parent[joint] = joint if parent[target] == target else parent[target]
        parent[target], time[joint] = joint, when
        self.tips[joint] = self.tips[node] | self.tips[target]
        self._toggle_above(joint, self.tips[node])
        self._measure()


def coalescent_panel(
    num_haplotypes: int,
    length: int,
    rng: np.random.Generator,
    *,
    chrom: str = "1",
    ne: float = 10_000,
    mutation_rate: float = 1.25e-8,
) -> tuple[Panel, GeneticMap]:
    """A panel over positions 1 to `length`, with its map. ALT is the derived allele.

    >>> panel, genetic_map = coalescent_panel(20, 50_000, np.random.default_rng(1))
    >>> panel.num_haplotypes, len(panel.samples)
    (20, 10)
    """
    if num_haplotypes < 2 or num_haplotypes % 2:
        raise ValueError(f"num_haplotypes is {num_haplotypes}; it must be even and positive.")
    genetic_map = _hotspot_map(length, rng)
    tree = _Tree(num_haplotypes, rng)
    carriers: dict[int, int] = {}  # A second mutation at a position replaces the first.
    left, cm = 1.0, 0.0
    while left < length:
        generations = 2 * ne * tree.ends[-1]
        cm += rng.exponential(100 / generations)
        right = min(length, float(np.interp(cm, genetic_map.cm, genetic_map.pos)))
        for _ in range(rng.poisson(generations * mutation_rate * (right - left))):
            carriers[int(rng.uniform(left, right))] = tree.tips[tree.random_point()[0]]
        left = right
        tree.recombine()
    pos = sorted(carriers)
    width = -(-num_haplotypes // 8)
    packed = np.frombuffer(b"".join(carriers[p].to_bytes(width, "little") for p in pos), np.uint8)
    haplotypes = np.unpackbits(packed.reshape(-1, width), 1, num_haplotypes, "little")
    ref, alt = _ALLELES[rng.integers(len(_ALLELES), size=len(pos))].T
    names = np.array([f"snp{p}" for p in pos], object)
    people = Samples(np.array([f"founder{i + 1}" for i in range(num_haplotypes // 2)], object))
    variants = Variants(chrom, np.array(pos, np.int64), names, ref, alt)
    return Panel(variants, haplotypes, people), genetic_map
