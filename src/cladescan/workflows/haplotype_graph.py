"""Which haplotypes are neighbours: by their alleles, or by the genealogy of a panel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import MISSING, Panel, Study
from cladescan.core.markers import Markers, markers_of
from cladescan.core.region import Region
from cladescan.core.trees import LocalTrees
from cladescan.options.haplotypes import HaplotypeOptions
from cladescan.potts import graph
from cladescan.prepare.reference import FilePath, open_reference
from cladescan.workflows.haplotype_inputs import HaplotypeInputs

TREES_A_WINDOW = 5
_BY_ALLELES = {
    "nearest": graph.nearest,
    "shared-allele": graph.shared_allele,
    "allele-count": graph.allele_count,
}

# The weights between haplotypes, given the markers and a row of allele indexes for each.
Neighbours = Callable[[Markers, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class _Genealogy:
    """A tree at each marker, and the alleles of its tips."""

    column_of: dict[tuple[int, str], int]  # By position and REF.
    tips: np.ndarray  # (tips, markers); MISSING where the panel lacks the marker.
    trees: LocalTrees

    def __call__(self, markers: Markers, haplotypes: np.ndarray) -> np.ndarray:
        columns = np.array([self.column_of[site] for site in _sites(markers)])
        spread = np.linspace(0, len(columns) - 1, TREES_A_WINDOW).round().astype(int)
        trees = self.trees.take(np.unique(columns[spread]))
        return graph.kinship(trees, graph.closest_tips(haplotypes, self.tips[:, columns]))


def _sites(markers: Markers) -> list[tuple[int, str]]:
    assert markers.pos is not None
    return [(pos, ref) for pos, (ref, *_) in zip(markers.pos.tolist(), markers.labels, strict=True)]


def open_graph(
    inputs: HaplotypeInputs,
    panel: FilePath | Panel | None,
    map: FilePath | GeneticMap | None,
    options: HaplotypeOptions,
) -> Neighbours:
    """The graph that `--graph` names."""
    if options.graph == "genealogy":
        return _open_genealogy(inputs, panel, map, options)
    if panel is not None or map is not None or options.cm_per_mb is not None:
        raise InputError("A panel and a map are only used with --graph genealogy.")
    return lambda _, haplotypes: _BY_ALLELES[options.graph](haplotypes)


def _open_genealogy(
    inputs: HaplotypeInputs,
    panel: FilePath | Panel | None,
    map: FilePath | GeneticMap | None,
    options: HaplotypeOptions,
) -> _Genealogy:
    from cladescan.options.panel import PlacementOptions
    from cladescan.prepare.harmonise import harmonise
    from cladescan.workflows.tree_source import TreeSource

    cohort, variants, pos = inputs.cohort, inputs.variants, inputs.markers.pos
    if cohort is None or variants is None or pos is None:
        raise InputError("--graph genealogy needs positions, so give a genotype file, not a table.")
    core = Region(variants.chrom, int(pos[0]), int(pos[-1]))
    placement = PlacementOptions(region=str(core), cm_per_mb=options.cm_per_mb)
    reference = open_reference(panel, map, placement, cohort, options.seed)
    genetic_map = reference.genetic_map(core.chrom)
    flanked = genetic_map.flanked(core)
    held = reference.read(flanked)
    sites = harmonise(cohort, reference, held, flanked, options)

    # The panel's haplotypes, in the study's own coding of the chosen variants.
    carried = np.full((len(variants), held.num_haplotypes), MISSING, np.int8)
    for index, (at, alt) in enumerate(zip(variants.pos, variants.alt, strict=True)):
        first, stop = np.searchsorted(sites.variants.pos, [at, at + 1])
        for row in range(first, stop):
            same = (sites.variants.ref[row], sites.variants.alt[row]) == (variants.ref[index], alt)
            if same and sites.panel_rows[row] >= 0:
                carried[index] = held.haplotypes[sites.panel_rows[row]] ^ sites.turn[row]
    if np.all(carried == MISSING):
        raise InputError(
            "The panel has none of these markers, so its genealogy cannot place their haplotypes. "
            "Check that the genome builds agree."
        )
    pairs = carried.reshape(len(variants), -1, 2)
    tips = markers_of(Study(variants, held.samples, pairs.sum(axis=2), pairs)).alleles
    return _Genealogy(
        {site: column for column, site in enumerate(_sites(inputs.markers))},
        tips.transpose(0, 2, 1).reshape(held.num_haplotypes, -1),
        TreeSource(seed=options.seed).at(held, genetic_map, pos, options.num_threads)[0],
    )
