"""A simulated genome in files: eight short chromosomes, so eight quick windows."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import cladescan
from cladescan.core.genotypes import Study
from cladescan.io.write_study import write_plink, write_vcf
from cladescan.simulation.designs import case_control_study, choose_causal, thinned_rows
from cladescan.simulation.founders import coalescent_panel

WINDOWS = 8
TABLES = ("scan.tsv", "snp_bfs.tsv", "regions.tsv", "sites.tsv", "checks.tsv")
RESULT = sorted([*TABLES, "run.json"])
QUICK = {"cm_per_mb": 1.0, "loci": False, "report": False, "threads": 1}


@dataclass(frozen=True)
class Genome:
    folder: Path

    def scan(self, study="study.bed", **options):
        panel = self.folder / "panel.vcf.gz"
        return cladescan.scan(self.folder / study, panel=panel, **QUICK | options)

    def command(self, out, *more):
        inputs = self.folder / "study.bed", "--panel", self.folder / "panel.vcf.gz"
        quick = "--cm-per-mb", 1, "--no-loci", "--no-report", "--threads", 1
        return [str(word) for word in ("scan", *inputs, *quick, "--out", out, *more)]

    def copy(self, folder):
        return Genome(shutil.copytree(self.folder, folder))

    def assert_same(self, out):
        """`out` holds the result of one uninterrupted run on one thread, and nothing else."""
        assert sorted(path.name for path in out.iterdir()) == RESULT
        for name in TABLES:
            assert_close(read(out / name), read(self.folder / "expected" / name))


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


def assert_close(found, expected):
    assert_frame_equal(found, expected, abs_tol=1e-3, rel_tol=0)


def write_genome(folder):
    """Chromosomes 2 and 5 hold a causal allele. Each chromosome also has its own .bed."""
    rng, studies, panels = np.random.default_rng(8), [], []
    for chrom in range(1, WINDOWS + 1):
        panel, genetic_map = coalescent_panel(40, 150_000, rng, chrom=str(chrom))
        chip = thinned_rows(panel, 3000, rng, least_maf=0.05)
        alleles = [((0.2, 0.5), 2.5)] * (chrom in (2, 5))
        causal = choose_causal(panel, np.ones(len(panel.variants), bool), alleles, rng)
        study, trait = case_control_study(panel, genetic_map, chip, causal, 300, 300, 1e4, rng)
        pairs = panel.haplotypes.astype(np.int8).reshape(len(panel.variants), -1, 2)
        panels.append(Study(panel.variants, panel.samples, pairs.sum(axis=2), pairs))
        studies.append(study)
    write_vcf(panels, [p.variants.chrom for p in panels], panel.samples, folder / "panel.vcf.gz")
    unscanned = replace(study, variants=replace(study.variants, chrom="X"))
    files = {"study": [*studies, unscanned]} | {f"chr{s.variants.chrom}": [s] for s in studies}
    for name, chunks in files.items():
        paths = (folder / f"{name}.{ending}" for ending in ("bed", "bim", "fam"))
        write_plink(chunks, study.samples, trait, *paths)
    Genome(folder).scan(out=folder / "expected")
    return Genome(folder)
