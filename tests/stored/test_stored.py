"""Tree files and result folders of every format version still open."""

import json
import shutil
from pathlib import Path

import pytest

import cladescan
from cladescan.io.output import FOLDER_FORMAT, read_run
from cladescan.io.trees import TREES_FORMAT
from tests.small_genome import QUICK, RESULT, assert_close, read


@pytest.fixture(params=range(1, max(FOLDER_FORMAT, TREES_FORMAT) + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"version-{request.param}", tmp_path / "stored")


def scan(folder, **options):
    files = {"panel": folder / "panel.vcf.gz", "trees": [folder / "panel.trees"]}
    return cladescan.scan(folder / "study.bed", **files, **QUICK, **options)


def test_stored_trees_give_the_stored_bayes_factors(stored):
    scan(stored, out=stored / "again")
    assert_close(read(stored / "again" / "scan.tsv"), read(stored / "scan" / "scan.tsv"))


def test_a_stored_folder_is_known_as_a_result_and_replaced_whole(stored):
    out = stored / "scan"
    record = read_run(out)
    assert record["command"] == "scan" and sorted([*record["files"], "run.json"]) == RESULT
    scan(stored, out=out, region="1:20000-30000")
    assert read_run(out)["positions"] == len(read(out / "scan.tsv")) == 3 < record["positions"]
    assert sorted(path.name for path in out.iterdir()) == RESULT


def test_a_folder_of_a_later_version_is_refused_and_left_whole(stored):
    out = stored / "scan"
    (out / "run.json").write_text(json.dumps(read_run(out) | {"format_version": FOLDER_FORMAT + 1}))
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(cladescan.InputError, match="newer cladescan"):
        scan(stored, out=out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
