import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladescan.core.errors import InputError
from cladescan.io.sample_files import read_sample_file
from cladescan.io.table import read_table

IDS = ["007", "7", "10E1", "NA", "Zoë"]
numbers = st.lists(
    st.none() | st.floats(-99, 99).map(lambda x: round(x, 2)), min_size=5, max_size=5
)


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "t.txt").write_text(text)
        return tmp_path / "t.txt"

    return file


@settings(max_examples=150)
@given(
    numbers,
    st.sampled_from("\t ,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([str.upper, str.lower, str.title]),
    st.sets(st.sampled_from(["title", "padded title", "blank", "gzip", "comma", "hash"])),
)
def test_dialects(tmp_path_factory, values, separator, quoting, newline, encoding, case, habits):
    point = "," if "comma" in habits and separator != "," else "."
    cells = ["NA" if value is None else f"{value:.2f}".replace(".", point) for value in values]
    rows = [[case("#" * ("hash" in habits) + "IID"), case("height"), case("site")]]
    rows += [[name, cell, "St Mary"] for name, cell in zip(IDS, cells, strict=True)]
    if "blank" in habits:
        rows = [*rows[:3], [], *rows[3:], [""] * 3]
    if "title" in habits or "padded title" in habits:
        rows.insert(0, ["Heights of 2024", *[""] * 2 * ("padded title" in habits)])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline).writerows(rows)
    path, data = tmp_path_factory.mktemp("table") / "t.txt", text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(data) if "gzip" in habits else data)
    table = read_table(path, key="IID")
    assert list(table.column("IID")) == IDS
    assert set(table.column("site")) == {"St Mary"}
    np.testing.assert_array_equal(table.numbers("height"), np.array(values, float))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID y\na 1\nb\nc 2\n", "line 3: 1 values, where line 1 has 2"),
        ("IID y\na 1\nb tall\n", "line 3: y is 'tall'"),
        ("IID\ty\na\t1,234\nb\t2\n", "line 2: the comma .* may mark decimals or thousands"),
        ("IID y y\na 1 2\n", "two columns are named y"),
        ("IID z\na 1\n", "no column 'y'; it has IID, z"),
        ("IID y\n", "no rows"),
        ("\n\n", "is empty"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_messages(file, text, message):
    with pytest.raises(InputError, match=message):
        read_table(file(text), key="IID").numbers("y")


@pytest.mark.parametrize(
    ("text", "families", "traits"),
    [
        ("f 007 0 0 1 2\nf 7 0 0 2 1\n", ["f", "f"], ["PHENO1"]),
        ("0 007 0 0 1 2\n0 7 0 0 2 1\n", None, ["PHENO1"]),
        ("#IID\tSEX\tT2D\n007\t1\t2\n7\t2\t1\n", None, ["T2D"]),
        ("ID_1 ID_2 missing age T2D\n0 0 0 C B\nf 007 0 50 1\ng 7 0 60 0\n", ["f", "g"], ["T2D"]),
        ("ID\n0\n007\n7\n", None, []),
        ("007\n7\n", None, []),
    ],
)
def test_sample_files(file, text, families, traits):
    listed = read_sample_file(file(text))
    assert (list(listed.samples.iid), listed.trait_names) == (["007", "7"], traits)
    assert families == (None if listed.samples.fid is None else list(listed.samples.fid))
