"""Add the dosages of the SNPs that `--condition` names to every trait's covariates."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cladescan.association.clades import tip_set_dosages
from cladescan.association.features import variant_stops
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Variants
from cladescan.core.region import Region
from cladescan.core.site_names import matching_rows, spelled
from cladescan.core.stacking import rows_in
from cladescan.core.traits import Trait
from cladescan.io.table import listing
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.reference import Reference
from cladescan.prepare.window import prepare_window
from cladescan.workflows.placing import place

_SEARCH_TILE = 5_000_000


def _only_row(variants: Variants, name: str) -> int | None:
    rows = matching_rows(variants, name)
    if len(rows) > 1:
        choices = listing([spelled(variants, row) for row in rows])
        raise InputError(f"--condition {name} could be any of {choices}. Name one of those.")
    return int(rows[0]) if len(rows) else None


def _find(
    name: str, regions: Iterable[Region], list_variants: Callable[[Region], Variants]
) -> Region | None:
    for region in regions:
        variants = list_variants(region)
        if (row := _only_row(variants, name)) is not None:
            return Region(region.chrom, int(variants.pos[row]), int(variants.pos[row]))
    return None


def _distant_dosage(name: str, cohort: Cohort) -> np.ndarray:
    """The study's own genotypes at a SNP that the panel and the map need not reach."""
    site = _find(name, map(Region, cohort.source.chromosomes()), cohort.source.variants)
    if site is None:
        raise InputError(
            f"--condition {name}: no SNP of the study, or of the panel near the region, has that "
            "name. Give an ID, or CHROM:POS."
        )
    study = cohort.source.read(site, cohort.people)
    return study.take(matching_rows(study.variants, name)).expected_counts()[0]


def _dosage(
    name: str,
    cohort: Cohort,
    reference: Reference,
    regions: list[Region],
    options: GenealogyOptions,
) -> np.ndarray:
    """The study's own genotypes if the SNP passed quality control, else its imputed dosage."""
    near = [reference.genetic_map(region.chrom).flanked(region) for region in regions]
    tiles = (tile for region in near for tile in region.tiles(_SEARCH_TILE))
    site = _find(name, near, cohort.source.variants) or _find(
        name, tiles, lambda tile: reference.read(tile).variants
    )
    if site is None:
        return _distant_dosage(name, cohort)
    window = prepare_window(cohort, reference, site, options)
    panel = window.panel.take(rows_in(window.panel.variants, site))
    panel_row = _only_row(panel.variants, name)
    for study in window.tested():
        row = _only_row(study.variants, name)
        if row is None and panel_row is not None:  # The study may have it under another name.
            row = _only_row(study.variants, spelled(panel.variants, panel_row))
        if row is not None:
            return study.take(np.array([row])).expected_counts()[0]
    if panel_row is None:
        raise InputError(f"--condition {name}: that SNP failed quality control or harmonisation.")
    placement = place(window, variant_stops(np.array([site.start]), window.map), options)
    return tip_set_dosages(placement, panel.haplotypes[[panel_row]] > 0, np.zeros(1, int))[0]


def conditioned(
    cohort: Cohort, reference: Reference, regions: list[Region], options: GenealogyOptions
) -> list[Trait]:
    """The cohort's traits, adjusted for each named SNP."""
    if not options.condition:
        return list(cohort.traits)
    names = tuple(map(str, options.condition))
    dosages = np.column_stack([_dosage(n, cohort, reference, regions, options) for n in names])
    # A mean in place of a missing genotype would leave that person's share of the signal.
    lacking = np.isnan(dosages).any(axis=1)
    if lacking.any():
        cohort.notes.append(f"{lacking.sum():,} people lack a --condition SNP and were left out.")
    dosages = np.nan_to_num(dosages).astype(np.float64)
    return [
        replace(
            trait,
            values=np.where(lacking, np.nan, trait.values),
            covariates=dosages
            if trait.covariates is None
            else np.hstack((trait.covariates, dosages)),
            covariate_names=trait.covariate_names + names,
        )
        for trait in cohort.traits
    ]
