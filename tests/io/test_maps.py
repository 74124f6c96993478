import gzip
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladescan.copying.model import switch_probability
from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.io.maps import open_maps

LAYOUTS = {
    "hapmap": ("Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n", "chr{0}\t{1}\t9.5\t{2}\n"),
    "eagle": ("chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "{0} {1} 9.5 {2}\n"),
    "shapeit": ("pos\tchr\tcM\n", "{1}\t{0}\t{2}\n"),
    "plink": ("", "{0} . {2} {1}\n"),
    "impute": ("position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "{1} 9.5 {2}\n"),
}
ROWS = [(20, 1_000_000, 0.25), (20, 1_500_000, 0.25), (20, 3_000_000, 2.25)]


def written(path, layout, rows=ROWS):
    header, line = LAYOUTS[layout]
    path.write_text(header + "".join(line.format(*row) for row in rows))
    return path


@given(st.sampled_from(list(LAYOUTS)), st.integers(2, 30), st.integers(0, 999))
def test_every_layout(tmp_path_factory, layout, size, seed):
    rng = np.random.default_rng(seed)
    pos, cm = rng.integers(5000, 20000, size).cumsum(), rng.uniform(0.005, 0.05, size).cumsum()
    rows = [(23, *row) for row in zip(pos, cm, strict=True)]
    rows = rows if layout == "impute" else [*ROWS, *rows]
    maps = open_maps(written(tmp_path_factory.mktemp("map") / "map.txt", layout, rows))
    found = pickle.loads(pickle.dumps(maps)).of("X")
    assert (found.pos.tolist(), found.cm.tolist()) == (pos.tolist(), cm.tolist())


def test_public_maps(shared):
    folder = shared / "data/formats/maps"
    for name, column, header in [
        ("eagle_combined_chr22_hg19.txt", 3, 1),
        ("hapmap4col_chr20_b37.txt", 3, 1),
        ("impute3col_chr20_b37.txt", 2, 1),
        ("plink_beagle_chr20_b37.map", 2, 0),
        ("shapeit4_chr20_b37.gmap", 2, 1),
    ]:
        found = open_maps(folder / name).of("22" if "22" in name else "20")
        assert np.array_equal(found.cm, np.loadtxt(folder / name, skiprows=header, usecols=column))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" ", "\t").encode("utf-16"),
        lambda text: text.replace(" ", ",").upper().encode(),
        lambda text: text.replace(" ", ";").replace(".25", ",25").encode(),
        lambda text: f"Map\n\n{text}\n\n".encode(),
        lambda text: gzip.compress(text.replace("3000000", "3e+06").encode()),
    ],
    ids=["windows", "unicode text", "csv", "decimal commas", "title", "gzip from R"],
)
def test_maps_as_users_save_them(tmp_path, layout, saved):
    path = written(tmp_path / "map.txt", layout)
    path.write_bytes(saved(path.read_text().replace("\t", " ")))
    found = open_maps(path).of("20")
    assert list(zip([20] * 3, found.pos, found.cm, strict=True)) == ROWS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(20, 1, 0), (20, 10**6, 0)], "all zero.*--cm-per-mb"),
        ([(20, 1, 0), (20, 10**6, 0.012)], "implausible units"),
        ([(20, 1, 0), (20, 1000, 1.2)], "implausible units"),
        ([(20, 0.5, 0), (20, 1.5, 1.2)], "line 2: '0.5' is not a position"),
        ([(20, 1, 0), (20, 10**5, 2), (20, 10**6, 1)], "line 4: the map falls"),
        ([(20, 1, 0), (20, 10**6, "high")], "line 3: .*'high'"),
        ([(20, 1, 0)], "two or more positions"),
        ([(1, 1, 0), (2, 1, 0)], "no chromosome 20; it has 1, 2"),
    ],
)
def test_unusable_maps(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        open_maps(written(tmp_path / "map.txt", "shapeit", rows)).of("20")


@pytest.mark.parametrize(
    "text", ["1 2 3\n4 5 6\n", "pos rate\n1 2\n9 2\n", "20 1 2 .5\n20 9 2 .7\n"]
)
def test_unknown_layouts(tmp_path, text):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(InputError, match="cannot understand this genetic map"):
        open_maps(tmp_path / "map.txt").of("20")


def test_a_map_without_chromosomes_serves_only_one(tmp_path):
    path = written(tmp_path / "map.txt", "impute")
    for maps in (open_maps(path), open_maps(open_maps(path).of("1"))):
        assert maps.of("20") is maps.of("chr20")
        with pytest.raises(InputError, match="cannot serve both 20 and 21"):
            maps.of("21")
    with pytest.raises(InputError, match="named for chromosome 1, not 20"):
        open_maps(written(tmp_path / "map_chr1_b37.txt", "impute")).of("20")
    constant = open_maps(GeneticMap.constant(1.0))
    assert constant.of("1") is constant.of("2")


def test_a_map_for_each_chromosome(tmp_path):
    for chrom in (1, 2):
        written(tmp_path / f"chr{chrom}.txt", "impute", [(0, 1, 0), (0, 10**6, chrom)])
    maps = open_maps(tmp_path / "chr{chrom}.txt")
    assert [maps.of(chrom).cm[-1] for chrom in ("chr1", "02")] == [1, 2]
    with pytest.raises(InputError, match="no chromosome 3; it has 1, 2"):
        maps.of("3")


def test_a_map_goes_on_at_its_mean_rate(tmp_path):
    found = open_maps(written(tmp_path / "map.txt", "plink")).of("20")
    np.testing.assert_allclose(found.at(np.array([500_000, 4_000_000])), [-0.25, 3.25])


def test_a_flat_stretch_can_still_be_crossed(tmp_path):
    found = open_maps(written(tmp_path / "map.txt", "plink")).of("20")
    flat = np.diff(found.at(np.array([1_100_000, 1_400_000])))
    assert flat == 0
    assert 0 < switch_probability(flat, 120, 11418) < 1e-6
