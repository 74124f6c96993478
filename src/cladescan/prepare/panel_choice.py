"""Choosing the people of a large panel who best match a study, without looking at any trait."""

from collections.abc import Sequence

import numpy as np

from cladescan.core.genotypes import MISSING
from cladescan.core.region import Region
from cladescan.io.genotypes import GenotypeSource
from cladescan.prepare.alleles import counts_panel_ref, match_alleles
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.haplotypes import read_panel
from cladescan.prepare.overlap import common_span
from cladescan.prepare.survey import evenly

_SPOTS, _SPOT_BASES, _SPOT_VARIANTS, _SPOT_SITES = 64, 50_000, 400, 40
_CHROMOSOMES, _STUDY_PEOPLE = 4, 1000
_AXES = 12


def _shared_genotypes(
    cohort: Cohort, panel: GenotypeSource, people: np.ndarray, spot: Region, sample: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the panel's ALT in the study and in the panel, at common sites of clear strand."""
    study = cohort.source.read(spot, sample, phase=False, limit=_SPOT_VARIANTS)
    last = int(study.variants.pos.max(initial=spot.start))
    theirs = read_panel(panel, people, Region(spot.chrom, spot.start, last))
    matches = match_alleles(study.variants, theirs.variants)
    rows = np.flatnonzero((matches.rows >= 0) & ~matches.palindromic)
    rows = rows[abs(theirs.haplotypes[matches.rows[rows]].mean(axis=1) - 0.5) < 0.48]
    rows = rows[evenly(len(rows), _SPOT_SITES)]
    calls, haplotypes = study.calls[rows], theirs.haplotypes[matches.rows[rows]]
    ours = np.where(counts_panel_ref(matches.status[rows])[:, None], 2 - calls, calls)
    return np.where(calls == MISSING, np.nan, ours), haplotypes[:, ::2] + haplotypes[:, 1::2]


def nearest_people(
    study: np.ndarray, panel: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each study person in turn takes the nearest panel person not yet taken.

    Genotypes are (sites, people). Distance is on the panel's leading principal components, which
    a few power iterations find. Taking turns gives a mixed study a panel mixed in proportion.
    """
    mean = panel.mean(axis=1, keepdims=True)
    scale = np.sqrt(mean * (2 - mean))
    study, panel = (np.nan_to_num((g - mean) / scale).astype(np.float32) for g in (study, panel))
    axes = rng.standard_normal((len(panel), _AXES), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(panel @ (panel.T @ axes))[0]
    ours, theirs = study.T @ axes, panel.T @ axes
    distances = (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
    barred, turns = np.zeros(len(theirs), np.float32), rng.permutation(len(ours))
    for turn in range(count):
        barred[(distances[turns[turn % len(turns)]] + barred).argmin()] = np.inf
    return np.flatnonzero(barred)


def best_matching(
    cohort: Cohort,
    panel: GenotypeSource,
    people: np.ndarray,
    chromosomes: Sequence[str],
    count: int,
    seed: int,
) -> np.ndarray:
    """`count` of the panel's `people`, judged at spots that no region or shard affects."""
    rng = np.random.default_rng(seed)
    sample = np.sort(rng.permutation(cohort.people)[:_STUDY_PEOPLE])
    chromosomes = [chromosomes[index] for index in evenly(len(chromosomes), _CHROMOSOMES)]
    spans = (common_span(cohort.source, panel, Region(chrom)) for chrom in chromosomes)
    tiles = [tile for span in spans if span for tile in span.tiles(_SPOT_BASES)]
    spots = [tiles[index] for index in evenly(len(tiles), _SPOTS)]
    parts = [_shared_genotypes(cohort, panel, people, spot, sample) for spot in spots]
    if not any(len(ours) for ours, _ in parts):  # The check of the build will say why.
        return np.sort(rng.permutation(people)[:count])
    ours, theirs = map(np.concatenate, zip(*parts, strict=True))
    return people[nearest_people(ours, theirs, count, rng)]
