import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cladescan
from cladescan import InputError, Trait
from tests.example_files import example, inputs, replanted


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def test_the_demo_finds_its_two_alleles_and_writes_every_file(tmp_path):
    result = cladescan.demo(out=tmp_path, threads=1)
    regions, sites = read(tmp_path / "regions.tsv"), read(tmp_path / "sites.tsv")
    [region] = regions.rows(named=True)
    for site in example().causal:
        assert region["start"] <= example().panel.variants.pos[site.row] <= region["end"]
    assert region["log10_bf2"] > region["log10_bf1"] > 4 and region["prob_two"] > 0.99
    assert region["p_heterogeneity"] <= 0.05 and region["verdict"] == "several"
    assert read(tmp_path / "scan.tsv").columns == [
        "trait",
        "chrom",
        "pos",
        "log10_bf1",
        "log10_bf2",
    ]
    wanted = "trait chrom pos id ref alt typed info beta se mlog10p log10_bf"
    assert set(wanted.split()) <= set(read(tmp_path / "snp_bfs.tsv").columns)
    record = json.loads((tmp_path / "run.json").read_text())
    assert len(sites) == record["sites"]["in_all"] == len(example().study.variants)
    assert record["samples"]["used"] == 4000 and record["format_version"] == 1
    page = (tmp_path / region["folder"] / "report.html").read_text()
    assert all(part in page for part in ("Genealogy", "Single SNPs", "Haplotype clusters"))
    assert "Several alleles" in result.summary()


def test_no_effect_gives_no_region(tmp_path):
    result = cladescan.scan(**inputs(*replanted()), out=tmp_path)
    assert result.regions.is_empty() and result.scan["log10_bf2"].max() < 3
    assert "p_heterogeneity" in read(tmp_path / "regions.tsv").columns
    assert "No Bayes factor passed" in (tmp_path / "report.html").read_text()


def test_effects_refer_to_alt():
    data, result = example(), cladescan.scan(**inputs(), loci=False)
    for site in data.causal:
        snp = result.snps.filter(id=data.panel.variants.id[site.row]).row(0, named=True)
        assert not snp["typed"] and abs(snp["beta"] - np.log(site.het_risk)) < 3 * snp["se"]


def test_named_regions_are_followed_up_for_each_trait_and_adjusted(tmp_path, caplog):
    data, region = example(), cladescan.Region.parse(example().locus)
    (tmp_path / "known.bed").write_text(
        f"chr1\t{region.start}\t{region.end}\tGENE1\n" * 2 + "2\t1\t900\tELSEWHERE\n"
    )
    caplog.set_level("INFO", "cladescan")
    noise = Trait("noise", np.random.default_rng(1).normal(size=4000), False)
    options = {"regions": tmp_path / "known.bed", "null_draws": 400}
    table = cladescan.scan(**inputs(None, data.trait, noise), **options).regions.sort("trait")
    assert table["trait", "name", "verdict"].rows() == [
        ("disease", "GENE1", "several"),
        ("noise", "GENE1", "none"),
    ]
    assert table["p_heterogeneity_adjusted"][0] == pytest.approx(2 * table["p_heterogeneity"][0])
    assert "outside what is scanned: ELSEWHERE." in caplog.text


def test_the_report_warns_when_the_panel_fits_cases_worse():
    study, trait = replanted()
    calls, rng = study.calls.copy(), np.random.default_rng(1)
    noisy = (rng.random(calls.shape) < 0.01) & (trait.values == 1)
    calls[noisy] = 1
    [warning] = cladescan.scan(**inputs(replace(study, calls=calls), trait), loci=False).warnings
    assert "how well the panel fits" in warning
    assert not cladescan.scan(**inputs(study, trait), loci=False).warnings


def test_the_counts_model_refuses_covariates():
    adjusted = replace(
        example().trait, covariates=np.arange(4000.0)[:, None] % 7, covariate_names=("x",)
    )
    with pytest.raises(InputError, match="--model counts cannot adjust"):
        cladescan.scan(**inputs(None, adjusted), model="counts")


def test_another_build_stops_the_run_and_leaves_its_sites(tmp_path):
    study = example().study
    moved = replace(study, variants=replace(study.variants, pos=study.variants.pos + 777))
    with pytest.raises(InputError, match="build"):
        cladescan.scan(**inputs(moved), out=tmp_path)
    assert len(read(tmp_path / "sites.tsv")) == len(study.variants)
    cladescan.scan(**inputs(), out=tmp_path, loci=False, report=False)  # They are not in its way.
    assert "sites.tsv" in json.loads((tmp_path / "run.json").read_text())["files"]
