"""tsinfer as a tree builder, and the measure of tree quality."""

import logging
import time
import warnings

import numpy as np
import tsinfer
import tskit

from cladescan.core.genotypes import Panel
from cladescan.genealogy.fit import best_clade_r2
from cladescan.genealogy.sequences import covered, from_sequence, nearest_covered

SPACING = 5000


def infer(panel: Panel) -> tuple[tskit.TreeSequence, float]:
    """tsinfer's trees with the major allele as ancestral, and the CPU seconds of inference."""
    logging.getLogger("tsinfer").setLevel(logging.ERROR)
    pos, rows = np.unique(panel.variants.pos, return_index=True)  # It takes one site a position.
    with warnings.catch_warnings(action="ignore"):
        with tsinfer.SampleData(sequence_length=pos[-1] + 1) as data:
            for name in panel.samples.iid:
                data.add_individual(ploidy=2, metadata={"name": name})
            for position, alleles in zip(pos, panel.haplotypes[rows], strict=True):
                data.add_site(position, alleles ^ (alleles.mean() > 0.5))
        started = time.process_time()
        return tsinfer.infer(data), time.process_time() - started


def merges_of(sequence: tskit.TreeSequence, grid: np.ndarray) -> np.ndarray:
    """Another program's trees on a grid. A polytomy is resolved, which can only help it."""
    inside = nearest_covered(covered(sequence), grid)
    return from_sequence(sequence, sequence.samples(), inside)[0]


def hide_variants(panel: Panel, rng: np.random.Generator) -> tuple[Panel, Panel]:
    """What a builder sees, and the hidden tenth of the variants with two or more minor copies."""
    count = panel.haplotypes.sum(axis=1)
    shared = np.flatnonzero((count > 1) & (count < panel.num_haplotypes - 1))
    hidden = np.isin(np.arange(len(count)), rng.choice(shared, len(shared) // 10, replace=False))
    return panel.take(~hidden), panel.take(hidden)


def quality(merges: np.ndarray, grid: np.ndarray, hidden: Panel) -> np.ndarray:
    """Each hidden variant's best r² with any clade of the nearest grid tree."""
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, hidden.variants.pos)
    return best_clade_r2(merges, nearest, hidden.haplotypes)
