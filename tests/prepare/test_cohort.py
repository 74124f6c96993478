import pickle
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.traits import Trait
from cladescan.io import genotypes
from cladescan.io.write_study import write_plink
from cladescan.options.scan import ScanOptions
from cladescan.prepare.cohort import open_cohort
from cladescan.prepare.site_lists import SiteList
from tests.prepare.studies import PEOPLE, STATUS, on_chromosome, simulated, unphased, write_vcf


def write_bed(folder, study):
    paths = [folder / f"study.{ending}" for ending in ("bed", "bim", "fam")]
    write_plink([study], study.samples, STATUS, *paths)
    return paths[0]


@pytest.fixture
def patchy():
    """Person 3 lacks 11% of sites and person 4 exactly 10%, all at the end."""
    study = unphased(simulated()[1])
    study.calls[-33:, 3] = study.calls[-30:, 4] = -1
    return study


@pytest.mark.parametrize("kind", ["memory", "bed", "vcf"])
def test_mind_is_judged_on_the_whole_file(tmp_path, patchy, kind):
    if kind != "memory":
        patchy = (
            write_bed(tmp_path, patchy) if kind == "bed" else write_vcf(tmp_path / "s.vcf", patchy)
        )
    cohort = open_cohort(patchy, ScanOptions(region="1:1-50000"), [STATUS])
    assert np.setdiff1d(np.arange(PEOPLE), cohort.people).tolist() == [3]
    assert cohort.counts["dropped_by_mind"] == 1
    assert pickle.loads(pickle.dumps(cohort)).samples.iid[3] == "p4"


def test_mind_drops_whom_plink_drops(shared, program, tmp_path):
    prefix = shared / "data/crohn_5q31/case_pseudocontrol"
    command = [program("plink1.9"), "--bfile", prefix, "--mind", "0.1", "--make-just-fam"]
    subprocess.run([*command, "--out", tmp_path / "kept"], check=True, capture_output=True)
    kept = [line.split()[1] for line in (tmp_path / "kept.fam").read_text().splitlines()]
    assert open_cohort(f"{prefix}.bed", ScanOptions()).samples.iid.tolist() == kept
    assert 50 < len(kept) < 200


def test_a_large_file_is_sampled(tmp_path, monkeypatch):
    study = unphased(simulated(6000, 100)[1].take_people(np.arange(20)))
    study.calls[3000:, 3] = -1
    monkeypatch.setattr(genotypes, "_LARGE_BYTES", 0)
    trait = replace(STATUS, values=STATUS.values[:20])
    cohort = open_cohort(write_vcf(tmp_path / "s.vcf", study), ScanOptions(), [trait], threads=2)
    assert 3 not in cohort.people and len(cohort.people) == 19
    assert "a sample of 4,000 sites" in cohort.notes[0]


def test_counts_add_up_and_hold_no_ids(tmp_path, patchy):
    (tmp_path / "keep").write_text("\n".join(patchy.samples.iid[:100]))
    (tmp_path / "remove").write_text("p0\np1\np399\nstranger")
    trait = replace(STATUS, values=np.where(np.arange(PEOPLE) == 9, np.nan, STATUS.values))
    options = ScanOptions(keep=tmp_path / "keep", remove=tmp_path / "remove")
    cohort = open_cohort(patchy, options, [trait])
    assert cohort.counts == {
        "in_file": 400,
        "dropped_by_keep": 300,
        "dropped_by_remove": 2,
        "dropped_by_mind": 1,
        "without_trait": 1,
        "used": 96,
        "traits": {"status": {"cases": 47, "controls": 49, "missing": 0}},
    }
    assert cohort.files == [tmp_path / "keep", tmp_path / "remove"]
    assert (cohort.traits[0].values == cohort.people % 2).all()


def test_studies_that_cannot_be_used():
    study = unphased(simulated()[1])
    twins = Samples(np.where(study.samples.iid == "p7", "p8", study.samples.iid))
    empty = replace(study, calls=np.full_like(study.calls, -1))
    for spoiled, message in (
        (replace(study, samples=twins), "lists p8 more than once"),
        (on_chromosome(study, "23"), "no autosomal sites"),
        (empty, "Raise --mind"),
    ):
        with pytest.raises(InputError, match=message):
            open_cohort(spoiled, ScanOptions(), [STATUS])
    with pytest.raises(InputError, match="no trait to analyse.*--pheno"):
        open_cohort(study, ScanOptions())


def test_one_unphased_heterozygote_makes_a_study_unphased(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", simulated()[1])
    assert open_cohort(path, ScanOptions(), [STATUS]).phased
    (tmp_path / "b.vcf").write_text("0/1".join(path.read_text().rsplit("0|1", 1)))
    assert not open_cohort(tmp_path / "b.vcf", ScanOptions(region="1:1-20000"), [STATUS]).phased


@pytest.mark.parametrize(
    "text",
    [
        "rs1\r\nrs3\r\n",
        "rs1 rs3",
        "12000\n16000\n",
        "rs1 rs900 rs901\nrs3\n",
        "chr1:12000\n01:16000:g:t\n1:14000:A:T\n2:10000",
        "1\t12000\n1\t16000\n2\t10000",
        "id,CHROM,POS\nx,chr1,12000\ny,chr1,16000",
        "1 a 0 12000 C T\n1 b 0 16000 T G",
    ],
)
def test_lists_of_sites(tmp_path, text):
    (tmp_path / "sites").write_text(text)
    held = SiteList.read(tmp_path / "sites").holds(simulated()[1].variants)
    assert np.flatnonzero(held).tolist() == [1, 3]


@pytest.fixture
def loco(tmp_path):
    """Predictions in reverse order: on chromosome c, person i has c + i / 1000; p5 has NA."""
    order = np.arange(PEOPLE)[::-1]
    lines = ["FID_IID " + " ".join(f"p{i}_p{i}" for i in order)]
    lines += [
        f"{c} " + " ".join("NA" if i == 5 else str(c + i / 1000) for i in order) for c in (1, 2)
    ]
    (tmp_path / "fit_1.loco").write_text(" \n".join(lines) + " \n")
    (tmp_path / "fit_pred.list").write_text("status /moved/fit_1.loco\nheight /moved/fit_1.loco\n")
    return tmp_path / "fit_pred.list"


def test_loco_predictions_are_offsets_in_the_traits_units(loco):
    height = Trait("height", np.random.default_rng(1).normal(170, 10, PEOPLE), False)
    study = on_chromosome(simulated()[1], "chr2")
    cohort = open_cohort(study, ScanOptions(loco=loco), [STATUS, height])
    assert 5 not in cohort.people
    expected = 2 + cohort.people / 1000
    np.testing.assert_allclose(cohort.traits[0].offset, expected)
    spread = height.values[cohort.people].std(ddof=1)
    np.testing.assert_allclose(cohort.traits[1].offset, expected * spread)


def test_loco_refusals(loco, tmp_path):
    study = simulated()[1]
    both = write_vcf(tmp_path / "s.vcf", study, on_chromosome(study, "2"))
    for source, trait, message in (
        (both, STATUS, "one chromosome at a time"),
        (on_chromosome(study, "3"), STATUS, "a line for chromosome 3"),
        (study, replace(STATUS, name="other"), "no line for other; it has status, height"),
    ):
        with pytest.raises(InputError, match=message):
            open_cohort(source, ScanOptions(loco=loco), [trait])
    assert open_cohort(both, ScanOptions(loco=loco, region="2"), [STATUS]).traits[0].offset[0] == 2
