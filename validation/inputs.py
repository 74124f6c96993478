"""Harmonisation on real genotypes, imputed studies, and the choice from a large panel."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import cladescan
from benchmarks.measure import CLADESCAN, measure
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region
from cladescan.core.stacking import stack_studies
from cladescan.core.traits import Trait
from cladescan.io.source import open_genotypes
from cladescan.options.scan import ScanOptions
from cladescan.prepare.cohort import open_cohort
from cladescan.prepare.reference import open_reference
from cladescan.prepare.window import Window, prepare_window, shared_regions
from validation import peers
from validation.checks import Check, main

_COMPLEMENT = np.vectorize(dict(zip("ACGT", "TGCA", strict=True)).get, otypes=[object])


def _window(study: Path | Study, panel: Path | Panel) -> Window:
    """Harmonise a study that has no trait, with a made-up status."""
    options, people = ScanOptions(), len(open_genotypes(study).samples)
    cohort = open_cohort(study, options, [Trait("any", np.arange(people) % 2, True)])
    reference = open_reference(panel, GeneticMap.constant(1), options, cohort)
    return prepare_window(cohort, reference, shared_regions(cohort, reference, None)[0], options)


def _shared(window: Window) -> Study:
    """The harmonised study at the panel's `tested_rows`."""
    sites = window.sites.filter(pl.col("status").is_in(["match", "swapped", "flipped", "both"]))
    tested = stack_studies(list(window.tested()))
    return tested.take(np.isin(tested.variants.id, sites["id"].to_numpy()))


def _palindromic(held: Study | Panel) -> np.ndarray:
    return _COMPLEMENT(held.variants.ref) == held.variants.alt


def _genotypes(panel: Panel) -> np.ndarray:
    return (panel.haplotypes[:, ::2] + panel.haplotypes[:, 1::2]).astype(np.int8)


def random_strand(data: Path) -> list[Check]:
    """The people who are in both HapMap and 1000 Genomes show each site's true orientation."""
    prefix = data / "hapmap3_ceu_chr20_chip/hapmap3CeuChr20B37Mb6"
    original, copy = (
        _window(Path(f"{prefix}{name}.bed"), data / "kg3_eur_chr20/eur502.vcf.gz")
        for name in ("", "RandomStrand")
    )
    study, panel = _shared(copy), copy.panel.take(copy.tested_rows)
    _, first, second = np.intersect1d(original.tested_rows, copy.tested_rows, return_indices=True)
    differing = (_shared(original).calls[first] != study.calls[second]).any(axis=1).sum()
    _, ours, theirs = np.intersect1d(study.samples.iid, panel.samples.iid, return_indices=True)
    calls, truth = study.calls[:, ours], _genotypes(panel)[:, theirs]
    reversed_ = (calls == 2 - truth).sum(axis=1) > (calls == truth).sum(axis=1)
    kept = _palindromic(study)
    total = kept.sum() + (copy.sites["status"] == "ambiguous").sum()
    return [
        Check(
            "RandomStrand: sites unlike the original",
            differing,
            high=0,
            beside=f"of {len(first):,}",
        ),
        Check(
            "RandomStrand: A/T and C/G sites kept reversed",
            (reversed_ & kept).sum(),
            high=0,
            beside=f"by {len(ours)} people in both",
        ),
        Check(
            "RandomStrand: share of A/T and C/G sites kept",
            kept.sum() / total,
            0.5,
            beside=f"of {total}",
        ),
    ]


def _lct(data: Path) -> tuple[Panel, np.ndarray]:
    """The LCT panel, and each person's continental group."""
    whole = open_reference(data / "kg3_lct/all2504.vcf.gz", None, ScanOptions(cm_per_mb=1))
    listed = pl.read_csv(data / "kg3_lct/samples.tsv", separator="\t")
    groups = dict(listed.select("sample", "super_pop").rows())
    return whole.read(Region("2")), np.array([groups[name] for name in whole.samples.iid])


def other_ancestry(data: Path) -> list[Check]:
    """Real genotypes on random strands, against a panel from another continent."""
    everyone, groups = _lct(data)
    snps = np.isin(everyone.variants.ref, list("ACGT")) & np.isin(
        everyone.variants.alt, list("ACGT")
    )
    common = abs(everyone.haplotypes.mean(axis=1) - 0.5) < 0.49
    everyone, rng, checks = everyone.take(snps & common), np.random.default_rng(1), []
    panel = everyone.take_people(np.flatnonzero(groups == "EUR"))
    for group in ("AFR", "EAS", "SAS"):
        kept = wrong = total = discordant = 0
        for first in range(5):  # Five chips, each with a fifth of the SNPs.
            true = everyone.take(slice(first, None, 5)).take_people(np.flatnonzero(groups == group))
            sites, flip = true.variants, rng.random(len(true.variants)) < 0.5
            ref, alt = (np.where(flip, _COMPLEMENT(side), side) for side in (sites.ref, sites.alt))
            sites = replace(
                sites, id=np.arange(len(sites)).astype(str).astype(object), ref=ref, alt=alt
            )
            window = _window(Study(sites, true.samples, _genotypes(true)), panel)
            study = _shared(window)
            wrong += (
                (study.calls != _genotypes(true)[study.variants.id.astype(int)]).any(axis=1).sum()
            )
            kept, total = kept + _palindromic(study).sum(), total + _palindromic(true).sum()
            discordant += (window.sites["status"] == "discordant").sum()
        name = f"{group} study, EUR panel"
        checks += [
            Check(
                f"{name}: sites kept reversed",
                wrong,
                high=0,
                beside=f"{discordant} found discordant",
            ),
            Check(f"{name}: share of A/T and C/G sites kept", kept / total, beside=f"of {total}"),
        ]
    return checks


def after_beagle(data: Path, scratch: Path) -> list[Check]:
    """A simulated chip study with two untyped causal SNPs, before and after imputation."""
    folder = data / "kg3_eur_chr20"
    panel, genetic_map = folder / "reference300.vcf.gz", folder / "chr20.b37.gmap.gz"
    region = "20:2200000-3200000"
    reference = open_reference(panel, genetic_map, ScanOptions())
    known = reference.read(Region.parse(region))
    chip = pl.read_csv(
        folder / "chip_sites.tsv", separator="\t", has_header=False, infer_schema=False
    )
    untyped = ~np.isin(known.variants.pos.astype(str), chip[:, 1].to_numpy().astype(str))
    usable = untyped & (abs(known.haplotypes.mean(axis=1) - 0.25) < 0.1)
    causal = [  # The second is an A/T or C/G SNP, the kind most easily lost.
        int(known.variants.pos[kind & (known.variants.pos > start)][0])
        for kind, start in ((usable, 2_350_000), (usable & _palindromic(known), 3_000_000))
    ]
    cladescan.simulate(
        panel=panel,
        map=genetic_map,
        region=region,
        cases=500,
        controls=500,
        phased=True,
        causal=[f"20:{pos}:2" for pos in causal],
        typed=folder / "chip_sites.tsv",
        out=scratch / "chip",
    )
    given = scratch / "chip.vcf.gz", panel, reference.genetic_map("20"), region, scratch
    command = peers.beagle_command(*given, gp="true", ne=11418, nthreads=1)
    subprocess.run(command, check=True, capture_output=True)
    before, after = (
        cladescan.scan(
            scratch / f"{name}.vcf.gz",
            panel=panel,
            map=genetic_map,
            region=region,
            pheno=scratch / "chip.pheno",
            loci=False,
            threads=1,
        )
        for name in ("chip", "imputed")
    )
    a, b = (result.regions.select("start", "end").to_numpy() for result in (before, after))
    overlaps = (a[:, :1] <= b[:, 1]) & (a[:, 1:] >= b[:, 0])
    unmatched = (~overlaps.any(axis=0)).sum() + (~overlaps.any(axis=1)).sum()
    tested = after.snps.filter(pl.col("typed") & pl.col("pos").is_in(causal))["pos"].n_unique()
    agreement = np.corrcoef(before.scan["log10_bf1"], after.scan["log10_bf1"])[0, 1]
    return [
        Check("Beagle: regions found after imputation", len(b), 1, beside=f"{len(a)} before"),
        Check("Beagle: regions in only one of the two scans", unmatched, high=0),
        Check("Beagle: causal SNPs tested on their own dosages", tested, 2, beside="of 2"),
        Check("Beagle: correlation of log10 BFs with the chip scan", agreement),
    ]


def large_panel(data: Path, scratch: Path) -> list[Check]:
    """Mosaics of 200 Europeans whom the default may not choose, but whom the full panel holds."""
    everyone, groups = _lct(data)
    panel, genetic_map = data / "kg3_lct/all2504.vcf.gz", data / "kg3_lct/chr2.b37.gmap.gz"
    founders = np.random.default_rng(1).permutation(np.flatnonzero(groups == "EUR"))[:200]
    (scratch / "founders").write_text("\n".join(everyone.samples.iid[founders]))
    (scratch / "others").write_text("\n".join(np.delete(everyone.samples.iid, founders)))
    frequency = everyone.take_people(founders).haplotypes.mean(axis=1)
    pos = everyone.variants.pos
    single = np.bincount(pos - pos[0])[pos - pos[0]] == 1
    common = np.flatnonzero((abs(frequency - 0.5) < 0.45) & single)
    causal = pos[common[(frequency[common] < 0.2) & (pos[common] > np.median(pos))][0]]
    (scratch / "chip").write_text("\n".join(f"2:{p}" for p in pos[common[::4]] if p != causal))
    cladescan.simulate(
        panel=panel,
        map=genetic_map,
        panel_keep=scratch / "founders",
        cases=2000,
        controls=2000,
        causal=f"2:{causal}:1.8",
        typed=scratch / "chip",
        out=scratch / "lct",
    )
    command = (*CLADESCAN, "scan", scratch / "lct.bed", "--panel", panel, "--map", genetic_map)
    command += ("--no-loci", "--no-report", "--threads", "1", "--out", scratch / "scan")
    costs, peaks = [], []
    for choice in (("--panel-keep", scratch / "others"), ("--panel-size", "all")):
        costs.append(measure(*command, *choice))
        peaks.append(pl.read_csv(scratch / "scan/scan.tsv", separator="\t")["log10_bf1"].max())
    return [
        Check(
            "LCT: log10 BF from 1,500 haplotypes, over that from 5,008",
            peaks[0] / peaks[1],
            0.9,
            1.1,
            f"{peaks[0]:.1f} and {peaks[1]:.1f}",
        ),
        Check(
            "LCT: CPU time, likewise",
            costs[0].cpu / costs[1].cpu,
            high=0.25,
            beside=f"{costs[0].cpu:.1f} and {costs[1].cpu:.1f} s",
        ),
        Check("LCT: peak GB with 5,008 haplotypes", costs[1].peak_gb, high=8),
    ]


def run(data: Path, quick: bool) -> list[Check]:
    checks = random_strand(data) + other_ancestry(data)
    if not quick:
        with tempfile.TemporaryDirectory() as scratch:
            checks += after_beagle(data, Path(scratch)) + large_panel(data, Path(scratch))
    return checks


if __name__ == "__main__":
    main(run)
