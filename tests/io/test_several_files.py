"""Files split by chromosome, cases apart from controls, and sample files joined by ID."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.core.stacking import count_other_allele
from cladescan.io.source import open_genotypes
from tests.naive import genotype_files as files
from tests.naive.genotype_files import random_study, read_all

STUDY = random_study(6)


@pytest.mark.parametrize("ending", ["vcf", "bed", "hap"])
def test_split_by_chromosome(write, tmp_path, ending):
    studies = {chrom: random_study(int(chrom), chrom=f"chr{chrom}") for chrom in ("2", "10")}
    write(tmp_path, ending, studies["2"], "part2")
    write(tmp_path, ending, studies["10"].take_people(np.roll(np.arange(9), 2)), "part10")
    write(tmp_path, ending, random_study(0, people=8, chrom="X"), "partX")
    source = pickle.loads(pickle.dumps(open_genotypes(tmp_path / f"part{{chrom}}.{ending}")))
    assert source.chromosomes() == ["2", "10", "X"]
    for chrom, study in studies.items():
        found = source.read(source.span(f"chr{chrom}"))
        assert found.variants.chrom == (chrom if ending == "hap" else f"chr{chrom}")
        assert np.array_equal(found.calls, study.calls)
    with pytest.raises(InputError, match="hold different people: p8"):
        source.read(Region("X"))
    with pytest.raises(InputError, match="no chromosome 3; it has 2, 10, X"):
        source.read(Region("3"))


def test_a_pattern_that_fits_nothing_or_the_wrong_file(write, tmp_path):
    with pytest.raises(InputError, match="No file fits"):
        open_genotypes(tmp_path / "chr{chrom}.vcf")
    write(tmp_path, "vcf", STUDY, "chr1")
    with pytest.raises(InputError, match="chr1.vcf has no chromosome 1; it has 20"):
        read_all(open_genotypes(tmp_path / "chr{chrom}.vcf"))


def test_cases_and_controls_apart(tmp_path):
    turn, v = np.arange(12) % 3 == 0, STUDY.variants
    swapped = replace(v, ref=np.where(turn, v.alt, v.ref), alt=np.where(turn, v.ref, v.alt))
    controls = replace(count_other_allele(STUDY, turn), variants=swapped)
    cases = files.write_gen(tmp_path / "a.gen", STUDY.take_people(np.arange(4)).take(slice(1, 12)))
    controls = controls.take_people(np.arange(4, 9)).take(slice(11))
    others = files.write_gen(tmp_path / "b.gen", controls, files.one_hot(controls) * 0.8 + 0.05)
    source = open_genotypes(cases, controls=others)
    assert source.sample_file.trait_names == ["status"]
    assert source.sample_file.table.numbers("status").tolist() == [1] * 4 + [0] * 5
    assert list(source.samples.iid) == list(STUDY.samples.iid)
    assert source.span("20") == Region("20", v.pos[0], v.pos[-1])
    found, expected = read_all(source), STUDY.expected_counts()
    expected[0] = 2 - expected[0]  # Only the controls have it, with their alleles.
    expected[:, 4:] = np.nan_to_num((0.8 * expected[:, 4:] + 0.15) / 0.95, nan=1)
    expected[0, :4] = expected[11, 4:] = np.nan
    assert list(found.variants.id) == list(v.id)
    np.testing.assert_allclose(found.dosages, expected, atol=1e-5)
    assert len(source.read(Region("20", 10**6, 10**7)).variants) == 0


@pytest.mark.parametrize("ending", ["bgen", "vcf"])
def test_a_sample_file_is_joined_by_id_where_the_genotypes_have_ids(write, tmp_path, ending):
    path, sample = write(tmp_path, ending, STUDY), tmp_path / "traits.sample"
    rows = [f"f{i} p{i} 0 {i}" for i in reversed(range(9))]
    sample.write_text("\n".join(["ID_1 ID_2 missing y", "0 0 0 P", *rows]))
    source = open_genotypes(path, sample)
    assert list(source.samples.iid) == list(STUDY.samples.iid)
    assert source.sample_file.table.numbers("y").tolist() == list(range(9))
    sample.write_text(sample.read_text().replace("p3", "q3"))
    with pytest.raises(InputError, match="lacks 1 people .*: p3"):
        open_genotypes(path, sample)
