"""Add the dosages of the SNPs that `--condition` names to every trait's covariates."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cladescan.association.features import variant_stops
from cladescan.association.snp_evidence import centred_dosages
from cladescan.copying.placement import all_loads
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Variants
from cladescan.core.region import Region, contig_key
from cladescan.core.site_names import matching_rows, spelled
from cladescan.core.traits import Trait
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.reference import Reference
from cladescan.prepare.window import prepare_window
from cladescan.workflows.placing import place

_SEARCH_TILE = 5_000_000


def _find(
    name: str, regions: Iterable[Region], list_variants: Callable[[Region], Variants]
) -> Region | None:
    for region in regions:
        variants = list_variants(region)
        for row in matching_rows(variants, name):
            return Region(region.chrom, int(variants.pos[row]), int(variants.pos[row]))
    return None


def _only_row(variants: Variants, name: str) -> int | None:
    rows = matching_rows(variants, name)
    if len(rows) > 1:
        choices = " or ".join(spelled(variants, row) for row in rows)
        raise InputError(f"--condition {name} could be {choices}. Name one of those.")
    return int(rows[0]) if len(rows) else None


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
    site = (
        _find(name, near, cohort.source.variants)
        or _find(name, tiles, lambda tile: reference.read(tile).variants)
        or _find(name, map(Region, cohort.source.chromosomes()), cohort.source.variants)
    )
    if site is None:
        raise InputError(
            f"--condition {name}: no SNP of the study, or of the panel near the region, has that "
            "name. Give an ID, or CHROM:POS."
        )
    if contig_key(site.chrom) in map(contig_key, reference.chromosomes()):
        window = prepare_window(cohort, reference, site, options)
        studies, panel_row = window.tested(), _only_row(window.panel.variants, name)
    else:
        studies, panel_row = iter([cohort.source.read(site, cohort.people)]), None
    for study in studies:
        row = _only_row(study.variants, name)
        if row is None and panel_row is not None:  # The study may have it under another name.
            row = _only_row(study.variants, spelled(window.panel.variants, panel_row))
        if row is not None:
            return centred_dosages(study.take(np.array([row])))[0][0]
    if panel_row is None:
        raise InputError(f"--condition {name}: that SNP failed quality control or harmonisation.")
    placement = place(window, variant_stops(np.array([site.start]), window.map), options)
    return window.panel.haplotypes[panel_row] @ all_loads(placement)[0]


def conditioned(
    cohort: Cohort, reference: Reference, regions: list[Region], options: GenealogyOptions
) -> list[Trait]:
    """The cohort's traits, adjusted for each named SNP."""
    if not options.condition:
        return list(cohort.traits)
    dosages = [_dosage(name, cohort, reference, regions, options) for name in options.condition]
    return [
        replace(
            trait,
            covariates=np.column_stack(
                ([] if trait.covariates is None else [trait.covariates]) + dosages
            ).astype(np.float64),
            covariate_names=trait.covariate_names + options.condition,
        )
        for trait in cohort.traits
    ]
