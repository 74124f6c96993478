"""`snps` beside reference tables, PLINK and statsmodels."""

import subprocess

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import cladescan
from cladescan import Trait
from tests.mixture.test_regression_tests import by_statsmodels
from tests.snps_studies import PLANTED, STATUS, as_study, planted_calls, save

OPEN = {"geno": 1, "mind": 1, "missing_p": 0, "maf": 0}


@pytest.fixture(scope="module")
def crohn(shared, program, tmp_path_factory):
    """Our result, and a reader of PLINK's files."""
    prefix, out = shared / "data/crohn_5q31/case_pseudocontrol", tmp_path_factory.mktemp("plink")
    command = [program("plink1.9"), "--bfile", prefix, "--allow-no-sex", "--keep-allele-order"]
    command += ["--nonfounders", "--threads", "1", "--memory", "200", "--out", out / "p"]

    def plink(ending, options):
        subprocess.run([*command, *options.split()], check=True, capture_output=True, cwd=out)
        header, *rows = filter(None, map(str.split, (out / f"p.{ending}").read_text().splitlines()))
        return pl.DataFrame(rows, header, orient="row")

    options = {"p_values": "asymptotic", "significance": 0.01, **OPEN}
    return cladescan.snps(f"{prefix}.bed", **options), plink, out


def test_trend_and_hardy_weinberg_agree_with_plink(crohn):
    result, plink, _ = crohn
    model, hardy = plink("model", "--model"), plink("hwe", "--hardy")
    for test, rows in (
        ("trend", model.filter(TEST="TREND")),
        ("hwe_case", hardy.filter(TEST="AFF")),
        ("hwe_control", hardy.filter(TEST="UNAFF")),
    ):
        assert rows["SNP"].to_list() == result.snps["id"].to_list()
        assert_allclose(10 ** -result.snps[f"mlog10p_{test}"], rows["P"].cast(float), rtol=6e-4)
    counts = result.snps.select(pl.format("{}/{}/{}", "case_2", "case_1", "case_0")).to_series()
    assert counts.to_list() == model.filter(TEST="GENO")["AFF"].to_list()


def test_loci_follow_the_papers_rule_on_plinks_r2(crohn):
    result, plink, _ = crohn
    pairs = plink("ld", "--r2 --ld-window 999 --ld-window-kb 500 --ld-window-r2 0")
    r2 = {frozenset(pair): float(value) for *pair, value in pairs["SNP_A", "SNP_B", "R2"].rows()}
    pos = dict(result.snps.select("id", "pos").rows())
    for (_,), group in result.ld.group_by("number"):
        lead, *others = group["id"]
        theirs = {name: r2.get(frozenset((lead, name)), 0) for name in pos}
        assert set(others) == {name for name, value in theirs.items() if value >= 0.2}
        assert_allclose(group["r2"][1:], [theirs[name] for name in others], atol=1e-5)
    for test in ("trend", "robust", "lrth"):
        ranked = result.snps.sort(f"mlog10p_{test}", descending=True, maintain_order=True)
        hits = ranked.filter(pl.col(f"mlog10p_{test}") > 2)["id"].to_list()
        indexes = [
            name
            for rank, name in enumerate(hits)
            if all(r2.get(frozenset((name, other)), 0) < 0.1 for other in hits[:rank])
        ]
        close = [
            pos[b] for a in indexes for b in pos if a == b or r2.get(frozenset((a, b)), 0) > 0.6
        ]
        loci = result.loci.filter(test=test)
        assert set(loci["id"]) == set(indexes) and len(hits) > 15
        assert loci.select("start", "end").unique().rows() == [(min(close), max(close))]


def test_index_snps_lead_plinks_clumps(crohn):
    result, plink, out = crohn
    plink("model", "--model trend-only")
    options = "--clump p.model --clump-p1 0.01 --clump-r2 0.1 --clump-kb 500"
    clumps, ours = plink("clumped", options)["SNP"], result.loci.filter(test="trend")
    assert set(ours["id"]) <= set(clumps) and ours.filter("lead")["id"].to_list() == [clumps[0]]


def test_reference_tables_match_from_genotypes(shared):
    path = shared / "expected" / "single_snp_expected.tsv"
    table = pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)
    counts = table.select("n0", "n1", "n2", "m0", "m1", "m2").to_numpy().reshape(-1, 2, 3)
    sizes = counts.sum(axis=2)
    padded = np.dstack([counts, sizes.max(axis=0) - sizes]).reshape(44, 8)
    calls = np.array([np.repeat(np.int8([0, 1, 2, -1] * 2), row) for row in padded])
    trait = Trait("status", np.repeat([1.0, 0.0], sizes.max(axis=0)), True)
    ours = cladescan.snps(
        as_study(calls, spacing=10**6), traits=[trait], p_values="asymptotic", mind=1
    ).snps
    for column in table.select(pl.col("^.*_mlog10p$").exclude("^.*exact.*$")):
        test = column.name.removesuffix("_mlog10p").replace("wald2", "genotypic")
        assert_allclose(ours[f"mlog10p_{test}"], column, rtol=2e-7, atol=2e-6, err_msg=test)


def test_covariate_files_give_statsmodels_fits(tmp_path):
    rng = np.random.default_rng(4)
    study = as_study(planted_calls()[[PLANTED[name] for name in ("mixed", "additive", "patchy")]])
    covariates = rng.normal(size=(len(STATUS), 2)) + 0.3 * np.column_stack([STATUS, study.calls[0]])
    table = pl.DataFrame(
        {"IID": study.samples.iid.tolist(), "a": covariates[:, 0], "b": covariates[:, 1]}
    )
    table.reverse().write_csv(tmp_path / "covariates.csv")
    ours = cladescan.snps(
        save(tmp_path, [study]), covar=tmp_path / "covariates.csv", refit_p=1, mind=1
    )
    trait = Trait("t", STATUS, True, covariates, offset=0 * STATUS)
    expected = [by_statsmodels(trait, g, g == 2)[:5] for g in study.expected_counts()]
    columns = "mlog10p_trend", "mlog10p_genotypic", "mlog10p_robust", "beta", "se"
    assert_allclose(ours.snps.select(columns), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("ending", "export"),
    [
        ("pgen", "--make-pgen"),
        ("vcf.gz", "--export vcf bgz id-paste=iid"),
        ("bcf", "--export bcf id-paste=iid"),
        ("bgen", "--export bgen-1.2 ref-first id-paste=iid"),
        ("gen", "--export oxford ref-first"),
    ],
)
def test_every_format_gives_the_same_tables(program, tmp_path, ending, export):
    study = as_study(planted_calls(), names=PLANTED).take(np.array([*PLANTED.values()]))
    bed = save(tmp_path, [study])
    command = [program("plink2"), "--bfile", "study", *export.split(), "--memory", "700"]
    subprocess.run([*command, "--out", "other"], check=True, capture_output=True, cwd=tmp_path)
    options = {"traits": [Trait("t", STATUS, True)], "mind": 1}
    ours, other = (cladescan.snps(path, **options) for path in (bed, tmp_path / f"other.{ending}"))
    assert_frame_equal(ours.snps, other.snps)
    assert_frame_equal(ours.loci, other.loci)
