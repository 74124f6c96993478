"""Spoil files at random. The only outcomes are a message, or a true reading of what is there.

FUZZ_ROUNDS sets the length of the run. With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, a
kernel that strays outside an array fails it too.
"""

import gzip
import os
from contextlib import suppress

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.io.maps import open_maps
from cladescan.io.source import open_genotypes
from cladescan.io.table import read_table
from tests.naive import genotype_files as files

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
STUDY = files.random_study(3, sites=8, people=7)
_TELLING = np.frombuffer(b'\0\xff\x80\x0f\t\n\r ,;:./|-*?#"0129eN', np.uint8)


def spoilings(path):
    """Rewrite a file again and again with one fault: a cut, or bytes changed, lost or added."""
    clean, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(ROUNDS):
        at, byte = rng.integers(len(clean)), rng.choice(_TELLING).tobytes()
        middles = [(byte, 1), (rng.bytes(1), 1), (byte, 0), (b"", 1), (b"", rng.integers(40))]
        middle, skipped = [*middles, (b"", len(clean))][rng.integers(6)]
        path.write_bytes(data := clean[:at] + middle + clean[at + skipped :])
        yield data


def readings(path, spoiled):
    for data in spoilings(spoiled):
        try:
            study = files.read_all(open_genotypes(path))
        except InputError as error:
            assert "study." in str(error)
        else:
            assert study.calls.shape == (len(study.variants), len(study.samples))
            assert set(np.unique(study.calls)) <= {-1, 0, 1, 2}
            yield data, study


def in_any_order(dosages):
    return sorted(np.nan_to_num(dosages, nan=-1).astype(float).round(3).tolist())


@pytest.mark.parametrize("ending", ["vcf", "gen", "haps", "hap"])
def test_text_is_read_as_a_strict_parser_reads_it(write, tmp_path, ending):
    path = write(tmp_path, ending, STUDY)
    for data, study in readings(path, path):
        expected = files.text_dosages(ending, data)
        assert in_any_order(study.expected_counts()) == in_any_order(expected), data


@pytest.mark.parametrize(
    ("ending", "spoiled"),
    [
        *((ending, ending) for ending in ("vcf.gz", "bcf", "bgen")),
        ("vcf.gz", "vcf.gz.tbi"),
        ("bcf", "bcf.csi"),
        ("bed", "bim"),
        ("bed", "fam"),
        ("pgen", "pvar"),
        ("pgen", "psam"),
        ("gen", "sample"),
        ("hap", "legend"),
        ("ped", "map"),
    ],
)
def test_calls_are_unharmed_or_refused(write, run, tmp_path, ending, spoiled):
    path = write(tmp_path, ending, STUDY)
    if spoiled.endswith(("tbi", "csi")):
        run("bcftools", "index", f"--{spoiled[-3:]}", path)
    clean = files.read_all(open_genotypes(path)).calls.tolist()
    for data, study in readings(path, tmp_path / f"study.{spoiled}"):
        left_out = b"-" in data and spoiled in ("bim", "pvar", "map")  # A negative site.
        recoded = spoiled == "pvar" and b"," in data
        assert left_out or recoded or sorted(study.calls.tolist()) == sorted(clean), data


@pytest.mark.parametrize("kind", ["bcf", "bgen", "bed", "ped", "dosages", "tbi"])
def test_bytes_without_a_checksum_cause_no_crash(write, run, tmp_path, kind):
    path = spoiled = tmp_path / f"study.{kind}"
    cells = [["0|1:0.9:0.2,0.7,0.1:0.1,0.8"] * 7] * 8
    dosed = files.write_vcf(tmp_path / "study.vcf", STUDY, cells, "GT:DS:GP:HDS")
    if kind == "dosages":
        path = spoiled = dosed
    elif kind == "bcf":
        run("bcftools", "view", "-Ob", "--no-version", "-o", path, dosed)
        path.write_bytes(gzip.decompress(path.read_bytes()))
    elif kind == "bgen":
        files.write_bgen(path, STUDY, bits=5, compression=0)
    elif kind == "tbi":
        path, spoiled = write(tmp_path, "vcf.gz", STUDY), tmp_path / "study.vcf.gz.tbi"
        run("bcftools", "index", "--tbi", path)
        spoiled.write_bytes(gzip.decompress(spoiled.read_bytes()))
    else:
        write(tmp_path, kind, STUDY)
    for _, study in readings(path, spoiled):
        assert not (np.abs(study.expected_counts() - 1) > 1.02).any()
        assert kind != "tbi" or np.array_equal(study.calls, STUDY.calls)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_tables_and_maps(tmp_path, separator):
    path = tmp_path / "map.txt"
    rows = [["chr", "pos", "cM"], *([20, 10**6 * i, 1.5 * i] for i in range(1, 9))]
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    clean = {row[1]: row[2] for row in rows[1:]}
    for data in spoilings(path):
        with suppress(InputError):
            table = read_table(path)
            assert all(len(table.numbers(name, False)) == len(table) for name in table.names)
        with suppress(InputError):
            found = open_maps(path).of("20")
            changed = [clean.get(pos) != cm for pos, cm in zip(found.pos, found.cm, strict=True)]
            assert sum(changed) <= 1, data
