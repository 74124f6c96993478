"""What a call means: missing data, dosages, phase, ploidy and chromosome names."""

from dataclasses import replace

import numpy as np
import pytest

from cladescan.core.chromosomes import autosomes
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Panel
from cladescan.core.region import Region
from cladescan.core.stacking import count_other_allele
from cladescan.io.source import open_genotypes
from tests.naive import genotype_files as files
from tests.naive.genotype_files import random_study, read_all

NAN = float("nan")
CHANCES = np.array([[[0, 0, 0], [0.05, 0.9, 0.05], [0.2, 0.1, 0.7], [0.95, 0.05, 0]]])


@pytest.fixture(params=["vcf", "bcf"])
def one_site(request, run, tmp_path):
    def read(keys, *cells, people=None):
        path = files.write_vcf(tmp_path / "s.vcf", random_study(0, 1, len(cells)), [cells], keys)
        if request.param == "bcf":
            run("bcftools", "view", "-Ob", "-o", tmp_path / "s.bcf", path)
        return open_genotypes(tmp_path / f"s.{request.param}").read(Region("20"), people)

    return read


def test_half_calls_are_missing(one_site):
    assert one_site("GT", "0/.", ".|1", ".", "./.", "1/1").calls.tolist() == [[-1, -1, -1, -1, 2]]


def test_one_unphased_heterozygote_makes_a_study_unphased(one_site):
    assert one_site("GT", "1|0", "1/1", "./.").haplotypes.tolist() == [[[1, 0], [1, 1], [-1, -1]]]
    assert one_site("GT", "1|0", "0/1").haplotypes is None
    assert one_site("GT", "1|0", "0/1", people=np.array([0])).haplotypes.tolist() == [[[1, 0]]]


@pytest.mark.parametrize("call", ["1", "0/1/1"])
def test_other_ploidies_are_refused(one_site, call):
    with pytest.raises(InputError, match=r"20:\d+ are not diploid"):
        one_site("GT", "0/1", call)


def check_chances(study):
    assert study.calls.tolist() == [[-1, 1, -1, 0]]
    np.testing.assert_allclose(study.dosages, [[NAN, 1, 1.5, 0.05]], atol=1e-4)
    np.testing.assert_allclose(study.prob_hom, [[NAN, 0.05, 0.7, 0]], atol=1e-4)


def test_an_unsure_call_is_missing_but_keeps_its_dosage(one_site, tmp_path):
    check_chances(one_site("GT:GP", *("0/1:" + ",".join(map(str, p)) for p in CHANCES[0])))
    path = files.write_gen(tmp_path / "s.gen", random_study(0, 1, 4), CHANCES)
    check_chances(read_all(open_genotypes(path)))


def test_dosages_with_and_without_calls(one_site, run, tmp_path):
    bare = one_site("DS", "0.05", "1.5", ".", "2")
    phased = one_site("GT:DS", "0|0:0.05", "1|1:1.5", ".|.:.", "1|0:0.97")
    run("plink2", "--vcf", tmp_path / "s.vcf", "dosage=DS", "--make-pgen", "--out", tmp_path / "s")
    assert bare.calls.tolist() == [[0, -1, -1, 2]]
    for study in (phased, read_all(open_genotypes(tmp_path / "s.pgen"))):
        np.testing.assert_allclose(study.dosages, [[0.05, 1.5, NAN, 0.97]], atol=1e-4)
        assert study.haplotypes.tolist() == [[[0, 0], [-1, -1], [-1, -1], [1, 0]]]


def test_haplotype_dosages(one_site):
    study = one_site("GT:HDS", "0|1:0.02,0.99", "1|1:0.5,0.8")
    np.testing.assert_allclose(study.dosages, [[1.01, 1.3]], atol=1e-6)
    np.testing.assert_allclose(study.prob_hom, [[0.0198, 0.4]], atol=1e-6)
    assert study.haplotypes.tolist() == [[[0, 1], [-1, -1]]]


def test_a_dosage_out_of_range_is_refused(one_site):
    with pytest.raises(InputError, match="out of range"):
        one_site("DS", "0.5", "2.5")
    with pytest.raises(InputError, match="out of range"):
        one_site("DS:GP", "9:0.2,0.7,0.1")


def test_counting_the_other_allele(tmp_path):
    path = files.write_gen(tmp_path / "s.gen", random_study(0, 1, 4), CHANCES[..., ::-1])
    check_chances(count_other_allele(read_all(open_genotypes(path)), np.array([True])))


def test_marks_in_haps(tmp_path):
    path = files.write_haps(tmp_path / "s.haps", random_study(0, 1, 3))
    path.write_text("20 rs1 5 A G 0* 1* ? 1 1 1\n")
    study = read_all(open_genotypes(path))
    assert (study.calls.tolist(), study.haplotypes) == ([[1, -1, 2]], None)


@pytest.mark.parametrize("between", [" ", ""])
def test_ped_with_three_alleles_and_half_calls(tmp_path, between):
    (tmp_path / "s.map").write_text("1 b 200\n1 a 100\n1 unwanted -5\n")
    people = [["AA", "TT", "AC"], ["AC", "TT", "AC"], ["AC", "T0", "AC"], ["GA", "00", "AC"]]
    lines = [f"f {i} 0 0 1 2 " + " ".join(map(between.join, row)) for i, row in enumerate(people)]
    (tmp_path / "s.ped").write_text("\n".join(lines))
    study = read_all(open_genotypes(tmp_path / "s.ped"))
    v = study.variants
    assert list(v.id + v.ref + v.alt) == ["aT.", "bAC", "bAG"]
    assert study.calls.tolist() == [[0, 0, -1, -1], [0, 1, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("name", "labels", "chromosomes"),
    [
        ("s", ["7", "7", "8"], ["7", "8"]),
        ("s", ["---", "7", "---"], ["7"]),
        ("s", ["chr7:1_A_G", "chr7:2_A_G", "chr7:3_A_G"], ["chr7"]),
        ("s", ["2L"] * 4, ["2L"]),
        ("s_chr7", ["SNP_A-1", "---", "rs5"], ["7"]),
        ("s", ["1", "2", "3"], ["NA"]),
    ],
)
def test_the_chromosome_of_a_five_column_gen(tmp_path, name, labels, chromosomes):
    path = files.write_gen(tmp_path / f"{name}.gen", random_study(0, 1, 1))
    path.write_text("".join(f"{label} rs{i} {i} A G 0 1 0\n" for i, label in enumerate(labels, 1)))
    source = open_genotypes(path)
    assert source.chromosomes() == chromosomes
    assert source.holds("19") == source.unnamed == (chromosomes == ["NA"])


def test_spellings_of_chromosomes(write, tmp_path):
    source = open_genotypes(write(tmp_path, "vcf", random_study(0, chrom="chr1")))
    assert [source.read(Region(name)).variants.chrom for name in ("1", "01", "CHR1")] == [
        "chr1"
    ] * 3
    with pytest.raises(InputError, match="has no chromosome 2; it has chr1"):
        source.read(Region("2"))
    assert open_genotypes(random_study(0, chrom="23")).holds("chrX")
    assert autosomes(["1", "X", "23", "25", "chrM", "0"]) == ["1"]


def test_arrays_are_checked():
    study = random_study(0, missing=0)
    panel = Panel(study.variants, study.haplotypes.reshape(12, -1).astype(np.uint8), study.samples)
    assert np.array_equal(read_all(open_genotypes(panel)).haplotypes, study.haplotypes)
    for wrong, message in [
        (replace(study, calls=study.calls.T), "shape"),
        (replace(study, calls=study.calls - 9), "between -1 and 2"),
        (replace(study, calls=study.calls / 2), "expected integers"),
        (replace(panel, haplotypes=panel.haplotypes + 1), "between 0 and 1"),
        (study.calls, "a path, a Study or a Panel"),
    ]:
        with pytest.raises(InputError, match=message):
            open_genotypes(wrong)
