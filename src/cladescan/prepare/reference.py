"""The reference panel and the genetic map, opened."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cladescan.core.chromosomes import autosomes
from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Samples
from cladescan.core.region import Region, contig_key
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.maps import MapSource, open_maps
from cladescan.io.source import open_genotypes
from cladescan.io.table import listing
from cladescan.options.panel import MAX_PANEL_HAPLOTYPES, PanelOptions, PlacementOptions
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.haplotypes import PHASING_ADVICE, read_panel
from cladescan.prepare.ids import listed_people, require_distinct
from cladescan.prepare.overlap import common_span, lists_alt_first
from cladescan.prepare.panel_choice import best_matching
from cladescan.prepare.site_lists import SiteList

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Reference:
    """Haplotypes and maps on demand. It can be pickled, and shared between threads."""

    source: GenotypeSource
    people: np.ndarray  # Those used, as indexes into `source.samples`.
    maps: MapSource
    autosomes: list[str]
    shared: list[str]  # Those that the study has too, as it names them; with no study, all.
    notes: list[str]
    files: list[Path]
    is_study: bool = False
    study_alt_first: bool = False  # The study names no REF, and lists the panel's ALT first.
    typed: SiteList | None = None

    @property
    def samples(self) -> Samples:
        return self.source.samples.take(self.people)

    @property
    def num_haplotypes(self) -> int:
        return 2 * len(self.people)

    def chromosomes(self) -> list[str]:
        """The panel's autosomes, as it spells them."""
        return self.autosomes

    def span(self, chrom: str) -> Region:
        """From a chromosome's first site to its last."""
        return self.source.span(chrom)

    def read(self, region: Region) -> Panel:
        """The haplotypes in a region."""
        return read_panel(self.source, self.people, region)

    def genetic_map(self, chrom: str) -> GeneticMap:
        """The map of one chromosome."""
        return self.maps.of(chrom)


def _open_maps(map: FilePath | GeneticMap | None, options: PanelOptions) -> MapSource:
    if (map is None) == (options.cm_per_mb is None):
        raise InputError(
            "Give either a genetic map with --map, or a constant rate with --cm-per-mb (1 is "
            "about the human mean)."
        )
    if map is None:
        return open_maps(GeneticMap.constant(options.cm_per_mb or 1))
    return open_maps(map if isinstance(map, GeneticMap) else Path(map))


def _open_panel(
    panel: FilePath | Panel | None, options: PanelOptions, cohort: Cohort | None
) -> GenotypeSource:
    if panel is not None:
        source = open_genotypes(
            panel if isinstance(panel, Panel) else Path(panel), options.panel_sample
        )
        if not source.holds_phase:
            raise InputError(
                f"{source.name} cannot be a panel, since its format holds no phase. "
                f"{PHASING_ADVICE}, and give the VCF."
            )
        require_distinct(source.samples, source.name)
        return source
    if cohort is None:
        raise InputError("Give a phased reference panel with --panel.")
    if not cohort.phased:
        raise InputError(
            f"{cohort.source.name} is not phased in everyone, so it needs a reference panel: give "
            "one with --panel, such as 1000 Genomes. Or phase the study with Beagle, SHAPEIT or "
            "Eagle, and it will be its own panel."
        )
    return cohort.source


def _shared_chromosomes(cohort: Cohort, panel: GenotypeSource, region: str | None) -> list[str]:
    """The autosomes that both have. A file that names no chromosome can stand for only one."""
    study = cohort.source
    if study.unnamed or panel.unnamed:
        names = autosomes(panel.chromosomes()) if study.unnamed else cohort.autosomes
        names = [Region.parse(region).chrom] if region else names
        if len(names) != 1:
            raise InputError(
                f"{(study if study.unnamed else panel).name} does not say which chromosome it "
                "holds. Name it with --region."
            )
        return names
    if shared := [chrom for chrom in cohort.autosomes if panel.holds(chrom)]:
        return shared
    raise InputError(
        f"{study.name} and the panel {panel.name} share no autosome. The study has "
        f"{listing(study.chromosomes(), 30)}; the panel has {listing(panel.chromosomes(), 30)}."
    )


def _map_notes(reference: Reference, cohort: Cohort | None, region: str | None) -> list[str]:
    """Read every map that will be needed, so that a bad one stops the run now."""
    source, names = reference.source, reference.shared
    wanted = [Region(name) for name in names]
    if region:
        chosen = Region.parse(region)
        wanted = [chosen] if contig_key(chosen.chrom) in map(contig_key, names) else []
    extended = []
    for part in wanted:
        if span := common_span(cohort.source if cohort else source, source, part):
            covered = reference.genetic_map(span.chrom).pos
            if span.start > covered[-1] or span.end < covered[0]:
                raise InputError(
                    f"{reference.maps.name} covers positions {covered[0]} to {covered[-1]}, and "
                    f"none of {span}. Is it for another chromosome or genome build?"
                )
            if beyond := max(covered[0] - span.start, 0) + max(span.end - covered[-1], 0):
                extended.append(f"{beyond:,} bp on chromosome {span.chrom}")
    if not extended:
        return []
    return [f"The map was extended beyond its ends at its mean rate, by {listing(extended, 4)}."]


def _fitted(
    reference: Reference, cohort: Cohort, options: PlacementOptions, seed: int
) -> Reference:
    """The reference as one study will use it."""
    source, people, notes = reference.source, reference.people, list(reference.notes)
    chromosomes = reference.shared
    count = (
        len(people) if options.panel_size == "all" else min(len(people), options.panel_size // 2)
    )
    if reference.is_study:
        people = np.sort(np.random.default_rng(seed).permutation(people)[:count])
        notes.append(f"The study is its own panel: {2 * count:,} haplotypes, chosen at random.")
    elif count < len(people):
        notes.append(
            f"Of the panel's {2 * len(people):,} haplotypes, the {2 * count:,} that best match the "
            "study were used, chosen without looking at the trait (see --panel-size)."
        )
        people = best_matching(cohort, source, people, chromosomes, count, seed)
    alt_first = not cohort.source.names_ref and lists_alt_first(cohort, source, chromosomes[0])
    if alt_first:
        notes.append(
            "The study lists the panel's ALT first, so its second allele was taken as REF."
        )
    lacking = [chrom for chrom in cohort.autosomes if not source.holds(chrom)]
    if lacking and not options.region:
        notes.append(f"Not scanned, as the panel lacks them: chromosomes {listing(lacking)}.")
    if cohort.imputed and not options.typed:
        notes.append(
            "The study is imputed: people were placed on a thinned set of its most certain sites "
            "(see --typed), and every variant was tested on its own dosage."
        )
    typed = SiteList.read(options.typed) if options.typed else None
    files = reference.files + ([typed.path] if typed else [])
    return replace(
        reference, people=people, notes=notes, files=files, study_alt_first=alt_first, typed=typed
    )


def open_reference(
    panel: FilePath | Panel | None,
    map: FilePath | GeneticMap | None,
    options: PanelOptions,
    cohort: Cohort | None = None,
    seed: int = 1,
) -> Reference:
    """Open a panel and a map, for a study if there is one. A phased study may be its own panel."""
    source, maps = _open_panel(panel, options, cohort), _open_maps(map, options)
    people = cohort.people if cohort and panel is None else np.arange(len(source.samples))
    files = [*source.files, *maps.files]
    if options.panel_keep:
        people = people[listed_people(options.panel_keep, source.samples)[people]]
        files.append(Path(options.panel_keep))
    names = autosomes(source.chromosomes(), getattr(options, "autosome_num", 22))
    if source.unnamed and options.region:
        names = [Region.parse(options.region).chrom]
    shared = _shared_chromosomes(cohort, source, options.region) if cohort else names
    names = shared if source.unnamed else names
    reference = Reference(source, people, maps, names, shared, [], files, is_study=panel is None)
    if cohort and isinstance(options, PlacementOptions):
        reference = _fitted(reference, cohort, options, seed)
    if not 4 <= reference.num_haplotypes <= MAX_PANEL_HAPLOTYPES:
        raise InputError(
            f"The panel has {reference.num_haplotypes:,} haplotypes; it must have from 4 to "
            f"{MAX_PANEL_HAPLOTYPES:,}. Choose its people with --panel-keep"
            f"{', or set --panel-size' if cohort else ''}."
        )
    return replace(reference, notes=reference.notes + _map_notes(reference, cohort, options.region))
