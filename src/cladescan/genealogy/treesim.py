"""TREESIM (Su et al. 2009): the marginal trees of a greedily built recombination graph."""

from functools import cache

import numpy as np

from cladescan.copying.model import miscopy_probability, watterson_theta
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.kernel import kernel
from cladescan.genealogy.events import MERGE, run_events
from cladescan.genealogy.lineages import initial_state

TILE, FLANK = 100_000, 200_000
MAX_HAPLOTYPES = 1_000  # Time grows with the cube.
# A greedy graph's mistakes pile up with its length, so short windows give the best trees.
WINDOW_SITES, FLANK_SITES = 12, 6
LIKENESS_SITES, LIKENESS_CM = 150, 0.05
NE = 5_000  # Sets ρ at the default --ne, which itself makes more splits and no better trees.


@cache
def _rates(size: int) -> tuple[np.ndarray, np.ndarray]:
    """By the number of donors: the miscopy rate λ, and a mutation's score (θ/2)(1 - λ)/λ."""
    donors = np.maximum(np.arange(size + 1), 2).tolist()
    miscopy = np.array([miscopy_probability(count) for count in donors])
    theta = np.array([watterson_theta(count) for count in donors])
    return miscopy, np.arange(size + 1) + theta / 2


def build_graph(
    haplotypes: np.ndarray,
    cm: np.ndarray,
    rng: np.random.Generator | None = None,
    likeness: np.ndarray | None = None,
) -> np.ndarray:
    """The events (see `run_events`) that take haplotypes (sites, N) back to their ancestors.

    Each is the most probable one or, with `rng`, is drawn in proportion to its score. Of equally
    probable merges, that of the haplotypes with the greatest `likeness` (N, N) comes first.
    """
    sites, size = haplotypes.shape
    miscopy, mutation_score = _rates(size)
    likeness = np.zeros(1) if likeness is None else likeness
    rho, rows = 4 * NE * (cm - cm[0]) / 100, 2 * size + sites
    while True:
        events = np.empty((16 * rows, 7), np.int64)
        state = initial_state(haplotypes, likeness, miscopy, rows)
        draws = rng is not None, rng or np.random.default_rng(0)
        count = run_events(*state, rho, mutation_score, *draws, events)
        if count >= 0:
            return events[:count]
        rows *= 2


@kernel
def _trace(
    merges: np.ndarray, sites: np.ndarray, cluster: np.ndarray, children: np.ndarray
) -> None:
    size = children.shape[1] + 1
    for tree, site in enumerate(sites):
        found = 0
        for index, event in enumerate(merges):
            a = cluster[event[1]] if event[2] <= site < event[3] else -1
            b = cluster[event[4]] if event[5] <= site < event[6] else -1
            cluster[size + index] = max(a, b)
            if min(a, b) >= 0:
                children[tree, found, 0], children[tree, found, 1] = min(a, b), max(a, b)
                cluster[size + index] = size + found
                found += 1


def marginal_trees(events: np.ndarray, size: int, sites: np.ndarray) -> np.ndarray:
    """The merges (sites, N-1, 2) of the graph's trees at these sites."""
    merges = events[events[:, 0] == MERGE]
    children = np.empty((len(sites), size - 1, 2), np.int32)
    _trace(merges, sites, np.arange(size + len(merges)), children)
    return children


def _likeness(haplotypes: np.ndarray, cm: np.ndarray, pos: np.ndarray, middle: int) -> np.ndarray:
    """The weighted share of sites at which two haplotypes agree; near and rare ones count most."""
    rows = slice(max(middle - LIKENESS_SITES, 0), middle + LIKENESS_SITES)
    away = abs(cm[rows] - cm[middle]) + abs(pos[rows] - pos[middle]) / 1e6
    signs = 2 * haplotypes[rows].astype(np.float32) - 1
    # Whole numbers add exactly, so the result is the same with any BLAS.
    weight = np.ceil(1000 * np.exp(-away / LIKENESS_CM) / np.maximum(signs.std(axis=1), 0.05))
    return ((signs.T * weight.astype(np.float32)) @ signs / weight.sum() + 1) / 2


def treesim_tile(
    panel: Panel,
    genetic_map: GeneticMap,
    positions: np.ndarray,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """The merges at positions in one tile, which is cut into windows with a graph each."""
    size, start = panel.num_haplotypes, int(positions[0]) // TILE * TILE
    reach = np.searchsorted(panel.variants.pos, [start - FLANK, start + TILE + FLANK])
    near = panel.take(slice(*reach))
    count = near.haplotypes.sum(axis=1, dtype=np.int64)
    shared = (count > 1) & (count < size - 1)  # A singleton fits any graph.
    pos, haplotypes = near.variants.pos[shared], near.haplotypes[shared]
    if not len(pos):
        pos, haplotypes = np.array([start]), np.zeros((1, size), np.uint8)
    between, cm = (pos[:-1] + pos[1:]) / 2, genetic_map.at(pos)
    nearest = np.searchsorted(between, positions)
    first, last = np.searchsorted(between, [start, start + TILE])
    windows = np.array_split(np.arange(first, last + 1), (last - first) // WINDOW_SITES + 1)
    children = np.empty((len(positions), size - 1, 2), np.int32)
    streams = rng.spawn(len(windows)) if rng else [None] * len(windows)
    for window, stream in zip(windows, streams, strict=True):
        served = (nearest >= window[0]) & (nearest <= window[-1])
        if served.any():
            rows = slice(max(window[0] - FLANK_SITES, 0), window[-1] + 1 + FLANK_SITES)
            likeness = _likeness(haplotypes, cm, pos, window[len(window) // 2])
            events = build_graph(haplotypes[rows], cm[rows], stream, likeness)
            children[served] = marginal_trees(events, size, nearest[served] - rows.start)
    return children
