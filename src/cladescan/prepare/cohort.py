"""The people of a study: who is analysed, for which traits, and why the others are not."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cladescan.core.chromosomes import autosomes
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples, Study, Variants
from cladescan.core.region import Region, contig_key
from cladescan.core.traits import Trait
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.source import open_genotypes
from cladescan.io.table import listing
from cladescan.options.study import StudyOptions
from cladescan.prepare.ids import listed_people, require_distinct
from cladescan.prepare.loco import in_trait_units, loco_files, read_predictions
from cladescan.prepare.phenotypes import Phenotypes, RawTraits, read_traits
from cladescan.prepare.site_lists import SiteList
from cladescan.prepare.survey import survey_file


@dataclass(frozen=True, eq=False)
class Cohort:
    """A study, opened. It can be pickled, and shared between threads."""

    source: GenotypeSource
    phenotypes: Phenotypes
    autosomes: list[str]
    phased: bool  # No heterozygote that was surveyed is unphased.
    imputed: bool  # It has dosages that are not plain calls.
    extract: SiteList | None
    exclude: SiteList | None
    counts: dict[str, Any]  # For run.json: no IDs.
    notes: list[str]
    files: list[Path]

    @property
    def people(self) -> np.ndarray:
        """Indexes into `source.samples`, in the file's order."""
        return self.phenotypes.people

    @property
    def samples(self) -> Samples:
        return self.source.samples.take(self.people)

    @property
    def traits(self) -> list[Trait]:
        return self.phenotypes.traits

    def column(self, name: str, option: str = "Column") -> np.ndarray:
        """A column of the trait, covariate or sample tables as text, empty if missing."""
        return self.phenotypes.column(name, option)

    def is_autosome(self, chrom: str) -> bool:
        """Whether a chromosome is one of the study's autosomes, however it is spelled."""
        return self.source.unnamed or contig_key(chrom) in map(contig_key, self.autosomes)

    def selects(self, variants: Variants) -> np.ndarray:
        """Which variants `--extract` and `--exclude` leave in."""
        kept = self.extract.holds(variants) if self.extract else np.ones(len(variants), bool)
        return kept & ~self.exclude.holds(variants) if self.exclude else kept


def _with_loco(
    raw: RawTraits, samples: Samples, chromosomes: list[str], options: StudyOptions
) -> tuple[RawTraits, list[Path]]:
    if options.loco is None:
        return raw, []
    if region := getattr(options, "region", None):
        chromosomes = [Region.parse(region).chrom]
    if len(chromosomes) > 1:
        raise InputError(
            "--loco gives each chromosome its own offset. Run one chromosome at a time, as with "
            f"--region {chromosomes[0]}."
        )
    files = loco_files(options.loco, [trait.name for trait in raw.traits])
    traits = [
        replace(trait, offset=read_predictions(file, samples, chromosomes[0]))
        for trait, file in zip(raw.traits, files, strict=True)
    ]
    return replace(raw, traits=traits), [options.loco, *files]


def chosen_people(samples: Samples, options: StudyOptions, counts: dict[str, Any]) -> np.ndarray:
    """Who `--keep` and `--remove` leave in."""
    kept = listed_people(options.keep, samples) if options.keep else np.ones(len(samples), bool)
    counts["dropped_by_keep"] = int((~kept).sum())
    removed = kept & (listed_people(options.remove, samples, True) if options.remove else False)
    counts["dropped_by_remove"] = int(removed.sum())
    if (kept == removed).all():
        raise InputError("--keep and --remove leave nobody to analyse.")
    return kept & ~removed


def open_cohort(
    study: str | os.PathLike[str] | Study,
    options: StudyOptions,
    traits: Sequence[Trait] | None = None,
    threads: int = 1,
) -> Cohort:
    """Open a study and choose its people. Any `traits` have a row for each of its samples."""
    source = open_genotypes(
        study if isinstance(study, Study) else Path(study), options.sample, options.controls
    )
    samples = source.samples
    require_distinct(samples, source.sample_file.table.path if source.sample_file else source.name)
    chromosomes = autosomes(source.chromosomes(), options.autosome_num)
    if not chromosomes:
        raise InputError(
            f"{source.name} has no autosomal sites, only {listing(source.chromosomes())}. Sex "
            "chromosomes are not analysed; for a species with more autosomes, set --autosome-num."
        )
    counts: dict[str, Any] = {"in_file": len(samples)}
    eligible = chosen_people(samples, options, counts)
    batch, groups = options.batch, getattr(options, "control_groups", None)
    raw = read_traits(
        samples, source.sample_file, options, traits, [groups] if groups else [], batch
    )
    raw, predictions = _with_loco(raw, samples, chromosomes, options)
    lists = [SiteList.read(path) if path else None for path in (options.extract, options.exclude)]

    people = np.flatnonzero(eligible)
    survey = survey_file(source, chromosomes, people, options.mind, threads)
    poor = survey.missing > options.mind
    if poor.all():
        raise InputError(
            f"Everyone in {source.name} lacks more than {options.mind:.0%} of its sites (the "
            f"median is {np.median(survey.missing):.0%}). Raise --mind, or drop poor sites first."
        )
    eligible[people[poor]] = False
    phenotypes = raw.of(eligible)
    if options.loco:
        phenotypes = replace(phenotypes, traits=list(map(in_trait_units, phenotypes.traits)))
    used = len(phenotypes.people)
    counts["dropped_by_mind"] = int(poor.sum())
    counts |= {"without_trait": int(eligible.sum()) - used, "used": used}
    counts["traits"] = phenotypes.counts

    notes = list(phenotypes.notes)
    if options.remove and not counts["dropped_by_remove"]:
        notes.append("--remove named nobody who would otherwise be analysed.")
    if poor.any():
        judged = f"a sample of {survey.sites:,} sites" if survey.sampled else "the sites"
        notes.append(
            f"{poor.sum():,} people lack more than {100 * options.mind:g}% of {judged} and were "
            "dropped (--mind)."
        )
    named = (options.pheno, *options.covar, options.keep, options.remove, options.extract)
    files = [Path(path) for path in (*source.files, *named, options.exclude, *predictions) if path]
    return Cohort(
        source,
        phenotypes,
        chromosomes,
        survey.phased,
        survey.imputed,
        lists[0],
        lists[1],
        counts,
        notes,
        files,
    )
