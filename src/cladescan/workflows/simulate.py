"""`cladescan simulate`: a case-control study made of mosaics of a panel."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Samples, Study, Variants
from cladescan.core.region import Region
from cladescan.core.stacking import stack_studies, stack_variants
from cladescan.core.traits import Trait
from cladescan.io.genotypes import variant_table
from cladescan.io.output import atomic_path, check_files, write_json
from cladescan.io.write_study import write_phased, write_plink
from cladescan.options.simulate import SimulateOptions
from cladescan.prepare.reference import Reference, open_reference
from cladescan.prepare.site_lists import SiteList
from cladescan.results.simulate import SimulateResult
from cladescan.simulation.mosaic import Causal, Mosaics
from cladescan.workflows.causal_sites import locate, readings
from cladescan.workflows.job import progress, running
from cladescan.workflows.panel_regions import panel_regions, reading_tiles

TRUTH_FORMAT = 1
MAX_CALLS_IN_MEMORY = 4 * 10**9
_CHUNK_CALLS = 2**20


@dataclass(frozen=True, eq=False)
class _Chromosome:
    """The panel at the typed and the causal sites."""

    variants: Variants
    bits: np.ndarray  # uint8 (sites, N / 8).
    size: int
    cm: np.ndarray
    typed: np.ndarray
    causal: tuple[Causal, ...] = ()

    def haplotypes(self, rows: slice | list[int]) -> np.ndarray:
        return np.unpackbits(self.bits[rows], axis=1, count=self.size)


def simulate(
    *,
    panel: str | os.PathLike[str] | Panel,
    map: str | os.PathLike[str] | GeneticMap | None = None,
    **options: Any,
) -> SimulateResult:
    """Simulate cases and controls as mosaics of a panel, with any number of causal sites.

    The options are those of `cladescan simulate` (`SimulateOptions`). With `out`, the genotypes
    stream to files, and the result draws the same ones again if its `study` is asked for.

    >>> from cladescan.simulation.founders import coalescent_panel
    >>> panel, genetic_map = coalescent_panel(40, 50_000, np.random.default_rng(1))
    >>> site = panel.variants.id[panel.haplotypes.sum(axis=1).argmax()]
    >>> result = simulate(panel=panel, map=genetic_map, cases=300, controls=200, causal=f"{site}:2")
    >>> result.study.calls.shape[1], int(result.trait.values.sum()), result.causal["hom_risk"][0]
    (500, 300, 4.0)
    """
    chosen = SimulateOptions(**options)
    with running("simulate", chosen, panel=panel, map=map) as job:
        reference = open_reference(panel, map, chosen, seed=chosen.seed)
        files = _files(chosen, reference)
        chromosomes = _plan(reference, chosen)
        numbers = range(1, chosen.cases + chosen.controls + 1)
        samples = Samples(np.array([f"sim{number}" for number in numbers], object))
        trait = Trait("status", (np.arange(len(samples)) < chosen.cases).astype(float), True)
        if not files:
            _require_room(chromosomes, samples)
        counts: list[np.ndarray] = []
        with ExitStack() as stack:
            advance = stack.enter_context(
                progress("Simulating", sum(len(c.cm) for c in chromosomes))
            )

            def chunks() -> Iterator[Study]:
                for study, typed in _draw(chromosomes, samples, chosen):
                    groups = np.split(study.calls.view(np.uint8), [chosen.cases], axis=1)
                    counts.append(np.array([group.sum(1, np.uint32) for group in groups]))
                    advance(len(typed))
                    yield study if typed.all() else study.take(typed)

            staged = [stack.enter_context(atomic_path(file)) for file in files]
            studies = partial(_draw_again, chromosomes, samples, chosen)
            if not files:
                studies = partial(tuple, _by_chromosome(chunks()))
            elif chosen.phased:
                contigs = [each.variants.chrom for each in chromosomes if each.typed.any()]
                vcf, pheno, _ = staged
                write_phased(chunks(), contigs, samples, trait, vcf, pheno, chosen.num_threads)
            else:
                write_plink(chunks(), samples, trait, *staged[:3])
            sites, causal = _tables(chromosomes, np.hstack(counts), chosen)
            if files:
                truth = job.record(simulated=True, sites=len(sites), causal=causal.to_dicts())
                write_json({"format_version": TRUTH_FORMAT, **truth}, staged[-1])
    return SimulateResult(studies, trait, sites, causal, files, tuple(reference.notes))


def _files(options: SimulateOptions, reference: Reference) -> tuple[Path, ...]:
    if options.out is None:
        return ()
    if Path(options.out).is_dir():
        example = Path(options.out) / "study"
        raise InputError(f"--out {options.out} is a folder. Give a prefix, like {example}.")
    prefix = re.sub(r"\.(bed|vcf|vcf\.gz)$", "", os.fspath(options.out))
    endings = ("vcf.gz", "pheno") if options.phased else ("bed", "bim", "fam")
    files = tuple(Path(f"{prefix}.{ending}") for ending in (*endings, "truth.json"))
    check_files(files, inputs=reference.files)
    if not files[-1].exists() and (found := next(filter(Path.exists, files), None)):
        raise InputError(f"{found} exists and is not a simulated study. Choose another --out.")
    return files


def _plan(reference: Reference, options: SimulateOptions) -> list[_Chromosome]:
    """Read the panel once, and settle every site before anyone is drawn."""
    chip = None if options.typed is None else SiteList.read(Path(options.typed))
    regions = panel_regions(reference, options.region)
    chromosomes = [_read(reference, region, chip, options.causal) for region in regions]
    if not any(each.typed.any() for each in chromosomes):
        which = f"none of the sites in {options.typed}" if chip else "no sites"
        raise InputError(f"The panel has {which} in {', '.join(map(str, regions))}.")
    for text in options.causal:
        index, row, risks = locate(text, [each.variants for each in chromosomes])
        holder = chromosomes[index]
        if any(site.row == row for site in holder.causal):
            raise InputError(f"--causal {text} names a site that is already causal.")
        if not np.ptp(holder.haplotypes([row])):
            raise InputError(f"--causal {text}: every panel haplotype has the same allele there.")
        causal = (*holder.causal, Causal(row, risks.het_risk, risks.hom_risk))
        chromosomes[index] = replace(holder, causal=tuple(sorted(causal, key=lambda c: c.row)))
    return [each for each in chromosomes if len(each.cm)]


def _read(
    reference: Reference, region: Region, chip: SiteList | None, causal: tuple[str, ...]
) -> _Chromosome:
    named = [reading for text in causal for reading in readings(text)]
    genetic_map, variants, bits, typed = reference.genetic_map(region.chrom), [], [], []
    for tile in reading_tiles(reference, region):
        panel = reference.read(tile)
        on_chip = chip.holds(panel.variants) if chip else np.ones(len(panel.variants), bool)
        keep = on_chip.copy()
        for reading in named:
            keep[reading.rows(panel.variants)] = True
        variants.append(panel.variants.take(keep))
        bits.append(np.packbits(panel.haplotypes, axis=1)[keep])
        typed.append(on_chip[keep])
    sites, size = stack_variants(region.chrom, variants), reference.num_haplotypes
    return _Chromosome(sites, np.vstack(bits), size, genetic_map.at(sites.pos), np.hstack(typed))


def _draw(
    chromosomes: list[_Chromosome], samples: Samples, options: SimulateOptions
) -> Iterator[tuple[Study, np.ndarray]]:
    """Everyone's genotypes, a few sites at a time, and which of those sites are typed."""
    rng, step = np.random.default_rng(options.seed), max(1, _CHUNK_CALLS // len(samples))
    for each in chromosomes:
        rows = [site.row for site in each.causal]
        causal = [replace(site, row=row) for row, site in enumerate(each.causal)]
        design = options.cases, options.controls, options.ne, rng
        mosaics = Mosaics(each.haplotypes(rows), each.cm[rows], causal, *design)
        exact = np.isin(np.arange(len(each.cm)), rows)
        for start in range(0, len(each.cm), step):
            part = slice(start, start + step)
            alleles = mosaics.copy(each.haplotypes(part), each.cm[part], exact[part])
            calls = np.bitwise_count(alleles.view(np.uint16)[..., 0]).view(np.int8)
            phase = alleles if options.phased else None
            yield Study(each.variants.take(part), samples, calls, phase), each.typed[part]


def _require_room(chromosomes: list[_Chromosome], samples: Samples) -> None:
    calls = len(samples) * sum(int(each.typed.sum()) for each in chromosomes)
    if calls > MAX_CALLS_IN_MEMORY:
        raise InputError(
            f"This study has {calls:,} genotypes, and at most {MAX_CALLS_IN_MEMORY:,} are held in "
            "memory. Use the files that `out` writes, or narrow `region`."
        )


def _by_chromosome(chunks: Iterator[Study]) -> tuple[Study, ...]:
    filled = (chunk for chunk in chunks if len(chunk.variants))
    runs = groupby(filled, lambda chunk: chunk.variants.chrom)
    return tuple(stack_studies(list(run)) for _, run in runs)


def _draw_again(
    chromosomes: list[_Chromosome], samples: Samples, options: SimulateOptions
) -> tuple[Study, ...]:
    _require_room(chromosomes, samples)
    return _by_chromosome(
        study.take(typed) for study, typed in _draw(chromosomes, samples, options)
    )


def _tables(
    chromosomes: list[_Chromosome], counts: np.ndarray, options: SimulateOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The typed sites and the causal ones, given the copies of ALT in cases and in controls."""
    parts = []
    for each in chromosomes:
        sites, risks = each.variants, np.full((2, len(each.cm)), np.nan)
        for site in each.causal:
            risks[:, site.row] = site.het_risk, site.hom_risk
        columns = {
            "chrom": sites.chrom,
            **variant_table(sites).to_dict(),
            "het_risk": risks[0],
            "hom_risk": risks[1],
            "typed": each.typed,
            "panel_frequency": np.bitwise_count(each.bits).sum(axis=1) / each.size,
        }
        parts.append(pl.DataFrame(columns))
    table = pl.concat(parts).with_columns(
        case_frequency=pl.Series(counts[0]) / (2 * options.cases),
        control_frequency=pl.Series(counts[1]) / (2 * options.controls),
    )
    table = table.fill_nan(None)
    typed = table.filter("typed").drop("het_risk", "hom_risk", "typed")
    return typed, table.drop_nulls("het_risk")
