"""Genetic distance along one chromosome."""

from dataclasses import dataclass

import numpy as np

from cladescan.core.region import LAST_POSITION, Region

FLANK_BASES = 1_000_000
FLANK_CM = 1.0
MAX_FLANK_BASES = 5_000_000  # A centromere can be flat for longer than is worth reading.


@dataclass(frozen=True, eq=False)
class GeneticMap:
    """Cumulative centimorgans at two or more increasing positions."""

    pos: np.ndarray
    cm: np.ndarray

    @classmethod
    def constant(cls, cm_per_mb: float) -> "GeneticMap":
        """A map with one rate everywhere."""
        return cls(np.array([0, LAST_POSITION]), np.array([0, LAST_POSITION * cm_per_mb / 1e6]))

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Centimorgans at these positions; beyond its ends the map goes on at its mean rate."""
        mean_rate = (self.cm[-1] - self.cm[0]) / (self.pos[-1] - self.pos[0])
        beyond = positions - np.clip(positions, self.pos[0], self.pos[-1])
        return np.interp(positions, self.pos, self.cm) + mean_rate * beyond

    def flanked(self, region: Region) -> Region:
        """The region with the flanks that placement needs: at least 1 Mb and 1 cM a side."""
        first_cm, last_cm = self.at(np.array([region.start, region.end]))
        left, right = np.interp([first_cm - FLANK_CM, last_cm + FLANK_CM], self.cm, self.pos)
        least, most = region.widened(FLANK_BASES), region.widened(MAX_FLANK_BASES)
        return Region(
            region.chrom,
            int(np.clip(left, most.start, least.start)),
            int(np.clip(right, least.end, most.end)),
        )
