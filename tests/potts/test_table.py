import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladescan import InputError, Samples, Study, Variants
from cladescan.core.markers import markers_of
from cladescan.io.haplotype_table import read_haplotype_table, table_markers

CLEAN = "id\ty\tM.a1\tM.a2\tS.a1\tS.a2\n1\t1\t9\t10\tA\tG\n2\t0\t10\t112\tG\tG\n3\t1\t9\tNA\tA\tA\n"


def read(tmp_path, text, *names, **options):
    (path := tmp_path / "table.txt").write_text(text, newline="")
    return table_markers(read_haplotype_table(path, ["y", *names]), names, others=["y"], **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffTyping of March\r\n\r\n" + CLEAN.replace("\t", ";").replace("\n", "\r\n"),
        CLEAN.replace("\t", ",")
        .replace("NA", "")
        .replace("112", "112.0")
        .replace("10,A", "10.0,A"),
        CLEAN.replace("M.a2", "m.A2").replace("S.a", "S_a").replace("NA", "?"),
        CLEAN.replace("NA", "-9"),
    ],
    ids=["clean", "spreadsheet", "pandas", "typed", "minus nine"],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    markers = read(tmp_path, text)
    assert markers.names == ("M", "S")
    assert markers.labels == (("9", "10", "112"), ("A", "G"))
    assert markers.alleles.tolist() == [[[0, 1], [0, 1]], [[1, 2], [1, 1]], [[0, -1], [0, 0]]]


@pytest.mark.parametrize(
    ("pairs", "codes", "labels", "warned"),
    [
        (["0 0", "1 2", "1 1"], (), ("1", "2"), False),
        (["0 A", "A C", "C C"], (), ("A", "C"), False),
        (["0 1", "1 1", "0 0"], (), ("0", "1"), False),
        (["0 1", "1 2", "0 0"], (), ("0", "1", "2"), True),
        (["0 1", "2 2", "0 0"], ("2",), ("0", "1"), False),
    ],
)
def test_zero_is_missing_only_where_it_cannot_be_an_allele(
    tmp_path, caplog, pairs, codes, labels, warned
):
    text = "y M.a1 M.a2\n" + "".join(f"1 {pair}\n" for pair in pairs)
    with caplog.at_level(logging.WARNING):
        assert read(tmp_path, text, missing_codes=codes).labels == (labels,)
    assert ("--missing-allele" in caplog.text) == warned


def test_a_row_a_haplotype_skips_the_columns_that_name_rows(tmp_path):
    text = "label sex y m1 m2\nx 1 1 A 3\ny 2 0 C 3\nz 1 0 A 4\n"
    markers = read(tmp_path, text)
    assert (markers.names, markers.alleles.shape) == (("m1", "m2"), (3, 2, 1))
    assert read(tmp_path, text, "M2", "m1").spell(np.array([[1, 0]])) == ("4-A",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y M.a1 S.a1 S.a2\n1 1 1 1\n", "needs the columns M.a1 and M.a2"),
        ("y A_1 A_2 B_1 B_2\n1 1 2 1 2\n0 1 2 1 2\n", "NAME.a1 and NAME.a2"),
        ("y A B\n1 C C\n0 C C/T\n0 C C\n", "line 3: B is 'C/T', which looks like a genotype"),
        ("y M.a1 M.a2\n1 0101 0101\n0 0101 101\n", "line 3: M has both '101' and '0101'"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_frame_may_hold_numbers_and_nulls():
    frame = pl.DataFrame({"M.a1": [1, 2, None], "M.a2": [2.0, np.nan, 1.0]})
    alleles = table_markers(read_haplotype_table(frame)).alleles
    assert alleles[:, 0].tolist() == [[0, 1], [1, -1], [-1, 0]]


@given(st.integers(0, 10**6), st.booleans())
def test_the_rows_of_a_multi_allelic_site_become_one_marker(seed, phased):
    truth = np.random.default_rng(seed).integers(4, size=(30, 2))
    carried = (truth == np.arange(1, 4)[:, None, None]).astype(np.int8)
    calls = carried.sum(axis=2, dtype=np.int8)
    carried[:, 0], calls[:, 0], truth[0] = -1, -1, -1
    ids, ref, alt = np.array([[*"..."], [*"AAA"], [*"CGT"]], object)
    sites, people = Variants("2", np.full(3, 50), ids, ref, alt), Samples(np.arange(30))
    markers = markers_of(Study(sites, people, calls, carried if phased else None))
    assert (markers.names, markers.labels) == (("2:50",), (("A", "C", "G", "T"),))
    assert markers.alleles[:, 0].tolist() == (truth if phased else np.sort(truth)).tolist()
