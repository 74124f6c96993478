import pytest

from cladescan import InputError
from cladescan.io.features import read_features


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bed", "track name=genes\nchr7\t99\t200\tIL23R\t0\t+\n"),
        ("a.txt", "chr7:100-200 IL23R\n"),
        ("a.csv", "chr,start,end,gene\n7.0,100.0,200.0,IL23R\n"),
        ("a.tsv", "#chrom\tchromStart\tchromEnd\tname\nchr7\t99\t200\tIL23R\n"),
        ("a.csv", '\ufeffKnown loci\r\n\r\nGene;CHR;Start;End\r\n"IL23R";07;100;2e+02\r\n'),
    ],
)
def test_every_layout_gives_the_same_interval(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_features(tmp_path / name).rows() == [("7", 100, 200, "IL23R", None)]


def test_bedgraph_scores_and_catalog_rows(tmp_path):
    (tmp_path / "a.bedGraph").write_text("chr1 10 20 0.5\nchr1 0 10 1e-3\n")
    assert read_features(tmp_path / "a.bedGraph").rows() == [
        ("1", 1, 10, None, 0.001),
        ("1", 11, 20, None, 0.5),
    ]
    (tmp_path / "a.tsv").write_text(
        "SNPS\tCHR_ID\tCHR_POS\tMAPPED_GENE\nrs1\t\t\tA\nrs2\t2\t50\tB\n"
    )
    assert read_features(tmp_path / "a.tsv").rows() == [("2", 50, 50, "B", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chrom\tpos\n1\t5\n1\t18.59\n", "line 3: expected a position"),
        ("1\t500\t100\n", "ends before it starts"),
        ("chrom\tgene\n1\tA\n", "no column of positions"),
        ("rs123\nrs456\n", "expected a position"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_features(tmp_path / "a.txt")
