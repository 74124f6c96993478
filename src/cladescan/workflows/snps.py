"""`cladescan snps`: single-SNP tests under genetic heterogeneity."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Study
from cladescan.core.region import contig_key
from cladescan.core.traits import Trait
from cladescan.io.features import read_features
from cladescan.io.gwas_ssf import file_names
from cladescan.io.output import result_folder, write_table
from cladescan.io.table import listing
from cladescan.mixture.flags import UNSUPPORTED_BY_LD, Flag, describe
from cladescan.mixture.inflation import PARTS, inflation_factors
from cladescan.options.snps import SnpsOptions
from cladescan.prepare.cohort import Cohort, open_cohort
from cladescan.results.snps import SnpsResult
from cladescan.workflows import snps_loci
from cladescan.workflows.job import Job, running
from cladescan.workflows.snps_genome import choose_regions, run_tests
from cladescan.workflows.snps_linkage import Linkage, follow_up, mark_unsupported
from cladescan.workflows.snps_table import TABLE_FILE, SnpTable

log = logging.getLogger(__name__)

_TABLES = "hits", "loci", "overlap", "inflation"
_ONE_REGION_ROWS = 20_000  # A table this small is likely to be drawn as one region.


def snps(
    study: str | os.PathLike[str] | Study, *, traits: Sequence[Trait] | None = None, **options: Any
) -> SnpsResult:
    """Test every autosomal SNP against each case-control trait, and gather the hits into loci.

    `study` is a genotype file or a `Study`. `traits` stand in for `pheno` and `covar`. The
    options are those of `cladescan snps --help`; files are written only if `out` is given.

    Here the second of three simulated SNPs matters in a fifth of the cases:

    >>> import numpy as np
    >>> from cladescan import Samples, Study, Trait, Variants
    >>> rng = np.random.default_rng(1)
    >>> frequency = np.full((3, 4000), 0.2)
    >>> frequency[1, :400] = 0.7
    >>> ids, ref, alt = np.array([["rs1", "rs2", "rs3"], [*"ACG"], [*"GTA"]], object)
    >>> sites = Variants("20", np.array([1000, 2000, 3000]), ids, ref, alt)
    >>> people = Samples(np.arange(4000).astype(str).astype(object))
    >>> study = Study(sites, people, rng.binomial(2, frequency).astype(np.int8))
    >>> result = snps(study, traits=[Trait("disease", np.repeat([1.0, 0.0], 2000), True)])
    >>> result.headline().select("id", pl.col("pi").is_between(0.1, 0.3)).rows()
    [('rs2', True)]
    """
    settings = SnpsOptions(**options)
    with running("snps", settings, study=study, traits=traits) as job:
        out = None if settings.out is None else Path(settings.out)
        job.check_out(TABLE_FILE, *(f"{name}.tsv" for name in _TABLES))
        known, track = (
            read_features(Path(path)) if path else None for path in (settings.known, settings.track)
        )
        cohort = _with_binary_traits(open_cohort(study, settings, traits, settings.num_threads))
        names = [trait.name for trait in cohort.traits]
        if out is None:
            return _analyse(job, settings, cohort, SnpTable(names, None), known, track)
        job.check_out(*file_names(names))
        run = job.record()
        with result_folder(out, run) as staging:
            table = SnpTable(names, staging)
            result = _analyse(job, settings, cohort, table, known, track)
            for name in _TABLES:
                write_table(getattr(result, name), staging / f"{name}.tsv")
            if settings.report:
                import_module("cladescan.report.snps").write_report(result, staging / "report.html")
            run |= result.run | job.record()
        return replace(result, table=table.scan(out), run=run)


def _with_binary_traits(cohort: Cohort) -> Cohort:
    binary = [trait for trait in cohort.traits if trait.binary]
    others = listing([trait.name for trait in cohort.traits if not trait.binary])
    if not binary:
        raise InputError(
            f"`snps` compares cases with controls, and every trait is quantitative: {others}."
        )
    if others:
        log.warning("Quantitative traits are not tested: %s.", others)
    return replace(cohort, phenotypes=replace(cohort.phenotypes, traits=binary))


def _analyse(
    job: Job,
    options: SnpsOptions,
    cohort: Cohort,
    table: SnpTable,
    known: pl.DataFrame | None,
    track: pl.DataFrame | None,
) -> SnpsResult:
    regions, skipped = choose_regions(cohort, options)
    chromosomes = [region.chrom for region in regions]
    notes = list(cohort.notes)
    for name, features in (("--known", known), ("--track", track)):
        if features is not None and set(features["chrom"]).isdisjoint(map(contig_key, chromosomes)):
            notes.append(f"{name} has nothing on the chromosomes that were tested.")
    for note in notes:
        log.info(note)
    hits, histograms, flag_counts = run_tests(cohort, regions, options, table)
    linkage = Linkage(cohort, regions, options.threshold, options.num_threads)
    one_region = options.region is not None or table.rows <= _ONE_REGION_ROWS
    with table.reaching_the_disk():
        hits, indexes, partners, doubted = follow_up(linkage, hits, table.scan(), one_region)
    if len(doubted):
        table.replace(lambda rows: mark_unsupported(rows, doubted))
    significant = snps_loci.significant_snps(hits, options.threshold)
    loci = snps_loci.risk_loci(indexes, partners, significant, known, chromosomes)

    facts, inflation, quality = [], [], []
    for trait, histogram, counts in zip(cohort.traits, histograms, flag_counts, strict=True):
        facts.append(
            {
                "trait": trait.name,
                "cases": int((trait.values == 1).sum()),
                "controls": int((trait.values == 0).sum()),
                "covariates": ", ".join(trait.covariate_names),
                "adjusted": trait.adjusted,
                "snps": table.rows // len(cohort.traits),
            }
        )
        common = int(histogram[PARTS.index("lrth")].sum())
        inflation += [(trait.name, *pair, common) for pair in inflation_factors(histogram).items()]
        late = len(doubted.filter(trait=trait.name))
        quality += [
            (trait.name, describe(flag), int(count) + late * (flag in UNSUPPORTED_BY_LD))
            for flag, count in zip(Flag, counts, strict=True)
        ]
    flags = pl.DataFrame(quality, ["trait", "flag", "snps"], orient="row")
    return SnpsResult(
        table=table.scan(),
        hits=hits,
        loci=loci,
        ld=partners,
        overlap=snps_loci.overlap(significant, loci),
        inflation=pl.DataFrame(
            inflation, ["trait", "test", "lambda", "snps"], orient="row"
        ).fill_nan(None),
        quality=flags,
        traits=pl.DataFrame(facts),
        track=track,
        threshold=options.threshold,
        run=job.record(
            samples=cohort.counts,
            sites={"tested": facts[0]["snps"], "not_autosomal": skipped},
            chromosomes=chromosomes,
            traits=[
                fact | {"flags": dict(flags.filter(trait=fact["trait"]).drop("trait").rows())}
                for fact in facts
            ],
            notes=notes,
        ),
    )
