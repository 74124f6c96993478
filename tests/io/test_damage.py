"""Files that are cut short, out of order, or out of step with their companions."""

import gzip
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.core.region import Region
from cladescan.io.source import open_genotypes
from tests.naive.genotype_files import random_study, read_all

STUDY = random_study(4, sites=80, people=10)


def refused(path, message):
    with pytest.raises(InputError, match=message):
        read_all(open_genotypes(path))


@pytest.mark.parametrize("ending", ["vcf.gz", "bcf", "bgen", "pgen", "bed", "vcf", "gen", "haps"])
@pytest.mark.parametrize("lost", [7, 28])  # 28 bytes cut BGZF between two blocks.
def test_truncated(write, tmp_path, ending, lost):
    path = write(tmp_path, ending, STUDY)
    path.write_bytes(path.read_bytes()[:-lost])
    refused(path, f"study.{ending}.*truncated")


def test_truncated_gzip(write, tmp_path):
    path = write(tmp_path, "gen", STUDY)
    path.write_bytes(gzip.compress(path.read_bytes())[:-9])
    refused(path, "truncated")


@pytest.mark.parametrize(
    ("ending", "companion", "message"),
    [
        ("bed", "bim", "bytes, but the"),
        ("bed", "fam", r"lists \d+ people, but .* holds (more|fewer)"),
        ("pgen", "pvar", "holds 80 variants, but"),
        ("pgen", "psam", "holds 10 people, but"),
        ("gen", "sample", "need 3 each"),
        ("haps", "sample", "need 2 each"),
        ("hap", "sample", "20 haplotypes"),
        ("hap", "legend", "has 80 rows, but"),
        ("ped", "map", "line 1: 160 alleles, but"),
    ],
)
@pytest.mark.parametrize("change", [-1, 1])
def test_a_line_too_few_or_too_many(write, tmp_path, ending, companion, message, change):
    path, other = write(tmp_path, ending, STUDY), tmp_path / f"study.{companion}"
    lines = other.read_text().splitlines(keepends=True)
    other.write_text("".join(lines[:-1] + lines[-1:] * (1 + change)))
    refused(path, message)


@pytest.mark.parametrize("ending", ["vcf.gz", "bcf"])
@pytest.mark.parametrize("sites", [60, 100])
def test_stale_index(write, run, tmp_path, ending, sites):
    run("bcftools", "index", write(tmp_path, ending, STUDY))
    refused(write(tmp_path, ending, random_study(5, sites, 10)), "stale.*bcftools index")


def test_bgen_index(shared, tmp_path):
    for name in ("example.8bits.bgen", "example.8bits.bgen.bgi"):
        shutil.copyfile(shared / "data/formats/bgen" / name, tmp_path / name)
    path, region = tmp_path / "example.8bits.bgen", Region("1", 5000, 20001)
    source, walked = open_genotypes(path), open_genotypes(shutil.copy(path, tmp_path / "bare.bgen"))
    assert source.span("1") == walked.span("1")
    np.testing.assert_array_equal(source.read(region).dosages, walked.read(region).dosages)
    assert len(source.read(Region("1", 5, 6)).variants) == 0
    with sqlite3.connect(f"{path}.bgi") as index:
        index.execute("UPDATE Variant SET position = position + 7")
    refused(path, "stale.*bgenix")
    shutil.copyfile(shared / "data/formats/bgen/example.3bits.bgen", path)
    refused(path, "stale.*bgenix")


@pytest.mark.parametrize("ending", ["vcf", "bcf", "bed", "haps", "hap", "gen", "bgen", "ped"])
def test_unsorted_positions(write, tmp_path, ending):
    path = write(tmp_path, ending, STUDY.take(np.r_[1, 0, 2:80]))
    if ending in ("gen", "bgen", "ped"):  # Their own tools write and take any order.
        assert list(read_all(open_genotypes(path)).variants.id) == list(STUDY.variants.id)
    else:
        refused(path, rf"not sorted: \w+:{STUDY.variants.pos[0]} comes after")


def test_a_bad_line_is_named(write, tmp_path):
    path = write(tmp_path, "vcf", STUDY)
    lines = path.read_text().splitlines()
    lines[19] = lines[19][:-1] + "7"
    path.write_text("\n".join(lines))
    refused(path, "line 20: a genotype is malformed")


def test_sites_of_unknown_position_are_not_lost(write, tmp_path):
    study = replace(STUDY, variants=replace(STUDY.variants, pos=np.arange(80)))
    assert len(read_all(open_genotypes(write(tmp_path, "bed", study))).variants) == 80


def test_wrong_paths(write, tmp_path):
    write(tmp_path, "bed", STUDY)
    refused(tmp_path / "study", "Did you mean .*study.bed")
    refused(tmp_path / "study.bim", "Did you mean .*study.bed")
    refused(tmp_path / "other.vcf", "does not exist")
    refused(tmp_path, "is a folder")
    refused(shutil.copy(tmp_path / "study.bim", tmp_path / "x.txt"), "does not end like")
    for ending in ("vcf", "bcf", "bgen"):
        refused(shutil.copy(tmp_path / "study.bim", tmp_path / f"x.{ending}"), "is not a")
    (tmp_path / "study.fam").unlink()
    refused(tmp_path / "study.bed", "needs .*study.fam beside it.*--sample")
