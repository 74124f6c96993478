"""A result never replaces a file of the user's."""

import numpy as np
import polars as pl
import pytest

import cladescan
from cladescan import InputError
from cladescan.io.output import result_folder
from tests.example_files import example, inputs

REGION = "1:650000-670000"


def run(command, **options):
    data = example()
    if command == "power":
        return cladescan.power(panel=data.panel, map=data.map, cases=99, controls=99, **options)
    given = inputs() if command in ("scan", "locus") else {"study": data.study}
    return getattr(cladescan, command)(**given | {"traits": [data.trait]}, region=REGION, **options)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("scan", "regions.tsv"),
        ("scan", "sites.tsv"),
        ("locus", "report.html"),
        ("snps", "hits.tsv"),
        ("haplotypes", "covariates.tsv"),
        ("power", "studies.tsv"),
    ],
)
def test_a_users_file_with_the_name_of_a_result_stops_the_run(command, name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"would overwrite .*{name}"):
        run(command, out=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_a_table_of_haplotypes_is_not_replaced_by_its_own_result(tmp_path):
    a, b, ill = np.random.default_rng(1).integers(1, 3, (3, 200))
    table = tmp_path / "haplotypes.tsv"
    pl.DataFrame({"ill": ill, "A.a1": a, "A.a2": b}).write_csv(table, separator="\t")
    with pytest.raises(InputError, match="is an input of this run"):
        cladescan.haplotypes(table, pheno_name="ill", out=tmp_path)


def test_an_earlier_result_is_replaced_unless_it_is_an_input(tmp_path):
    settings = {"out": tmp_path, "loci": False, "report": False}
    (tmp_path / "report.html").write_text("mine")
    for _ in range(2):
        assert run("scan", **settings).summary().endswith(f"Results: {tmp_path}")
    with pytest.raises(InputError, match="is an input of this run"):
        run("scan", regions=tmp_path / "regions.tsv", **settings)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_any_other_file_in_the_way_stops_the_writing(tmp_path):
    (tmp_path / "locus.png").write_text("mine")
    with (
        pytest.raises(InputError, match="would overwrite"),
        result_folder(tmp_path, {"command": "locus"}) as staging,
    ):
        (staging / "locus.png").write_text("a figure")
    assert (tmp_path / "locus.png").read_text() == "mine"
