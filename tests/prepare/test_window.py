"""Harmonisation and quality control of sites."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cladescan.core.errors import InputError
from cladescan.core.fisher import fisher_mlog10p
from cladescan.core.region import Region
from cladescan.io import genotypes
from cladescan.prepare import harmonise, orientation
from cladescan.prepare.alleles import STATUS_NAMES, relation
from cladescan.prepare.overlap import BuildMismatch
from cladescan.prepare.quality import Batches
from cladescan.prepare.sites import unscanned_sites
from cladescan.prepare.window import prepare_window, shared_regions
from tests.prepare.studies import (
    PEOPLE,
    STATUS,
    all_tested,
    on_chromosome,
    opened,
    respelled,
    simulated,
    statuses,
    unphased,
    window_of,
    with_alleles,
    write_vcf,
)

PANEL, STUDY = simulated()
SITES = len(STUDY.variants)
KEPT = ("match", "swapped", "flipped", "both")


@pytest.mark.parametrize(
    ("ours", "theirs", "status"),
    [
        ("A G", "A G", "match"),
        ("g a", "A G", "swapped"),
        ("T C", "A G", "flipped"),
        ("C T", "A G", "both"),
        ("A C", "A G", "mismatch"),
        ("G 0", "A G", "swapped"),
        ("0 0", "A G", "mismatch"),
        ("A AT", "A AT", "match"),
        ("AT A", "A AT", "mismatch"),
        ("T TA", "A AT", "mismatch"),
        ("A AT", "A G", "absent"),
    ],
)
def test_alleles(ours, theirs, status):
    assert STATUS_NAMES[relation(*ours.split(), *theirs.split(), True)[0]] == status


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_any_strands_and_orders_are_mended(seed):
    flip, swap = np.random.default_rng(seed).random((2, SITES)) < 0.5
    window = window_of(respelled(STUDY, np.flatnonzero(flip), np.flatnonzero(swap)), PANEL)
    rows = window.tested_rows
    assert len(rows) >= 0.99 * SITES
    assert np.array(statuses(window))[rows].tolist() == [KEPT[k] for k in (swap + 2 * flip)[rows]]
    for study in (all_tested(window), window.typed):
        assert (study.calls == STUDY.calls[rows]).all()
        assert (study.variants.alt == PANEL.variants.alt[rows]).all()


def test_each_class_of_site():
    study = with_alleles(unphased(STUDY), 0, "A", "C")
    panel = with_alleles(PANEL, 2, "G", "GT")
    study = with_alleles(study, 2, "GT", "G")
    coin = np.random.default_rng(1).integers(2, size=2 * PEOPLE + 200, dtype=np.uint8)
    panel = replace(panel, haplotypes=panel.haplotypes.copy())
    panel.haplotypes[5], study.calls[5] = coin[:200], coin[200::2] + coin[201::2]  # A/T, no LD.
    study = respelled(study, flip=range(7, SITES, 2))
    study.calls[14] = 2 - study.calls[14]  # Its labels lie.
    window = window_of(study.take(np.r_[0:4, 3:SITES]), panel.take(np.r_[0, 2:SITES]))
    found = statuses(window)
    assert found[:7] == [
        "mismatch",
        "absent",
        "mismatch",
        "match",
        "duplicate",
        "match",
        "ambiguous",
    ]
    assert found[15] == "discordant"
    tested, typed = all_tested(window).variants.id, window.typed.variants.id
    assert tested[:6].tolist() == ["rs0", "rs1", "rs2", "rs3", "rs4", "rs6"]
    assert typed[:3].tolist() == ["rs3", "rs4", "rs6"] and "rs14" not in {*tested, *typed}
    assert (window.panel.variants.id[window.typed_rows] == typed).all()


def test_a_palindrome_follows_its_neighbours_unless_the_data_object():
    flipped = statuses(window_of(respelled(STUDY, flip=range(SITES)), PANEL))
    assert flipped == ["flipped"] * SITES
    window = window_of(respelled(STUDY, flip=[145]), PANEL)
    assert statuses(window) == ["match"] * 145 + ["flipped"] + ["match"] * (SITES - 146)


def test_cases_and_controls_on_opposite_strands():
    study, cases = unphased(STUDY), STATUS.values == 1
    spoiled = np.arange(5, SITES, 7)  # Every A/T site.
    study.calls[np.ix_(spoiled, cases)] = 2 - study.calls[np.ix_(spoiled, cases)]
    dropped = np.flatnonzero(np.array(statuses(window_of(study, PANEL))) != "match")
    assert dropped.tolist() == spoiled.tolist()


def test_each_allele_of_a_site_finds_its_own_row():
    rows = np.r_[0, 0:SITES]
    panel = with_alleles(PANEL.take(rows), 0, "A", "C")
    window = window_of(with_alleles(STUDY.take(rows), 1, "A", "C"), panel)
    assert window.tested_rows[:3].tolist() == [1, 0, 2]


def test_evidence_against_a_textbook_version():
    pos, anchors = STUDY.variants.pos[:14], np.arange(14) % 3 > 0
    calls, haplotypes = STUDY.calls[:14], PANEL.haplotypes[:14]
    w = np.corrcoef(calls) * np.corrcoef(haplotypes) * anchors * (1 - np.eye(14))
    expected = 2 * (w * abs(w)).sum(axis=1) / abs(w).sum(axis=1) / (0.02 + 1 / 400 + 1 / 200)
    found = orientation.evidence(pos, calls, haplotypes, anchors)[1]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def imputed(study, seed=1):
    """Every third site is typed; at the rest, a fifth of the calls are uncertain."""
    unsure = np.random.default_rng(seed).random(study.calls.shape) < 0.2
    unsure[::3] = False
    dosages = np.where(unsure, 0.4 + 0.6 * study.calls, study.calls).astype(np.float32)
    unsure &= study.calls != 1
    return replace(
        unphased(study), calls=np.where(unsure, np.int8(-1), study.calls), dosages=dosages
    )


def test_imputed_studies_are_placed_on_certain_sites_and_tested_at_all(tmp_path):
    panel, study = simulated(600, 200)
    study = imputed(study)
    window = window_of(study, panel.take(np.arange(600) != 1))
    assert (all_tested(window).dosages == study.dosages).all()
    assert np.bincount(window.typed.variants.pos // 5000)[2:].tolist() == [5] * 24
    assert (window.typed.calls >= 0).all()
    (tmp_path / "typed").write_text("rs3\nrs4\nrs9")
    window = window_of(study, panel, typed=tmp_path / "typed")
    assert window.typed_rows.tolist() == [3, 4, 9] and len(window.tested_rows) == 600
    (tmp_path / "typed").write_text("AX-1\nAX-2")
    with pytest.raises(InputError, match="names none of the study's sites"):
        shared_regions(*opened(study, panel, typed=tmp_path / "typed")[:2], None)


def test_windows_chunks_and_rereading_change_nothing(monkeypatch):
    panel, study = simulated(5000, 700)
    rng = np.random.default_rng(2)
    study = imputed(respelled(study, *(np.flatnonzero(rng.random(5000) < 0.5) for _ in "fs")))
    whole, core = window_of(study, panel), Region("1", 1_601_234, 1_900_000)
    monkeypatch.setattr(genotypes, "CHUNK_GENOTYPES", 113 * PEOPLE)
    monkeypatch.setattr(harmonise, "_HELD_BYTES", 1e6)
    part = window_of(study, panel, core)
    assert part.sites.equals(whole.sites.filter(core.holds(whole.sites["pos"].to_numpy())))
    flanked = part.map.flanked(core).holds(whole.typed.variants.pos)
    assert not flanked.all() and (part.typed.calls == whole.typed.calls[flanked]).all()
    tested = all_tested(whole)
    assert (all_tested(part).dosages == tested.dosages[core.holds(tested.variants.pos)]).all()
    assert (part.panel.variants.pos[part.tested_rows] == all_tested(part).variants.pos).all()


def test_a_window_without_sites():
    window = window_of(STUDY, PANEL, Region("chr1", 5_000_000, 6_000_000))
    assert not len(window.sites) and not len(window.typed_rows) and not list(window.tested())


def test_quality_control(tmp_path):
    study = unphased(STUDY)
    study.calls[0, :21] = study.calls[1, :20] = -1
    study.calls[2, 1:40:2] = -1  # 20 cases and no control.
    (tmp_path / "in").write_text("\n".join(study.variants.id[:-1]))
    (tmp_path / "out").write_text("rs3")
    window = window_of(study, PANEL, extract=tmp_path / "in", exclude=tmp_path / "out")
    found = statuses(window)
    assert (
        found[:4] + found[-1:] == ["failed_geno", "match", "failed_missingness"] + ["excluded"] * 2
    )
    assert window.typed_rows[:2].tolist() == window.tested_rows[:2].tolist() == [1, 4]
    assert statuses(window_of(study, PANEL, geno=0.1, missing_p=0))[:3] == ["match"] * 3


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_fisher_against_scipy(size, other, share, other_share):
    hits, other_hits = int(size * share**3), int(other * other_share**3)
    p = stats.fisher_exact([[hits, size - hits], [other_hits, other - other_hits]]).pvalue
    found = fisher_mlog10p(np.array([hits]), np.array([other_hits]), size, other)[0]
    assert found > 240 if p < 1e-250 else found == pytest.approx(-np.log10(p), abs=1e-6)


def test_batches_are_compared_given_status(tmp_path):
    rng = np.random.default_rng(1)
    plate = rng.random(PEOPLE) < 0.2 + 0.6 * STATUS.values
    study = unphased(STUDY)
    study.calls[0] = rng.binomial(2, np.where(plate, 0.7, 0.3))
    study.calls[1] = rng.binomial(2, np.where(STATUS.values, 0.8, 0.2))
    study.calls[2, np.flatnonzero(plate & (STATUS.values == 0))[:14]] = -1
    rows = (f"p{i} {STATUS.values[i] + 1} {int(plate[i])} {i % 2}" for i in range(PEOPLE))
    (tmp_path / "pheno").write_text("IID y plate arm\n" + "\n".join(rows))
    options = {"traits": None, "pheno": tmp_path / "pheno", "pheno_name": "y"}
    window = window_of(study, PANEL.take(slice(3, None)), batch="plate", **options)
    assert statuses(window) == ["failed_batch", "absent", "failed_batch"] + ["match"] * (SITES - 3)
    with pytest.raises(InputError, match="confounded with status"):
        window_of(study, PANEL, batch="arm", **options)

    batches = Batches.of(window.cohort, "plate")
    hits, trials = batches.sums(study.calls[9:10]), batches.sums(np.full((1, PEOPLE), 2))
    tables = np.stack((hits, trials - hits)).reshape(2, 2, 2).swapaxes(0, 1)
    g = sum(stats.chi2_contingency(t, False, "log-likelihood").statistic for t in tables)
    assert batches.p_values(hits, trials)[0] == pytest.approx(stats.chi2.sf(g, 2))


def test_regions_and_every_site_is_accounted_for(tmp_path):
    others = [on_chromosome(STUDY.take(slice(n)), chrom) for n, chrom in ((7, "chr2"), (5, "chrX"))]
    path = write_vcf(tmp_path / "s.vcf", on_chromosome(STUDY, "chr01"), *others)
    cohort, reference, options = opened(path, PANEL.take(slice(10, 280)))
    regions = shared_regions(cohort, reference, None)
    assert regions == shared_regions(cohort, reference, "1") == [Region("chr01", 30_000, 568_000)]
    assert shared_regions(cohort, reference, "1:1-99999") == [Region("chr01", 1, 99_999)]
    outside = unscanned_sites(cohort, regions)["status"].value_counts()
    assert dict(outside.rows()) == {"outside": 37, "not_autosomal": 5}
    assert len(prepare_window(cohort, reference, regions[0], options).sites) == 270
    for region, message in (
        ("7", "no chromosome 7; it has chr01, chr2, chrX"),
        ("2", "panel has no chromosome chr2"),
        ("23", "not an autosome"),
        ("1:700000-800000", "share no site"),
    ):
        with pytest.raises(InputError, match=message):
            shared_regions(cohort, reference, region)


@pytest.mark.parametrize("shift", [137, 2000])
def test_another_build_stops_the_run(shift):
    moved = replace(STUDY, variants=replace(STUDY.variants, pos=STUDY.variants.pos + shift))
    with pytest.raises(BuildMismatch, match="likely cause is a different genome build") as caught:
        shared_regions(*opened(moved, PANEL)[:2], None)
    assert {"absent", "mismatch"} & set(caught.value.sites["status"])
    assert caught.value.sites["pos"].to_list() == moved.variants.pos.tolist()


def test_builds_that_agree_only_at_the_start():
    panel, study = simulated(5000, 700)
    pos = study.variants.pos + 137 * (np.arange(5000) > 1000)
    moved = replace(study, variants=replace(study.variants, pos=pos))
    with pytest.raises(BuildMismatch, match="genome build"):
        shared_regions(*opened(moved, panel)[:2], None)


def test_alleles_that_are_not_bases():
    with pytest.raises(BuildMismatch, match="alleles are 1, 2, not bases"):
        shared_regions(*opened(with_alleles(STUDY, slice(None), "1", "2"), PANEL)[:2], None)


@pytest.mark.parametrize("alt_first", [False, True])
def test_the_panel_decides_which_allele_is_ref(tmp_path, alt_first):
    study, panel = (with_alleles(held, 3, "T", "TA") for held in (STUDY, PANEL))
    written, lines = respelled(study, swap=range(SITES) if alt_first else ()), []
    for row, calls in enumerate(written.calls):
        v, chances = written.variants, np.array(["1 0 0", "0 1 0", "0 0 1"])[calls]
        lines.append(f"x {v.id[row]} {v.pos[row]} {v.ref[row]} {v.alt[row]} {' '.join(chances)}\n")
    (tmp_path / "s.gen").write_text("".join(line.replace("x", "---", 1) for line in lines))
    (tmp_path / "s.sample").write_text("ID\n0\n" + "\n".join(study.samples.iid))
    cohort, reference, options = opened(tmp_path / "s.gen", panel.take(slice(1, None)))
    (region,) = shared_regions(cohort, reference, None)
    assert region.chrom == "1" and len(unscanned_sites(cohort, [region])) == 1
    tested = all_tested(prepare_window(cohort, reference, Region("1"), options))
    assert (tested.calls == study.calls).all() and (tested.variants.alt == study.variants.alt).all()
