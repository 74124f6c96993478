"""What all traits of one locus share: its trees, its placement and its candidate mutations."""

from dataclasses import dataclass, replace

import numpy as np

from cladescan.association.candidates import Candidates, gather_candidates
from cladescan.association.clades import distinct_clades
from cladescan.association.features import variant_stops
from cladescan.copying.placement import Placement
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Study
from cladescan.core.stacking import no_genotypes, stack_studies
from cladescan.core.trees import LocalTrees
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.window import Window
from cladescan.workflows.placing import place, untyped_rows
from cladescan.workflows.tree_source import TreeSource

MAX_LOCUS_BASES = 2_000_000
MAX_CANDIDATES = 15_000
MAX_DOSAGES = 1e9  # Candidates times people.
_BRANCHES, _BRANCHES_SPAN, _MOST_BRANCHES = 1200, 250_000, 5000  # Or one tree's, if that is more.
_LEAST_BRANCHES = 200
_LEAST_COPIES = 5  # Of a study variant's rarer allele: fewer can show no effect.


class TooManyCandidates(InputError):
    """A narrower region would do."""


@dataclass(frozen=True, eq=False)
class Locus:
    """One stretch, ready for any trait."""

    window: Window
    options: GenealogyOptions
    trees: list[LocalTrees]
    stops: np.ndarray
    placement: Placement
    study: Study  # The study variants that are candidates.
    candidates: Candidates


def _study_variants(window: Window, left_out: list[int]) -> Study:
    parts = [no_genotypes(window.core.chrom, window.typed.samples, False)]
    for chunk in window.tested():
        counts = chunk.expected_counts()
        copies = np.minimum(np.nansum(counts, axis=1), np.nansum(2 - counts, axis=1))
        parts.append(chunk.take((copies >= _LEAST_COPIES) & ~np.isin(chunk.variants.pos, left_out)))
        _room_for_branches(sum(len(part.variants) for part in parts), window)
    return stack_studies(parts)


def _room_for_branches(variants: int, window: Window) -> int:
    most = int(min(MAX_CANDIDATES, MAX_DOSAGES // len(window.typed.samples)))
    if variants + _LEAST_BRANCHES > most:
        raise TooManyCandidates(
            f"{window.core} has over {most - _LEAST_BRANCHES:,} variants, the most that one locus "
            f"can hold for {len(window.typed.samples):,} people. Narrow --region."
        )
    return most - variants


def _panel_carriers(window: Window, study: Study) -> np.ndarray:
    panel = window.panel.take(window.tested_rows)
    sites, wanted = panel.variants, study.variants
    row_of = {key: row for row, key in enumerate(zip(sites.pos, sites.ref, sites.alt, strict=True))}
    tips = np.zeros((len(wanted), panel.num_haplotypes), bool)
    for carriers, key in zip(
        tips, zip(wanted.pos, wanted.ref, wanted.alt, strict=True), strict=True
    ):
        if key in row_of:
            carriers[:] = panel.haplotypes[row_of[key]]
    return tips


def without_sites(window: Window, positions: list[int]) -> Window:
    """The window with nobody placed on the typed sites at these positions."""
    kept = ~np.isin(window.typed.variants.pos, positions)
    return replace(window, typed=window.typed.take(kept), typed_rows=window.typed_rows[kept])


def locus_trees(window: Window, source: TreeSource, options: GenealogyOptions) -> list[LocalTrees]:
    """The trees of the locus's grid."""
    grid = window.core.grid(options.spacing)
    if not len(grid):
        raise InputError(f"{window.core} holds no multiple of --spacing {options.spacing}.")
    if not len(window.typed_rows):
        raise InputError(f"No typed site near {window.core} passes quality control.")
    return source.at(window.panel, window.map, grid, options.num_threads)


def open_locus(
    window: Window,
    trees: list[LocalTrees],
    options: GenealogyOptions,
    left_out: list[int] | None = None,
) -> Locus:
    """Place the study on every candidate. Typed sites at `left_out` positions are imputed."""
    left_out, grid, panel = left_out or [], trees[0].positions, window.panel
    study = _study_variants(window, left_out)
    hidden = window.tested_rows[np.isin(panel.variants.pos[window.tested_rows], left_out)]
    imputed = panel.take(np.union1d(untyped_rows(window), hidden))
    room = _room_for_branches(len(study.variants) + len(imputed.variants), window)
    by_length = min(_BRANCHES * max(1, np.ptp(grid) / _BRANCHES_SPAN), _MOST_BRANCHES)
    limit = min(room, max(int(by_length), 2 * panel.num_haplotypes))
    clades = distinct_clades(trees, window.map.at(grid), limit)
    imputed_at = variant_stops(imputed.variants.pos, window.map)
    stops = np.union1d(grid, imputed_at)
    window = without_sites(window, left_out)
    placement = place(window, stops, options)
    candidates = gather_candidates(
        placement,
        stops,
        (clades, np.searchsorted(stops, grid[clades.row])),
        (imputed, np.searchsorted(stops, imputed_at)),
        (study, _panel_carriers(window, study)),
        options.num_threads,
    )
    return Locus(window, options, trees, stops, placement, study, candidates)
