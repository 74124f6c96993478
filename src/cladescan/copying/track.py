"""The typed sites and the stops of one window, laid out for the placement kernels.

Gap i lies between typed sites i-1 and i. A forward state at gap i has seen the sites before it,
and a backward state those after it. The model is reversible, so one step serves both.
"""

from typing import NamedTuple

import numpy as np

from cladescan.copying.model import miscopy_probability, switch_probability
from cladescan.core.genetic_map import GeneticMap


class Track(NamedTuple):
    """S typed sites on N tips, and the stops at which loads are wanted."""

    alleles: np.ndarray  # uint8 (S, N).
    order: np.ndarray  # int32 (S+1, N): tips sorted by 2 × (allele left of the gap) + right allele.
    bounds: np.ndarray  # int32 (S+1, 5): where those four groups start and end in `order`.
    switch: np.ndarray  # float32 (S+1,): the switch probability across each gap.
    miscopy: float
    stop_gap: np.ndarray  # int64 (stops,), ascending.
    stop_switch: np.ndarray  # float32 (stops, 2): from the site on the left, and on the right.


def lay_track(
    alleles: np.ndarray,
    positions: np.ndarray,
    stops: np.ndarray,
    genetic_map: GeneticMap,
    ne: float,
) -> Track:
    """`alleles` are the panel's at the typed `positions`; those and `stops` are ascending."""
    num_sites, num_tips = alleles.shape
    padded = np.zeros((num_sites + 2, num_tips), np.uint8)
    padded[1:-1] = alleles
    groups = 2 * padded[:-1] + padded[1:]
    # A state past either end is uniform, so the switch probability there is immaterial.
    cm = np.concatenate(([-np.inf], genetic_map.at(positions), [np.inf]))
    gap, stop_cm = np.searchsorted(positions, stops, side="right"), genetic_map.at(stops)
    to_sites = np.column_stack((stop_cm - cm[gap], cm[gap + 1] - stop_cm))
    return Track(
        alleles=padded[1:-1],
        order=np.argsort(groups, axis=1, kind="stable").astype(np.int32),
        bounds=np.column_stack([(groups < g).sum(axis=1) for g in range(5)]).astype(np.int32),
        switch=switch_probability(np.diff(cm), num_tips, ne).astype(np.float32),
        miscopy=miscopy_probability(num_tips),
        stop_gap=gap.astype(np.int64),
        stop_switch=switch_probability(to_sites, num_tips, ne).astype(np.float32),
    )
