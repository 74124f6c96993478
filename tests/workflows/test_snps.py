import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import cladescan
from cladescan import InputError, Trait
from cladescan.cli import main
from cladescan.workflows import snps_linkage, snps_reading, snps_table
from tests.snps_studies import (
    COHORT,
    PLANTED,
    SPACING,
    STATUS,
    TRAIT,
    as_study,
    planted_calls,
    save,
)

STUDY = as_study(planted_calls(), names=PLANTED)


def read(path):
    return pl.read_csv(path, separator="\t", null_values=["NA", "#NA"], infer_schema_length=None)


def flags(result):
    return {name: set(text.split(",")) for name, text in result.snps.select("id", "flags").rows()}


def assert_same(one, other, tables=("snps", "hits", "loci", "overlap", "quality")):
    for name in tables:
        assert_frame_equal(getattr(one, name), getattr(other, name), check_dtypes=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snps")
    save(folder, [STUDY])
    people = {"IID": STUDY.samples.iid.tolist(), "disease": STATUS + 1, "cohort": COHORT}
    pl.DataFrame(people).write_csv(folder / "traits.csv")
    (folder / "known.txt").write_text("chr7:450,000 NEAR\nchr7:900000 FAR\nchr8:210000 OTHER\n")
    (folder / "genes.bed").write_text("chr7\t150000\t260000\t<b>GENE</b>\n")
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return cladescan.snps(
        folder / "study.bed",
        pheno=folder / "traits.csv",
        control_groups="cohort",
        known=folder / "known.txt",
        track=folder / "genes.bed",
        out=folder / "out",
    )


def test_the_headline_holds_the_real_signals_and_no_artefact(result):
    assert set(result.headline()["id"]) == {"mixed", "additive", "dominant"}
    assert set(result.set_aside()["id"]) >= {"miscalled"}
    assert {"inbred", "overdominant"} <= set(result.hits["id"]) - set(result.loci["id"])
    mixed = result.headline().row(by_predicate=pl.col("id") == "mixed", named=True)
    assert (
        mixed["pi_low"] < 0.2 < mixed["pi_high"] and mixed["theta_low"] < 0.75 < mixed["theta_high"]
    )
    assert (mixed["start"], mixed["end"], mixed["known"]) == (210_000, 240_000, "NEAR")
    assert mixed["significant_snps"] == 2


def test_each_fault_gets_its_own_flag(result):
    found = flags(result)
    errors = {
        "miscalled": "no_ld_support",
        "lost_in_cases": "differential_missingness",
        "cohort": "control_groups",
        "bad_controls": "control_only_disequilibrium",
        "overdominant": "case_het_excess",
        "patchy": "call_rate",
    }
    assert {name for name in found if "suspect_genotyping" in found[name]} == set(errors)
    assert all(flag in found[name] for name, flag in errors.items())
    assert found["inbred"] == {"control_groups", "hwe_control", "unsupported"}
    assert (found["rare"], found["constant"]) == ({"rare"}, {"rare", "monomorphic"})
    for flag, count in result.quality.select("flag", "snps").rows():
        assert count == sum(flag in held for held in found.values())


def test_the_files_hold_the_result(folder, result):
    out = folder / "out"
    for name in ("snps", "hits", "loci", "overlap"):
        saved, held = read(out / f"{name}.tsv"), getattr(result, name)
        assert_frame_equal(saved.cast(held.schema), held)
    ssf = read(out / "gwas_ssf.tsv")
    sound = result.snps.filter(~pl.col("flags").str.contains("suspect|monomorphic"))
    assert ssf["base_pair_location"].to_list() == sound["pos"].to_list()
    assert_allclose(ssf["beta"], sound["beta"], rtol=1e-6)
    assert ssf.row(0)[:4] == (7, SPACING, "G", "A") and ssf["rsid"][20] is None
    run = json.loads((out / "run.json").read_text())
    assert run["sites"]["tested"] == 400 and run["traits"][0]["flags"]["no_ld_support"] == 1
    assert sorted(path.name for path in out.iterdir()) == sorted([*run["files"], "run.json"])
    page = (out / "report.html").read_text()
    assert "3 risk loci" in page and "NEAR" in page and page.count("<img") == 5
    assert "p1202" not in page + json.dumps(run)


def test_overlap_counts_each_snp_and_locus_once(result):
    assert result.overlap["loci"].sum() == result.loci["region"].n_unique() == 3
    robust = result.overlap.filter(pl.col("tests").str.contains("robust"))
    assert robust["snps"].sum() == len(result.hits.filter(pl.col("mlog10p_robust") > 7.3)) - len(
        result.set_aside()
    )


def test_chunks_tiles_threads_and_storage_change_nothing(folder, tmp_path, monkeypatch):
    options = {"traits": [replace(TRAIT, name="=1+1")], "report": False}
    whole = cladescan.snps(STUDY, threads=1, **options)
    monkeypatch.setattr(snps_reading, "_PACKED_ROWS", 22)
    monkeypatch.setattr(snps_linkage, "_BED_TILE", 220_000)
    monkeypatch.setattr(snps_table, "_BATCH_ROWS", 40)
    monkeypatch.setattr(snps_table, "MOST_ROWS_HELD", 50)
    pieces = cladescan.snps(folder / "study.bed", threads=2, out=tmp_path, **options)
    monkeypatch.setattr(snps_reading, "CHUNK_GENOTYPES", 20 * len(STATUS))
    monkeypatch.setattr(snps_linkage, "_TILE", 220_000)
    assert_same(whole, cladescan.snps(STUDY, threads=2, **options))
    assert "Csv SCAN" in pieces.table.explain()
    assert_same(whole, pieces)
    assert "\n'=1+1\t7\t" in (tmp_path / "snps.tsv").read_text()


def test_a_region_without_hits_still_has_a_lead_to_draw(tmp_path):
    result = cladescan.snps(STUDY, traits=[TRAIT], region="chr7:3,400,000-3,600,000", out=tmp_path)
    assert result.loci.is_empty() and result.snps["pos"].to_list() == [
        *range(3_400_000, 3_600_001, SPACING)
    ]
    strongest = result.snps.top_k(1, by="mlog10p_robust")["id"].to_list()
    assert result.ld.filter("lead")["id"].to_list() == strongest
    assert len(result.plot_region().axes) == 3
    assert "no risk loci" in (tmp_path / "report.html").read_text()


def test_traits_are_tested_on_their_own_people(folder, tmp_path):
    rng = np.random.default_rng(1)
    some = rng.random(len(STATUS)) < 0.7
    part = Trait("part", np.where(some, STATUS, np.nan), True)
    aged = replace(TRAIT, name="aged", covariates=rng.normal(size=(len(STATUS), 1)))
    height = Trait("height", rng.normal(size=len(STATUS)), False)
    both = cladescan.snps(
        folder / "study.bed", traits=[part, height, aged], out=tmp_path, report=False
    )
    assert both.snps["pos"].is_sorted() and both.traits["trait"].to_list() == ["part", "aged"]
    assert len(read(tmp_path / "gwas_ssf_2_aged.tsv")) > 390
    for study, trait in (
        (STUDY.take_people(np.flatnonzero(some)), Trait("part", STATUS[some], True)),
        (folder / "study.bed", part),
        (STUDY, aged),
    ):
        alone = cladescan.snps(study, traits=[trait])
        for name in ("snps", "loci"):
            expected = getattr(alone, name)
            assert_frame_equal(
                getattr(both, name).filter(trait=trait.name)[expected.columns], expected
            )


def test_covariates_remove_a_confounded_hit_from_the_adjusted_tests_only():
    rng = np.random.default_rng(2)
    north = rng.random(len(STATUS)) < np.where(STATUS, 0.7, 0.3)
    study = as_study(rng.binomial(2, np.where(north, 0.6, 0.2))[None])
    plain = cladescan.snps(study, traits=[TRAIT])
    adjusted = cladescan.snps(study, traits=[replace(TRAIT, covariates=1.0 * north[:, None])])
    assert len(plain.headline()) == 1 and adjusted.headline().is_empty()
    row = adjusted.snps.row(0, named=True)
    assert row["mlog10p_lrth"] == plain.snps["mlog10p_lrth"][0] and row["mlog10p_robust"] < 2
    assert "lrth" in row["unadjusted"] and "LRT-H (unadjusted)" in adjusted.summary()


def test_a_typed_snp_gives_the_same_answer_beside_imputed_ones():
    typed = STUDY.take(np.array([PLANTED["mixed"], PLANTED["additive"]]))
    chances = np.eye(3, dtype=np.float32)[typed.calls]
    chances[1] = 0.7 * chances[1] + 0.3 * chances[1].mean(axis=0)
    calls = np.where([[True], [False]], typed.calls, -1).astype(np.int8)
    imputed = replace(
        typed, calls=calls, dosages=chances @ np.float32([0, 1, 2]), prob_hom=chances[..., 2]
    )
    hard, soft = (cladescan.snps(study, traits=[TRAIT]).snps for study in (typed, imputed))
    assert_frame_equal(hard[:1], soft[:1], check_dtypes=False)
    assert soft["beta"][1] == pytest.approx(hard["beta"][1] / 0.7, rel=1e-3)
    assert soft["mlog10p_trend"][1] == pytest.approx(hard["mlog10p_trend"][1], abs=0.3)
    bare = cladescan.snps(replace(imputed, prob_hom=None), traits=[TRAIT]).snps
    assert bare["mlog10p_hwe_case"].is_null().to_list() == [False, True]
    assert bare["beta"][1] == pytest.approx(soft["beta"][1])


def test_batches_are_flagged_and_excluded_sites_are_absent(folder, tmp_path):
    (tmp_path / "out.txt").write_text("mixed\n7:10000\n")
    options = {"pheno": folder / "traits.csv", "exclude": tmp_path / "out.txt"}
    for batch in (None, "cohort"):
        result = cladescan.snps(folder / "study.bed", batch=batch, **options)
        assert len(result.snps) == 398 and "mixed_proxy" in result.headline()["id"]
        assert "mixed" not in result.ld["id"]
    assert [name for name, held in flags(result).items() if "batch" in held] == ["cohort"]


def test_chromosomes_keep_their_order_and_x_is_skipped(tmp_path, capsys):
    some = STUDY.take(slice(100, 130))
    parts = [
        replace(some, variants=replace(some.variants, chrom=name)) for name in ("2", "10", "X")
    ]
    bed = save(tmp_path, parts)
    main(["snps", str(bed), "--out", str(tmp_path / "out"), "--threads", "1"])
    printed = capsys.readouterr()
    assert "2 by robust LRT-H" in printed.out and "Skipped 30 sites" in printed.err
    loci = read(tmp_path / "out" / "loci.tsv").filter(test="robust")
    assert loci.select("chrom", "locus").rows() == [(2, 1), (10, 2)]
    with pytest.raises(InputError, match="Only autosomes"):
        cladescan.snps(bed, region="23")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "7:1-5"}, "no variants to test in 7:1-5"),
        ({"region": "8"}, "no chromosome 8"),
        ({"control_groups": "IID2"}, "IID2"),
        ({"control_groups": "disease", "pheno_name": "disease"}, "splits them into 1"),
        ({"traits": [Trait("height", np.arange(len(STATUS)), False)]}, "quantitative: height"),
        ({"p_values": "exact"}, "calibrated, asymptotic"),
        ({"known": "absent.bed"}, "absent.bed"),
    ],
)
def test_bad_input_leaves_the_earlier_result_whole(folder, result, options, message):
    out = folder / "out"
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(InputError, match=message):
        cladescan.snps(folder / "study.bed", pheno=folder / "traits.csv", out=out, **options)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_repeated_and_unknown_positions_keep_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr(snps_reading, "CHUNK_GENOTYPES", len(STATUS))
    some = STUDY.take(slice(18, 26))
    some = replace(some, variants=replace(some.variants, pos=np.array([0, 0, 5, 5, 5, 5, 5, 9])))
    for study in (some, save(tmp_path, [some])):
        result = cladescan.snps(study, traits=[TRAIT])
        assert result.snps["id"].to_list() == some.variants.id.tolist()
        assert result.headline()["id"].to_list() == ["mixed"]


def test_an_input_is_never_overwritten(folder, tmp_path):
    (tmp_path / "snps.tsv").write_text("mixed\n")
    with pytest.raises(InputError, match="is an input"):
        cladescan.snps(folder / "study.bed", extract=tmp_path / "snps.tsv", out=tmp_path)
    assert (tmp_path / "snps.tsv").read_text() == "mixed\n"


def test_a_file_for_each_chromosome_gives_the_same_result(tmp_path):
    some = STUDY.take(slice(0, 40))
    parts = [replace(some, variants=replace(some.variants, chrom=name)) for name in "12"]
    whole = cladescan.snps(save(tmp_path, parts), traits=[TRAIT])
    backwards = np.arange(len(STATUS))[::-1]
    save(tmp_path, parts[:1], name="chr1")
    save(tmp_path, [parts[1].take_people(backwards)], name="chr2")
    assert_same(whole, cladescan.snps(tmp_path / "chr{chrom}.bed", traits=[TRAIT]))


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(6, 40))
@settings(max_examples=12)
def test_tiny_and_patchy_studies_run(seed, variants, people):
    rng = np.random.default_rng(seed)
    calls = np.array(
        [rng.choice([-1, 0, 1, 2], people, p=rng.dirichlet([0.3] * 4)) for _ in range(variants)]
    )
    trait = Trait("t", np.arange(people) % 2.0, True)
    result = cladescan.snps(as_study(calls), traits=[trait], mind=1, geno=1, significance=0.1)
    counts = result.snps.select(pl.col("^(case|control)_.$")).sum_horizontal()
    assert counts.to_list() == (calls >= 0).sum(axis=1).tolist()
    assert set(result.loci["id"]) <= set(result.hits["id"]) and "t: " in result.summary()
