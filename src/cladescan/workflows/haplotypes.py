"""`cladescan haplotypes`: Potts and CAR models of haplotype effects."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.traits import Trait
from cladescan.io.draws import write_draws
from cladescan.io.output import result_folder, write_json, write_table
from cladescan.options.haplotypes import HaplotypeOptions
from cladescan.potts.score import score_test
from cladescan.prepare.reference import FilePath
from cladescan.results.haplotypes import HaplotypeResult
from cladescan.workflows.haplotype_fit import fit_markers, posteriors_of, slide
from cladescan.workflows.haplotype_graph import open_graph
from cladescan.workflows.haplotype_inputs import Source, open_inputs
from cladescan.workflows.job import running

log = logging.getLogger(__name__)

_TABLES = "haplotypes", "clusters", "table1", "covariates", "windows"
_DIMENSION_OF = {"effect": "haplotype", "cluster": "haplotype", "slope": "covariate"}
_NAME_OF_DRAWS = {"potts": "draws.nc", "car": "draws_car.nc", "bym": "draws_bym.nc"}


def haplotypes(
    study: Source,
    *,
    traits: Sequence[Trait] | None = None,
    panel: FilePath | Panel | None = None,
    map: FilePath | GeneticMap | None = None,
    **options: Any,
) -> HaplotypeResult:
    """Estimate each haplotype's effect on a case-control trait, and cluster those of like effect.

    `study` is a genotype file, a table of alleles, a `Study` or a polars frame. `traits` stand in
    for `pheno` and `covar`; `panel` and `map` serve `graph="genealogy"`. The options are those of
    `cladescan haplotypes --help`; files are written only if `out` is given.

    Here one of four simulated haplotypes doubles the odds, and phase is unknown:

    >>> import numpy as np, polars as pl
    >>> rng = np.random.default_rng(1)
    >>> a, b = rng.integers(1, 3, (2, 2, 2000))
    >>> odds = 0.7 * 2.0 ** np.sum((a == 1) & (b == 2), axis=0)
    >>> ill = rng.random(2000) < odds / (1 + odds)
    >>> table = pl.DataFrame({"ill": ill, "A.a1": a[0], "A.a2": a[1], "B.a1": b[0], "B.a2": b[1]})
    >>> result = haplotypes(table, pheno_name="ill", compare=False)
    >>> result.verdict, result.haplotypes.filter(cluster=2)["haplotype"].to_list()
    ('effect', ['1-2'])
    """
    settings = HaplotypeOptions(**options)
    with running("haplotypes", settings, study=study, traits=traits, panel=panel, map=map) as job:
        job.check_out("summary.json", *(f"{name}.tsv" for name in _TABLES))
        inputs = open_inputs(study, traits, settings)
        for note in inputs.notes:
            log.info(note)
        markers, trait, windows = inputs.markers, inputs.trait, None
        neighbours = open_graph(inputs, panel, map, settings)
        if settings.window:
            windows, fit = slide(markers, trait, neighbours, settings)
        else:
            fit = fit_markers(markers, trait, neighbours, settings)
        result = HaplotypeResult(
            trait=trait.name,
            markers=fit.markers.names,
            names=fit.markers.spell(fit.haplotypes),
            counts=fit.data.counts,
            case_counts=fit.data.dosage.T @ fit.data.groups.cases,
            covariate_names=trait.covariate_names,
            model=settings.model,
            posteriors=posteriors_of(fit, settings),
            bayes_factor=fit.bayes_factor,
            score_test=score_test(fit.data),
            windows=windows,
            run={},
        )
        sites = {"used": len(markers), "dropped": len(inputs.dropped)}
        form = {"ploidy": fit.data.ploidy, "phased": markers.phased}
        run = job.record(samples=inputs.counts, sites=sites, **form, notes=inputs.notes)
        result = replace(result, run=run)
        if settings.out is not None:
            with result_folder(Path(settings.out), run) as staging:
                _write(result, staging, settings.report)
                run |= job.record()
        return result


def _write(result: HaplotypeResult, folder: Path, report: bool) -> None:
    write_json(result.as_dict(), folder / "summary.json")
    for name in _TABLES:
        table = getattr(result, name)
        if table is not None and len(table):
            write_table(table, folder / f"{name}.tsv")
    write_table(result.co_clustering_table(), folder / "co_clustering.tsv")
    labels = {"haplotype": result.names, "covariate": result.covariate_names}
    for model, posterior in result.posteriors.items():
        write_draws(folder / _NAME_OF_DRAWS[model], posterior.draws, _DIMENSION_OF, labels)
    if report:
        import_module("cladescan.report.haplotypes").write_report(result, folder)
