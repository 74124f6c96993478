"""One simulated study, converted by PLINK 2 and bcftools, gives one result in every format."""

import subprocess

import numpy as np
import polars as pl
import pytest

import cladescan

PLINK = "plink2 --threads 1 --memory 700 --vcf s.vcf.gz --out o"
UNPHASE = "bcftools view s.vcf.gz | tr '|' / | bcftools view"
# Each file, with the command that makes it from the phased VCF.
PHASED = {
    "o.bcf": "bcftools view -Ob -o o.bcf s.vcf.gz && bcftools index o.bcf",
    "o.pgen": f"{PLINK} --make-pgen vzs",
    "o.bgen": f"{PLINK} --export bgen-1.3",
    "o.haps": f"{PLINK} --export haps",
    "o.hap.gz": "bcftools convert --haplegendsample o --vcf-ids s.vcf.gz",
    "bs.hap.gz": "bcftools convert --hapsample bs --vcf-ids s.vcf.gz",
}
UNPHASED = {
    "u.vcf": f"{UNPHASE} -o u.vcf",
    "u.bcf": f"{UNPHASE} -Ob -o u.bcf",
    "o.pgen": f"{PLINK} --make-pgen erase-phase",
    "o.ped": f"{PLINK} --export ped",
    "o.gen": f"{PLINK} --export oxford",
    "o.gen.gz": "bcftools convert --gensample o --3N6 --vcf-ids s.vcf.gz",
    "v11.bgen": f"{PLINK} --export bgen-1.1 && mv o.bgen v11.bgen && mv o.sample v11.sample",
    "o.bgen": f"{UNPHASE} -o u.vcf && mv u.vcf s.vcf.gz && {PLINK} --export bgen-1.2 bits=8",
    "chr{chrom}.bed": f"{PLINK} --make-bed && for e in bed bim fam; do mv o.$e chr20.$e; done",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def scan(shared, program, home, tmp_path_factory):
    """`scan(name, command)` makes a file from the study, and scans it."""
    program("plink2"), program("bcftools")
    data = shared / "data" / "kg3_eur_chr20"
    genetic_map, panel = data / "chr20.b37.gmap.gz", home / "panel.vcf.gz"
    cut = ["bcftools", "view", "-r", "20:1900000-2100000", "-Oz", "-o", panel]
    subprocess.run([*cut, data / "reference300.vcf.gz"], check=True)
    cladescan.simulate(
        panel=panel,
        map=genetic_map,
        typed=data / "chip_sites.tsv",
        causal="1999539:3",
        cases=150,
        controls=150,
        phased=True,
        out=home / "s",
    )

    def scan(name, command, as_panel=False, **options):
        folder = tmp_path_factory.mktemp("format")
        (folder / "s.vcf.gz").symlink_to(panel if as_panel else home / "s.vcf.gz")
        subprocess.run(command, shell=True, check=True, cwd=folder, capture_output=True)
        options = {"pheno": home / "s.pheno", **options}
        return cladescan.scan(
            home / "s.vcf.gz" if as_panel else folder / name,
            panel=folder / name if as_panel else panel,
            map=genetic_map,
            region="20:1980000-2020000",
            loci=False,
            threads=1,
            **{key: value and folder / value for key, value in options.items()},
        )

    return scan


@pytest.fixture(scope="module")
def phased(scan):
    return scan("s.vcf.gz", "true")


@pytest.fixture(scope="module")
def unphased(scan):
    return scan("o.bed", f"{PLINK} --make-bed")


def assert_same(found, expected):
    assert expected.scan["log10_bf1"].max() > 3
    assert found.scan["chrom", "pos"].equals(expected.scan["chrom", "pos"])
    factors = pl.col("log10_bf1", "log10_bf2")
    np.testing.assert_allclose(found.scan.select(factors), expected.scan.select(factors), atol=1e-3)
    names, numbers = pl.col("pos", "ref", "alt", "typed"), pl.col("beta", "se", "log10_bf")
    assert found.snps.select(names).equals(expected.snps.select(names))
    np.testing.assert_allclose(found.snps.select(numbers), expected.snps.select(numbers), atol=1e-3)


@pytest.mark.parametrize("name", PHASED)
def test_phased_formats(scan, phased, name):
    assert_same(scan(name, PHASED[name]), phased)


@pytest.mark.parametrize("name", UNPHASED)
def test_unphased_formats(scan, unphased, name):
    assert_same(scan(name, UNPHASED[name]), unphased)


@pytest.mark.parametrize("name", ["o.pgen", "o.hap.gz"])
def test_panel_formats(scan, phased, name):
    assert_same(scan(name, PHASED[name], True), phased)


def test_cases_and_controls_in_separate_files(scan, unphased, home):
    command = " && ".join(
        f"awk '$NF == {code} {{print $(NF - 1)}}' {home}/s.pheno > {name}.ids && "
        f"bcftools convert -S {name}.ids --gensample {name} --vcf-ids s.vcf.gz"
        for name, code in (("cases", 2), ("controls", 1))
    )
    assert_same(scan("cases.gen.gz", command, pheno=None, controls="controls.gen.gz"), unphased)


def test_a_truncated_study_leaves_earlier_results_whole(scan, tmp_path):
    out = tmp_path / "results"
    scan("s.vcf.gz", "true", out=out, report=False)
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(cladescan.InputError, match="cut.vcf.gz is truncated"):
        scan("cut.vcf.gz", "head -c -28 s.vcf.gz > cut.vcf.gz", out=out, report=False)
    assert out / "scan.tsv" in before
    assert {path: path.read_bytes() for path in out.iterdir()} == before
