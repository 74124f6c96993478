"""`cladescan power`: the chance of detecting a locus, and of calling its heterogeneity."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.core.threads import thread_map
from cladescan.io.output import result_folder, write_table
from cladescan.options.panel import PlacementOptions
from cladescan.options.power import PowerOptions
from cladescan.prepare.reference import FilePath, Reference, open_reference
from cladescan.prepare.site_lists import SiteList
from cladescan.results.locus import SEVERAL
from cladescan.results.power import PowerResult
from cladescan.simulation.designs import NoSuchAlleles, thinned_rows
from cladescan.workflows.job import progress, running
from cladescan.workflows.locus_margins import NoVerdict
from cladescan.workflows.panel_regions import panel_regions
from cladescan.workflows.trial import STRETCH_REACH, Scenario, Trial, draw_trial

_DEFAULT_CHIP_GAP = 6000
_FREQUENCY_WITHIN = 1.5  # As a factor.
_LEAST_PEOPLE = 30
_LEAST_TYPED = 10
_TRIES = 50
_NULL_DRAWS = 400  # Enough to tell p from 0.05.


def _draw(
    reference: Reference,
    regions: list[Region],
    chip: SiteList | None,
    design: Scenario,
    rng: np.random.Generator,
) -> Trial:
    """A study at a random place that has typed SNPs and alleles of the frequencies wanted."""
    lengths = np.array([region.length for region in regions])
    for _ in range(_TRIES):
        region = regions[rng.choice(len(regions), p=lengths / lengths.sum())]
        middle = int(rng.integers(region.start, region.end + 1))
        stretch = reference.read(Region(region.chrom, middle, middle).widened(STRETCH_REACH))
        if len(stretch.variants) < _LEAST_TYPED:
            continue
        if chip is None:
            typed = thinned_rows(stretch, _DEFAULT_CHIP_GAP, rng, least_maf=0.05)
            on_chip = np.isin(np.arange(len(stretch.variants)), typed)
        else:
            on_chip = chip.holds(stretch.variants)
        pos = stretch.variants.pos[on_chip]
        if len(pos) >= _LEAST_TYPED and pos[0] < middle < pos[-1]:
            try:
                genetic_map = reference.genetic_map(region.chrom)
                return draw_trial(
                    stretch, genetic_map, on_chip, middle, design, rng, null_draws=_NULL_DRAWS
                )
            except NoSuchAlleles:
                continue
    raise InputError(
        f"None of {_TRIES} random places had {_LEAST_TYPED} typed SNPs within {STRETCH_REACH:,} bp "
        "and untyped alleles of those frequencies. Check that --typed names the panel's SNPs, and "
        "that the panel is large enough to hold alleles so rare."
    )


def _outcome(trial: Trial, threshold: float) -> dict[str, Any]:
    tables, p_value, several = trial.scan(), np.nan, False
    with suppress(NoVerdict):  # `locus` would not call it several either.
        judgement = trial.judge()
        p_value, several = judgement.p_value, judgement.verdict == SEVERAL
    peaks = {name: tables.scan[name].to_numpy().max() for name in ("log10_bf1", "log10_bf2")}
    peaks["snp_log10_bf"] = tables.snps["log10_bf"].to_numpy().max(initial=-np.inf)
    cases = int(trial.trait.values.sum())
    return {
        "cases": cases,
        "controls": len(trial.trait.values) - cases,
        "region": str(trial.region),
        **{name: float(peak) for name, peak in peaks.items()},
        "p_heterogeneity": p_value,
        "detected": bool(max(peaks.values()) > threshold),
        "several": several,
    }


def power(
    *, panel: FilePath | Panel, map: FilePath | GeneticMap | None = None, **options: Any
) -> PowerResult:
    """Simulate studies at random loci from a third of the panel, and analyse them with the rest.

    `options` are the fields of `PowerOptions`. Files are written only if `out` is given.

    >>> import cladescan
    >>> data = cladescan.example()
    >>> result = cladescan.power(
    ...     panel=data.panel, map=data.map, cases=1000, controls=1000, alleles=["0.2:3"],
    ...     scales=[1], studies=2,
    ... )
    >>> result.table["detected"].to_list()
    [1.0]
    """
    chosen = PowerOptions(**options)
    out = None if chosen.out is None else Path(chosen.out)
    with running("power", chosen, panel=panel, map=map) as job:
        job.check_out("power.tsv", "studies.tsv")
        reference = open_reference(panel, map, chosen)
        regions = panel_regions(reference, chosen.region)
        chip = SiteList.read(chosen.typed) if chosen.typed else None
        people = len(reference.samples)
        if people < _LEAST_PEOPLE:
            raise InputError(f"The panel has {people} people; `power` needs {_LEAST_PEOPLE}.")
        alleles = [
            ((f / _FREQUENCY_WITHIN, f * _FREQUENCY_WITHIN), rr) for f, rr in chosen.parsed_alleles
        ]
        kept = min(people - people // 3, int(PlacementOptions.panel_size) // 2)
        design = Scenario(alleles, panel_people=kept, ne=chosen.ne)

        def study(task: tuple[float, int]) -> dict[str, Any]:
            scale, index = task
            cases, controls = (round(scale * count) for count in (chosen.cases, chosen.controls))
            rng = np.random.default_rng([chosen.seed, index])  # Every size sees the same loci.
            sized = replace(design, cases=cases, controls=controls)
            return _outcome(_draw(reference, regions, chip, sized, rng), chosen.threshold)

        tasks = [
            (scale, index)
            for scale in sorted(set(chosen.scales))
            for index in range(chosen.studies)
        ]
        rows = []
        with progress("Simulating studies", len(tasks)) as advance:
            for row in thread_map(study, tasks, chosen.num_threads):
                rows.append(row)
                advance(1)
        words = " and ".join(
            f"frequency {f:g}, relative risk {rr:g}" for f, rr in chosen.parsed_alleles
        )
        described = f"Untyped causal alleles of {words}; a panel of {2 * kept:,} haplotypes."
        counts = {"panel_haplotypes": 2 * kept, "held_out_haplotypes": 2 * (people - kept)}
        result = PowerResult(pl.DataFrame(rows), described, job.record(**counts), out)
        if out is not None:
            with result_folder(out, result.run) as folder:
                write_table(result.table, folder / "power.tsv")
                write_table(result.studies, folder / "studies.tsv")
                if chosen.report:
                    import_module("cladescan.report.power").write_power_report(result, folder)
    return result
