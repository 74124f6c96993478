"""Characterise one locus for one trait."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import polars as pl

from cladescan.association.null_model import NullModel, make_design
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Panel
from cladescan.core.logspace import LN10
from cladescan.core.site_names import matching_rows, shown_name
from cladescan.core.stacking import rows_in
from cladescan.options.scan import GenealogyOptions
from cladescan.prepare.window import Window
from cladescan.results.locus import ONE_SUFFICES, SEVERAL, LocusResult
from cladescan.workflows.analysis import Analysis
from cladescan.workflows.job import Job
from cladescan.workflows.locus_focal import focal_log10_bfs
from cladescan.workflows.locus_margins import judge_window
from cladescan.workflows.locus_mutations import (
    best_model,
    carrier_table,
    describe_model,
    expected_counts,
)
from cladescan.workflows.locus_window import Locus, without_sites
from cladescan.workflows.scan_window import window_tables

_UNSEEN_FREQUENCIES = (0.2, 0.02)


def _core_panel(window: Window) -> Panel:
    return window.panel.take(rows_in(window.panel.variants, window.core))


def _color_rows(panel: Panel, names: tuple[str, ...]) -> list[int]:
    rows = [matching_rows(panel.variants, name) for name in names]
    for name, found in zip(names, rows, strict=True):
        if not len(found):
            raise InputError(f"--color-by {name}: the panel has no such SNP in the region.")
    return [int(found[0]) for found in rows]


def characterise(
    analysis: Analysis,
    model: NullModel,
    window: Window,
    options: GenealogyOptions,
    job: Job,
    color_by: tuple[str, ...] = (),
) -> tuple[LocusResult, Locus]:
    """The result, and the locus as it was finally placed."""
    asked, alone = window.core, replace(analysis, options=options, models=[model])
    _color_rows(_core_panel(window), color_by)  # Refuses a wrong name before the work.
    window, judgement = judge_window(alone, window)
    locus, trees, panel = judgement.locus, judgement.locus.trees, _core_panel(window)
    placed = without_sites(window, list(judgement.left_out))
    tables = window_tables(alone, make_design([model]), placed, options.num_threads, trees=trees)
    row = int(tables.scan["log10_bf2"].to_numpy().argmax())
    focal = trees[0].take(slice(row, row + 1))
    log10_bf = {count: float(tables.scan[f"log10_bf{count}"][row]) for count in (1, 2)}
    if options.max_mutations > 2:
        log10_bf = focal_log10_bfs(locus, model, row) | log10_bf
    one, larger = (
        best_model(judgement, level) for level in (judgement.levels[0], judgement.larger)
    )
    chosen = larger if judgement.verdict == SEVERAL else one
    frequencies = _UNSEEN_FREQUENCIES if judgement.verdict == ONE_SUFFICES else ()
    counts = expected_counts(judgement, "one", one), expected_counts(judgement, "larger", larger)
    typed = window.typed.variants
    result = LocusResult(
        trait=model.trait.name,
        binary=model.trait.binary,
        region=window.core,
        asked_region=asked,
        focal_pos=int(focal.positions[0]),
        log10_bf=log10_bf,
        locus_log10_bf={k: level.log_bf / LN10 for k, level in enumerate(judgement.levels, 1)},
        p_heterogeneity=judgement.p_value,
        verdict=judgement.verdict,
        unseen={f: judgement.null.unseen_effect(f, judgement.critical) for f in frequencies},
        left_out=[shown_name(typed, row) for row in np.searchsorted(typed.pos, judgement.left_out)],
        one=describe_model(judgement, one, focal),
        larger=describe_model(judgement, larger, focal),
        counts=pl.concat(counts),
        carriers=carrier_table(locus, chosen),
        scan=tables.scan,
        snps=tables.snps,
        sites=tables.sites,
        tree=focal,
        panel=panel,
        panel_is_study=not set(panel.samples.iid).isdisjoint(window.typed.samples.iid),
        map=window.map,
        color_rows=_color_rows(panel, color_by),
        run=job.record(**analysis.counts(tables.sites)),
    )
    if options.report and options.out is not None:
        companions = import_module("cladescan.workflows.locus_companions")
        result = companions.with_companions(result, judgement, chosen)
    return result, locus
