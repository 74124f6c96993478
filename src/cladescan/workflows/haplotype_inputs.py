"""The markers and the trait of a haplotype analysis, from a table or from genotypes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import MISSING, Samples, Study, Variants
from cladescan.core.markers import Markers, markers_of
from cladescan.core.region import Region, contig_key
from cladescan.core.site_names import matching_rows
from cladescan.core.stacking import stack_studies
from cladescan.core.traits import Trait
from cladescan.io.haplotype_table import read_haplotype_table, table_markers
from cladescan.io.sample_files import SampleFile
from cladescan.io.source import names_genotypes
from cladescan.io.table import Table, listing
from cladescan.options.haplotypes import MAX_MARKERS, HaplotypeOptions
from cladescan.options.run import flag
from cladescan.prepare.cohort import Cohort, chosen_people, open_cohort
from cladescan.prepare.ids import ID_NAMES, require_distinct
from cladescan.prepare.phenotypes import read_traits, trait_counts
from cladescan.prepare.quality import PASSED, SiteChecks

MAX_SCANNED = 20_000  # Markers under a sliding window.
_FOR_GENOTYPES = (
    *("region", "sample", "controls", "extract", "exclude", "loco", "autosome_num"),
    *("geno", "mind", "missing_p", "batch", "batch_p"),
)

Source = str | os.PathLike[str] | Study | pl.DataFrame


@dataclass(frozen=True, eq=False)
class HaplotypeInputs:
    """People who have the trait and at least one allele."""

    markers: Markers
    trait: Trait
    counts: dict[str, Any]  # Of people, for run.json.
    dropped: list[str]  # Markers.
    notes: list[str]
    cohort: Cohort | None = None  # These two only for genotypes.
    variants: Variants | None = None


def open_inputs(
    source: Source, traits: Sequence[Trait] | None, options: HaplotypeOptions
) -> HaplotypeInputs:
    """Read and check everything, before any long work."""
    if isinstance(source, pl.DataFrame):
        return _typed_people(_from_table(source, traits, options))
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.exists() and not names_genotypes(path):
            return _typed_people(_from_table(path, traits, options))
    return _typed_people(_from_genotypes(source, traits, options))


def _refuse_options(options: HaplotypeOptions, names: Sequence[str], reason: str) -> None:
    for field in fields(options):
        if field.name in names and getattr(options, field.name) != field.default:
            raise InputError(f"{flag(field.name)} {reason}.")


def _one_binary(traits: Sequence[Trait]) -> Trait:
    if len(traits) > 1:
        names = listing([trait.name for trait in traits])
        raise InputError(f"`haplotypes` takes one trait. Choose with --pheno-name among {names}.")
    if not traits[0].binary:
        raise InputError(
            f"`haplotypes` compares cases with controls, and {traits[0].name} is quantitative. "
            "Name a column of two values with --pheno-name."
        )
    return traits[0]


def _require_few(markers: int, options: HaplotypeOptions) -> None:
    if markers > (MAX_SCANNED if options.window else MAX_MARKERS):
        raise InputError(
            f"There are too many markers: a haplotype spans at most {MAX_MARKERS}, and --window "
            f"slides along at most {MAX_SCANNED:,}. Choose with --markers or --region."
        )


def _people_of(table: Table, options: HaplotypeOptions, diploid: bool) -> SampleFile:
    """The table as a list of people. It needs IDs only to be joined to other files."""
    joins = ("pheno", "covar", "keep", "remove")
    if iid := table.find(*ID_NAMES):
        people = SampleFile.of(table, iid, table.find("FID"))
        if diploid or any(getattr(options, name) for name in joins):
            require_distinct(people.samples, table.path)
        return people
    _refuse_options(options, joins, f"is joined by ID, and {table.path} has no column IID or ID")
    return SampleFile(Samples(table.lines.astype(str).astype(object)), table)


def _from_table(
    source: Path | pl.DataFrame, traits: Sequence[Trait] | None, options: HaplotypeOptions
) -> HaplotypeInputs:
    _refuse_options(options, _FOR_GENOTYPES, "is for genotype files, not for a table of alleles")
    others = (*options.pheno_name, *options.covar_name, *options.categorical)
    table = read_haplotype_table(source, (*others, *options.markers))
    if not (options.pheno_name or options.pheno or traits):
        raise InputError(
            f"Name the column of case status with --pheno-name. {table.path} has "
            f"{listing(table.names)}."
        )
    markers = table_markers(
        table,
        options.markers,
        others=others,
        missing_codes=options.missing_allele,
        phased=options.phased,
    )
    _require_few(len(markers), options)
    people = _people_of(table, options, markers.alleles.shape[2] == 2)
    counts: dict[str, Any] = {"in_file": len(table)}
    eligible = chosen_people(people.samples, options, counts)
    found = read_traits(people.samples, people, options, traits).of(eligible)
    counts["without_trait"] = int(eligible.sum()) - len(found.people)
    markers = replace(markers, alleles=markers.alleles[found.people])
    return HaplotypeInputs(markers, _one_binary(found.traits), counts, [], found.notes)


def _named_sites(cohort: Cohort, options: HaplotypeOptions) -> list[Region]:
    """The position of each of `--markers`."""
    source, left = cohort.source, set(options.markers)
    regions = [Region.parse(options.region)] if options.region else map(Region, cohort.autosomes)
    places = set()
    for region in regions:
        variants = source.variants(region)
        for name in sorted(left):
            if len(rows := matching_rows(variants, name)):
                places |= {(variants.chrom, pos) for pos in variants.pos[rows].tolist()}
                left.remove(name)
        if not left:
            break
    if left:
        where = f"in {options.region}" if options.region else "on an autosome"
        raise InputError(f"{source.name} has no marker {listing(sorted(left))} {where}.")
    if len(chromosomes := sorted({chrom for chrom, _ in places})) > 1:
        raise InputError(f"--markers must lie on one chromosome, not {listing(chromosomes)}.")
    return [Region(chrom, pos, pos) for chrom, pos in sorted(places)]


def _read_sites(cohort: Cohort, options: HaplotypeOptions) -> Study:
    source = cohort.source
    if options.markers:
        _require_few(len(options.markers), options)
        parts = [source.read(site, cohort.people) for site in _named_sites(cohort, options)]
        study = stack_studies(parts)
        rows = [matching_rows(study.variants, name) for name in options.markers]
        return study.take(np.unique(np.concatenate(rows)))
    if options.region is None and len(cohort.autosomes) > 1:
        raise InputError(f"{source.name} has several chromosomes. Give --region or --markers.")
    region = Region.parse(options.region or cohort.autosomes[0])
    variants = source.variants(region, limit=None if cohort.extract else 2 * MAX_SCANNED)
    chosen = np.flatnonzero(cohort.selects(variants))
    if not len(chosen):
        raise InputError(
            f"{source.name} has no marker in {region}; it covers {source.span(region.chrom)}."
        )
    _require_few(len(np.unique(variants.pos[chosen])), options)
    region = Region(region.chrom, *variants.pos[chosen[[0, -1]]].tolist())
    chunks = source.chunks(region, cohort.people)
    return stack_studies([chunk.take(cohort.selects(chunk.variants)) for chunk in chunks])


def _from_genotypes(
    source: str | os.PathLike[str] | Study,
    traits: Sequence[Trait] | None,
    options: HaplotypeOptions,
) -> HaplotypeInputs:
    _refuse_options(options, ["missing_allele"], "is for tables, not for genotype files")
    cohort = open_cohort(source, options, traits, options.num_threads)
    trait, study = _one_binary(cohort.traits), _read_sites(cohort, options)
    if contig_key(study.variants.chrom) not in map(contig_key, cohort.autosomes):
        raise InputError(f"Chromosome {study.variants.chrom} is not an autosome.")
    if options.phased and study.haplotypes is None:
        raise InputError(
            f"--phased was given, but {cohort.source.name} is not phased at these markers. "
            "Leave it out, and the model will allow for the unknown phase."
        )
    passed = SiteChecks(cohort, options).failures(study) == PASSED
    dropped, notes = list(markers_of(study.take(~passed)).names), list(cohort.notes)
    if dropped:
        notes.append(
            "Markers left out, by --exclude, --geno or --batch, or because their missingness "
            f"differs between cases and controls (--missing-p): {listing(dropped)}."
        )
    if not passed.any():
        raise InputError(f"No marker is left. {notes[-1]}")
    study = study.take(passed)
    counts = {name: count for name, count in cohort.counts.items() if name != "used"}
    return HaplotypeInputs(markers_of(study), trait, counts, dropped, notes, cohort, study.variants)


def _typed_people(inputs: HaplotypeInputs) -> HaplotypeInputs:
    """Leave out those who have no allele at all, and count the rest."""
    markers, trait = inputs.markers, inputs.trait
    known = markers.alleles != MISSING
    if len(blank := np.flatnonzero(~known.any(axis=(0, 2)))):
        names = listing(markers.take(blank).names)
        raise InputError(f"Nobody analysed has an allele at {names}. Choose others with --markers.")
    typed = known.any(axis=(1, 2))
    markers, trait = replace(markers, alleles=markers.alleles[typed]), trait.take(typed)
    found = trait_counts(trait)
    if not found["cases"] or not found["controls"]:
        raise InputError(
            f"{found['cases']:,} cases and {found['controls']:,} controls have alleles at these "
            "markers, so there is nothing to compare."
        )
    counts = inputs.counts | {"without_alleles": int((~typed).sum()), "used": int(typed.sum())}
    counts["traits"] = {trait.name: found}
    return replace(inputs, markers=markers, trait=trait, counts=counts)
