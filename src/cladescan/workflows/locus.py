"""`cladescan locus`: how many alleles, on which haplotypes, how strong."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.traits import Trait
from cladescan.io.output import result_folder, write_table
from cladescan.io.table import listing
from cladescan.options.scan import LocusOptions
from cladescan.prepare.reference import FilePath
from cladescan.results.locus import LocusResult
from cladescan.workflows.analysis import Inputs, keeping_sites, open_analysis
from cladescan.workflows.job import running
from cladescan.workflows.locus_files import export_branches, write_locus
from cladescan.workflows.locus_result import characterise
from cladescan.workflows.locus_window import MAX_LOCUS_BASES


def locus(
    study: FilePath | Study,
    *,
    panel: FilePath | Panel | None = None,
    map: FilePath | GeneticMap | None = None,
    traits: Sequence[Trait] | None = None,
    **options: Any,
) -> LocusResult:
    """Say whether one region holds one causal allele or several, and describe each.

    `options` are the fields of `LocusOptions`; `region` is needed. Files are written only if
    `out` is given.

    >>> import cladescan
    >>> data = cladescan.example()
    >>> result = cladescan.locus(
    ...     data.study, panel=data.panel, map=data.map, traits=[data.trait], region=data.locus
    ... )
    >>> result.verdict, len(result.mutations)
    ('several', 2)
    """
    chosen = LocusOptions(**options)
    out = None if chosen.out is None else Path(chosen.out)
    with running("locus", chosen, study=study, panel=panel, map=map) as job:
        job.check_out("locus.json", "carriers.tsv", "scan.tsv", "snp_bfs.tsv", "sites.tsv")
        with keeping_sites(out):
            analysis = open_analysis(Inputs(study, panel, map, traits), chosen)
            [region], models = analysis.regions, analysis.models
            if len(models) > 1:
                names = listing([model.trait.name for model in models])
                raise InputError(
                    f"`locus` takes one trait. Choose among {names} with --pheno-name, or follow "
                    "up all with `scan --regions`."
                )
            if region.end - region.start > MAX_LOCUS_BASES:
                raise InputError(
                    f"A locus spans at most {MAX_LOCUS_BASES:,} bp, and {region} is longer. "
                    "Narrow --region, or use `scan`, which finds the loci."
                )
            window = analysis.window(region)
        result, placed = characterise(analysis, models[0], window, chosen, job, chosen.color_by)
        result = replace(result, out=out)
        if out is not None:
            with result_folder(out, result.run) as folder:
                write_locus(result, folder, chosen.report)
                write_table(result.sites, folder / "sites.tsv")
                if chosen.export:
                    export_branches(result, placed, models[0].trait, folder, chosen.export)
                result.run.update(job.record())
    return result
