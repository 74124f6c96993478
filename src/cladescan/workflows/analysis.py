"""The opened inputs of a genealogy analysis, which `scan` and `locus` share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from cladescan.association.null_model import NullModel, fit_null
from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region, contig_key
from cladescan.core.traits import Trait
from cladescan.io.output import atomic_path, read_run, write_table
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.cohort import Cohort, open_cohort
from cladescan.prepare.overlap import BuildMismatch
from cladescan.prepare.reference import FilePath, Reference, open_reference
from cladescan.prepare.window import Window, prepare_window, shared_regions
from cladescan.workflows.conditioning import conditioned
from cladescan.workflows.tree_source import TreeSource, open_trees

log = logging.getLogger(__name__)

MAX_EXACT_HAPLOTYPES = 1100  # Exact placement keeps about 4 GB of states a thread there.


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the user gave: paths, or data in memory."""

    study: FilePath | Study
    panel: FilePath | Panel | None
    map: FilePath | GeneticMap | None
    traits: Sequence[Trait] | None


@dataclass(frozen=True, eq=False)
class Analysis:
    """Sources of genotypes and trees, and each trait's null model."""

    options: GenealogyOptions
    cohort: Cohort
    reference: Reference
    trees: TreeSource
    regions: list[Region]
    models: list[NullModel]

    def window(self, core: Region) -> Window:
        """Read and harmonise one stretch, with its flanks."""
        return prepare_window(self.cohort, self.reference, core, self.options)

    def counts(self, sites: pl.DataFrame | pl.LazyFrame) -> dict[str, Any]:
        """For run.json: how many people and sites were used and dropped."""
        tally = sites.lazy().group_by("status").len().sort("len", "status", descending=True)
        statuses = dict(tally.collect(engine="streaming").rows())
        return {
            "samples": self.cohort.counts,
            "sites": {"in_all": sum(statuses.values()), **statuses},
            "panel_haplotypes": self.reference.num_haplotypes,
            "notes": self.cohort.notes + self.reference.notes,
        }


def in_genome_order(table: pl.DataFrame, analysis: Analysis) -> pl.DataFrame:
    """Sorted by position, with chromosomes in the study's order."""
    order = list(map(contig_key, analysis.cohort.source.chromosomes()))
    rank_of = {key: rank for rank, key in enumerate(order)}
    names = sorted(table["chrom"].unique(), key=lambda name: rank_of.get(contig_key(name), 0))
    rank = pl.col("chrom").cast(pl.Enum(names))
    return table.sort(rank, "pos", maintain_order=True)


@contextmanager
def keeping_sites(out: Path | None) -> Iterator[None]:
    """If study and panel do not fit, leave the sites that show it, beside any earlier result."""
    try:
        yield
    except BuildMismatch as error:
        if out is not None and error.sites is not None:
            with atomic_path(out / ("sites.failed.tsv" if read_run(out) else "sites.tsv")) as path:
                write_table(error.sites, path)
        raise


def open_analysis(inputs: Inputs, options: GenealogyOptions) -> Analysis:
    """Open and check everything, before any long work."""
    cohort = open_cohort(inputs.study, options, inputs.traits, options.num_threads)
    if options.model == "counts":
        _check_counts_model(cohort.traits, options)
    reference = open_reference(inputs.panel, inputs.map, options, cohort, options.seed)
    if options.hmm == "exact" and reference.num_haplotypes > MAX_EXACT_HAPLOTYPES:
        raise InputError(
            f"--hmm exact takes at most {MAX_EXACT_HAPLOTYPES:,} panel haplotypes, and this panel "
            f"has {reference.num_haplotypes:,}. Use --hmm fast, or --panel-size 1000."
        )
    regions = shared_regions(cohort, reference, options.region)
    trees = open_trees(reference, options, options.seed)
    traits = conditioned(cohort, reference, regions, options)
    for note in cohort.notes + reference.notes:
        log.info(note)
    models = [fit_null(trait, options.effect_sd) for trait in traits]
    return Analysis(options, cohort, reference, trees, regions, models)


def _check_counts_model(traits: Sequence[Trait], options: GenealogyOptions) -> None:
    for trait in traits:
        if not trait.binary:
            raise InputError(
                f"--model counts needs cases and controls, and {trait.name!r} is quantitative. "
                "Use the default --model score."
            )
        if trait.adjusted or options.condition:
            raise InputError(
                "--model counts cannot adjust for covariates, offsets or --condition. "
                "Use the default --model score."
            )
