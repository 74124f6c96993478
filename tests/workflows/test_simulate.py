import json
import subprocess

import numpy as np
import pytest
from cyvcf2 import VCF
from pgenlib import PgenReader

from cladescan import GeneticMap, InputError, Panel, Samples, Variants, simulate
from cladescan.cli import main
from cladescan.workflows import simulate as workflow

SITES = [
    (100, "rs1", "A", "G", [0, 0, 0, 1, 0, 1]),
    (500, "rs2", "C", "T", [1, 0, 0, 1, 1, 0]),
    (900, "1:900:A:C", "A", "C", [0, 1, 0, 0, 0, 0]),
    (900, "rs4", "A", "T", [0, 0, 1, 0, 1, 0]),
    (20_000_000, "rs5", "G", "A", [1, 1, 0, 1, 0, 0]),
    (20_000_500, "fixed", "G", "A", [0, 0, 0, 0, 0, 0]),
]
*COLUMNS, ALLELES = zip(*SITES, strict=True)
PANEL = Panel(
    Variants("1", np.array(COLUMNS[0]), *(np.array(column, object) for column in COLUMNS[1:])),
    np.array(ALLELES, np.uint8),
    Samples(np.array(["a", "b", "c"], object)),
)


def run(**options):
    return simulate(
        **{"panel": PANEL, "map": GeneticMap.constant(1), "cases": 6, "controls": 5} | options
    )


def test_case_genotypes_follow_the_risks_across_chunks(monkeypatch):
    monkeypatch.setattr(workflow, "_CHUNK_CALLS", 1)
    result = run(cases=100_000, controls=50_000, causal=["rs5:0.5", "rs1:2:3"])
    for row, share, risks in ((0, 1 / 3, [1, 2, 3]), (4, 1 / 2, [1, 0.5, 0.25])):
        population = np.array([(1 - share) ** 2, 2 * share * (1 - share), share**2])
        for status, expected in ((0, population), (1, population * risks)):
            calls = result.study.calls[row, result.trait.values == status]
            np.testing.assert_allclose(
                np.bincount(calls) / len(calls), expected / expected.sum(), atol=0.007
            )
    assert result.causal["id"].to_list() == ["rs1", "rs5"]
    np.testing.assert_allclose(
        result.sites["case_frequency"], result.study.calls[:, :100_000].mean(axis=1) / 2
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rs2:1.5", ("rs2", 1.5, 2.25)),
        ("500:1:3", ("rs2", 1, 3)),
        ("1:500:2", ("rs2", 2, 4)),
        ("chr1:500:2:0", ("rs2", 2, 0)),
        ("1:20,000,000:.5", ("rs5", 0.5, 0.25)),
        ("1:900:A:C:2", ("1:900:A:C", 2, 4)),
        ("chr1:900:A:T:2:2", ("rs4", 2, 2)),
    ],
)
def test_every_spelling_of_a_causal_site(text, expected):
    assert run(causal=text).causal.select("id", "het_risk", "hom_risk").rows() == [expected]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"causal": "rs1"}, "is not like"),
        ({"causal": "rs1:-2"}, "is not like"),
        ({"causal": "rs1:1,5"}, "decimal point"),
        ({"causal": "rs1:nan"}, "is not like"),
        ({"causal": "rs9:2"}, "no such site"),
        ({"causal": "1:500"}, "no such site"),
        ({"causal": "rs5:2", "region": "1:1-1000"}, "no such site"),
        ({"causal": "900:2"}, "1:900:A:C or 1:900:A:T"),
        ({"causal": "fixed:2"}, "same allele"),
        ({"causal": ["rs1:2", "100:3"]}, "already causal"),
        ({"region": "1:2000-3000"}, "no sites"),
        ({"cases": 0, "controls": 0}, "nobody"),
    ],
)
def test_bad_requests_write_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(out=tmp_path / "s", **options)
    assert not list(tmp_path.iterdir())


def test_files_memory_and_phase_hold_the_same_people(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "_CHUNK_CALLS", 11)
    (tmp_path / "chip.txt").write_text("rs1\nrs4\nrs5\nabsent\n")
    design = {"causal": "rs2:3", "typed": tmp_path / "chip.txt", "seed": 4}
    held = run(**design).study
    assert held.variants.id.tolist() == ["rs1", "rs4", "rs5"]
    assert (held.calls != run(**design | {"seed": 5}).study.calls).any()

    written = run(out=tmp_path / "s.1", **design)
    calls = np.empty((3, 11), np.int8)
    PgenReader(bytes(tmp_path / "s.1.bed"), raw_sample_ct=11).read_range(0, 3, calls)
    np.testing.assert_array_equal(calls, held.calls)
    np.testing.assert_array_equal(written.study.calls, held.calls)
    assert [line[-1] for line in (tmp_path / "s.1.fam").read_text().splitlines()] == list(
        "22222211111"
    )
    (truth,) = json.loads((tmp_path / "s.1.truth.json").read_text())["causal"]
    assert (truth["pos"], truth["hom_risk"], truth["typed"]) == (500, 9, False)

    phased = run(out=tmp_path / "p.vcf.gz", phased=True, threads=2, **design)
    alleles = np.array([record.genotype.array()[:, :2] for record in VCF(tmp_path / "p.vcf.gz")])
    np.testing.assert_array_equal(alleles, phased.study.haplotypes)
    np.testing.assert_array_equal(alleles.sum(axis=2), held.calls)


def test_only_a_simulated_study_is_replaced(tmp_path):
    run(out=tmp_path / "s", phased=True)
    run(out=tmp_path / "s", phased=True)
    with pytest.raises(InputError, match="is an input"):
        run(panel=tmp_path / "s.vcf.gz", out=tmp_path / "s", phased=True)
    (tmp_path / "real.bed").write_text("precious")
    with pytest.raises(InputError, match="not a simulated study"):
        run(out=tmp_path / "real")


def test_a_study_too_large_for_memory_can_still_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "MAX_CALLS_IN_MEMORY", 50)
    with pytest.raises(InputError, match="66 genotypes"):
        run()
    assert len(run(out=tmp_path / "s").sites) == 6


def test_each_chromosome_is_simulated(tmp_path):
    header = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n"
    rows = [f"{c} {p} s{c}_{p} A G . . . GT 0|1 0|0 1|0\n" for c in (1, 2) for p in (10, 20)]
    (tmp_path / "two.vcf").write_text("".join([header, *rows]).replace(" ", "\t"))
    result = run(panel=tmp_path / "two.vcf", causal="2:20:0", controls=0)
    assert [study.variants.chrom for study in result.studies] == ["1", "2"]
    assert not result.studies[1].calls[1].any()
    assert "frequency 0.000 in cases." in result.summary()
    assert len(result.plot().axes) == 2
    with pytest.raises(InputError, match="1:20:A:G or 2:20:A:G"):
        run(panel=tmp_path / "two.vcf", causal="20:2")


def test_plink_recovers_the_planted_risk(shared, program, tmp_path):
    panel, genetic_map = (
        shared / "data/hapmap2_ceu" / f"IL23R_2Mb.{e}.gz" for e in ("vcf", "b37.gmap")
    )
    design = "--region 1:67600000-67800000 --cases 20000 --controls 20000 --causal 67705958:0.39"
    files = ["--panel", panel, "--map", genetic_map, "--out", tmp_path / "s"]
    main(["simulate", *design.split(), *map(str, files)])
    fit = "--bfile s --chr 1 --from-bp 67705958 --to-bp 67705958 --glm allow-no-covars --threads 1"
    subprocess.run([program("plink2"), *fit.split()], cwd=tmp_path, check=True, capture_output=True)
    names, values = map(str.split, next(tmp_path.glob("*.glm.*")).read_text().splitlines())
    found = dict(zip(names, values, strict=True))
    assert found["A1"] == found["ALT"]
    assert float(found["OR"]) == pytest.approx(0.39, abs=0.04)
