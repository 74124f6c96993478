"""IDs, status and covariates, from tables as users save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.traits import Trait
from cladescan.io.sample_files import read_sample_file
from cladescan.options.study import TraitOptions
from cladescan.prepare.ids import listed_people, match_people
from cladescan.prepare.phenotypes import read_traits

NAN = np.nan


def people(iids, fids=None):
    return Samples(np.array(iids.split(), object), fids and np.array(fids.split(), object))


SIX = people("a b c d e f")


@pytest.fixture
def read(tmp_path):
    """Each sample's first trait, from the text of a trait file and of covariate files."""

    def read(pheno, *covars, samples=SIX, **options):
        paths = [tmp_path / f"table{number}.txt" for number in range(1 + len(covars))]
        for path, text in zip(paths, (pheno, *covars), strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.replace("|", "\n").encode())
        options = TraitOptions(pheno=paths[0], covar=paths[1:], **options)
        return read_traits(samples, None, options).of()

    return read


def spread(found, trait=0, size=6):
    values = np.full(size, NAN)
    values[found.people] = found.traits[trait].values
    return values


def column(values, name="y"):
    return f"IID {name}|" + "|".join(map(" ".join, zip("abcdef", values.split(), strict=True)))


def assert_values(found, expected):
    np.testing.assert_array_equal(spread(found, size=len(expected)), expected)


def test_ids_are_text_and_order_does_not_matter(read):
    found = read("IID y|NA 4.5|7 2.5|10E1 3.5|007 1.5|100 9", samples=people("007 7 10E1 NA"))
    assert_values(found, [1.5, 2.5, 3.5, 4.5])


@pytest.mark.parametrize(
    ("samples", "table"),
    [
        (people("1 1 2", "f g f"), "FID IID y|f 2 7|g 1 6|f 1 5"),
        (people("f_1 g_1 f_2"), "FID IID y|f 2 7|g 1 6|f 1 5"),
        (people("1 1 2", "f g f"), "ID y|f_2 7|g_1 6|f_1 5"),
        (people("a b c", "f f g"), "#IID y|c 7|b 6|a 5"),
        (people("a b c"), "FID IID y|x c 7|x b 6|x a 5"),
        (people("0_a 0_b 0_c"), "FID IID y|0 c 7|0 b 6|0 a 5"),
        (people("a_a b_b c_c"), "IID y|c 7|b 6|a 5"),
        (people("a b c", "f f g"), "h z 1|g c 7|f b 6|f a 5"),
        (people("a b c"), "c 7|b 6|a 5"),
        (people("a b c"), "patient y|c 7|b 6|a 5"),
        (people("a b c"), '"","IID","y"|"1","c",7|"2","b",6|"3","a",5'),
        (people("a b c"), '"y"|"c" 7|"b" 6|"a" 5'),
        (people("3 2 1"), '"","patient","y"|"1",1,7|"2",2,6|"3",3,5'),
    ],
)
def test_each_way_of_naming_people(read, samples, table):
    found = read(table, samples=samples)
    assert len(found.traits) == 1
    assert_values(found, [5, 6, 7])


@pytest.mark.parametrize(
    ("samples", "table", "message"),
    [
        (SIX, "IID y|a 1|b 2|c 1|a 2", "lists a more than once"),
        (people("1 1 2", "f g f"), "IID y|1 1|2 2", "several families.*FID and IID"),
        (people("007 008"), "IID y|7 1|8 2", "IDs like 7, 8; the genotypes have 007, 008"),
        (people("a b", "f g"), "FID IID y|a a 1|b b 2", "like a a, b b; the genotypes have f a"),
    ],
)
def test_ids_that_cannot_be_joined(read, samples, table, message):
    with pytest.raises(InputError, match=message):
        read(table, samples=samples)


@given(st.lists(st.text("01aE_.", min_size=1, max_size=4), min_size=1, unique=True), st.randoms())
def test_any_shuffle_of_any_ids_is_undone(ids, random):
    listed = np.array(random.sample(ids, len(ids)), object)
    assert listed[match_people(Samples(np.array(ids, object)), Samples(listed), "")].tolist() == ids


@pytest.mark.parametrize(
    "text", ["b\nd\nb", "f b\nf d", "#FID IID\nf b\nf d", "sample,pop\nb,X\nd,X", "b GBR\nd FIN"]
)
def test_lists_of_people(tmp_path, text):
    (tmp_path / "keep").write_text(text)
    kept = listed_people(tmp_path / "keep", people("a b c d", "f f f f"))
    assert kept.tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("values", "options", "note"),
    [
        ("2 1 0 -9 NA 2", {}, "0 was taken as missing"),
        ("2.0 1.0 NA -9.0 . 2", {}, None),
        ("1 0 NA -9 NA 1", {}, "only 0 and 1"),
        ("1 0 NA -9 NA 1", {"zero_one": True}, None),
        ("Case control NA -9 #N/A CASE", {}, None),
        ("2 0 NA -9 NA 2", {"case_code": "2"}, None),
        ("1 2 NA -9 NA 1", {"case_code": "1"}, None),
        ("1 2 0 -9 NA 1", {"case_code": "1"}, "0 was taken as missing"),
        ("CD well NA NA NA cd", {"case_code": "CD"}, None),
    ],
)
def test_status_codes(read, values, options, note):
    found = read(column(values), **options)
    assert_values(found, [1, 0, NAN, NAN, NAN, 1])
    assert found.traits[0].binary
    assert [note in sentence for sentence in found.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ("2 0 2 0 2 0", {}, "values 0, 2.*--case-code"),
        ("CD well CD well CD CD", {}, "--case-code"),
        ("2 1 2 1 2 1", {"zero_one": True}, "--1 means 0 for a control"),
        ("case control cse case case case", {}, "line 4: y is 'cse'"),
        ("1.5 2.5 <0.1 3 4 5", {}, "line 4: y is '<0.1'"),
        ("2 2 2 2 -9 2", {}, r"does not vary.*5 cases, 0 controls"),
        ("-9 -9 -9 -9 -9 -9", {}, "no trait to analyse"),
        ("2 1 2 1 2 1", {"pheno_name": "z"}, "--pheno-name z: there is no such column.*has y"),
    ],
)
def test_unclear_status_is_refused(read, values, options, message):
    with pytest.raises(InputError, match=message):
        read(column(values), **options)


def test_the_whole_column_decides_its_coding(read):
    with pytest.raises(InputError, match="0 cases, 2 controls"):
        read(column("0 1 1 0 2 2"), samples=people("a b c d"))


def test_a_stray_value_does_not_silently_make_a_quantity(read):
    assert_values(read(column("1 2 1 2 1 2") + "|Total 9"), [0, 1, 0, 1, 0, 1])
    assert "a quantity, not a status, since it has 9" in read(column("1 2 1 2 1 9")).notes[0]


def test_people_are_chosen_trait_by_trait(read):
    found = read("IID y z pop|a 1 .5 X|b 2 -9 X|c NA 0 Y|d 2 3 Y|e 0 NA Z")
    assert found.people.tolist() == [0, 1, 2, 3]
    assert found.counts == {
        "y": {"cases": 2, "controls": 1, "missing": 1},
        "z": {"measured": 3, "missing": 1},
    }
    assert found.column("POP").tolist() == list("XXYY")
    assert any("neither numbers nor a status: pop" in note for note in found.notes)


def test_oxford_types_decide(tmp_path):
    rows = ["ID_1 ID_2 missing centre age ill score", "0 0 0 D C B P"]
    rows += [f"{n} {n} 0 {n % 3} {n * n} {n % 2} {1 + n // 4}" for n in range(8)]
    (tmp_path / "s.sample").write_text("\n".join(rows))
    own = read_sample_file(tmp_path / "s.sample")
    for options in ({"covar_name": "centre,age"}, {"covar": tmp_path / "s.sample"}):
        ill, score = read_traits(own.samples, own, TraitOptions(**options)).of().traits
        assert (ill.binary, score.binary, ill.values[:2].tolist()) == (True, False, [0, 1])
        assert ill.covariate_names == ("centre=1", "centre=2", "age")


CLEAN = "FID IID bmi age|0 a 20.5 31|0 b 22.25 45|0 c NA 52|0 d 30 28|0 e 27.5 60|0 f 21 33|"
LINES = CLEAN.replace("|", "\n")
SAVED = {
    "tabs and CRLF": LINES.replace(" ", "\t").replace("\n", "\r\n").encode(),
    "CSV with a mark": LINES.replace(" ", ",").replace("NA", "").encode("utf-8-sig"),
    "European CSV": LINES.replace(" ", ";").replace(".", ",").replace("\n", "\r\n").encode(),
    "Unicode text": LINES.replace(" ", "\t").replace("\n", "\r\n").encode("utf-16"),
    "quoted": "".join('"' + '","'.join(r.split()) + '"\n' for r in LINES.splitlines()).encode(),
    "title, blank rows": ("Cohort,,,\n,,,\n" + LINES.replace(" ", ",") + ",,,\n\n").encode(),
    "other case": LINES.replace("FID IID bmi age", "fid iid BMI Age").encode(),
    "gzip": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("dialect", SAVED)
def test_saved_tables_give_the_clean_result(read, dialect):
    found = read(SAVED[dialect], SAVED[dialect], pheno_name="bmi")
    assert_values(found, [20.5, 22.25, NAN, 30, 27.5, 21])
    assert found.traits[0].covariates.ravel().tolist() == [31, 45, 28, 60, 33]


Y = column("1.5 2 3 4 7 9")


def test_covariates_from_several_files(read):
    centres, ages = column("x y x z x y", "centre"), column("30 -9 41 52 33 NA", "age")
    found = read(Y, centres, ages)
    assert found.traits[0].covariate_names == ("centre=z", "age")
    assert found.traits[0].covariates.tolist() == [[0, 30], [0, 41], [1, 52], [0, 33]]
    assert found.notes == ["2 people are left out of y for lack of age."]


def test_numbers_as_labels(read):
    found = read(Y, column("1 2 1 3 1 2", "centre"), categorical="CENTRE").traits[0]
    assert found.covariate_names == ("centre=2", "centre=3")
    assert found.covariates.T.tolist() == [[0, 1, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0]]


def test_collinear_and_constant_covariates_are_named_and_dropped(read):
    columns = {"age": "3 4 9 5 6 1", "born": "1997 1996 1991 1995 1994 1999", "k": ".1 " * 6}
    found = read(Y, *(column(values, name) for name, values in columns.items()))
    assert found.traits[0].covariate_names == ("age",)
    assert found.notes[0].endswith("constant or collinear with earlier ones: born, k.")


def test_separation_has_a_reason(read):
    status = column("1 1 1 2 2 2")
    for values in ("1 2 3 4 5 6", "u u u v w w"):
        with pytest.raises(InputError, match="x separates the cases of y"):
            read(status, column(values, "x"))
    assert "2 people are in levels of x" in read(status, column("u u u u w w", "x")).notes[0]


@pytest.mark.parametrize(
    ("covars", "message"),
    [
        ([column("1 2 3 4 5 six", "x")], "line 7: x is 'six'.*--categorical"),
        ([column("1 2 3 4 5 6", "x")] * 2, "both have x"),
        ([Y], "no column besides the traits"),
        ([column("NA " * 6, "x")], "6 people are left out of y for lack of x"),
    ],
)
def test_bad_covariates(read, covars, message):
    with pytest.raises(InputError, match=message):
        read(Y, *covars)


def test_too_many_levels_are_refused(read):
    ids = [f"p{number}" for number in range(400)]
    table = "IID y name|" + "|".join(f"{name} {name[1:]} x{name}" for name in ids)
    with pytest.raises(InputError, match="limit is 300. name alone has 400 levels"):
        read(table, table, samples=people(" ".join(ids)), pheno_name="y")


def test_traits_in_memory_are_checked():
    ages = np.array([[3, 1, NAN, 1, 5, 2.0]]).T
    trait = Trait("y", np.array([0, 1, 1, 0, 1, 0]), True, ages, ("age",))
    found = read_traits(SIX, None, TraitOptions(), [trait]).of()
    assert found.people.tolist() == [0, 1, 3, 4, 5]
    for values, message in (([1, 2] * 3, "0, 1 or NaN"), ([0, 1], "each of the study's 6")):
        with pytest.raises(InputError, match=message):
            read_traits(SIX, None, TraitOptions(), [Trait("y", np.array(values), True)])
