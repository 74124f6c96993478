import gzip
import json
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import cladescan
from cladescan import InputError, Trait
from cladescan.io.source import open_genotypes
from tests.example_files import example, inputs, replanted

NEUTRAL = 1, 1


def run(*given, **options):
    return cladescan.locus(
        **inputs(*given), **{"region": example().locus, "null_draws": 400, **options}
    )


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    names = [example().panel.variants.id[site.row] for site in example().causal]
    return run(out=tmp_path_factory.mktemp("locus"), export="bgen", color_by=names)


def test_two_planted_alleles_are_found_on_their_haplotypes(found):
    data, saved = example(), json.loads((found.out / "locus.json").read_text())
    assert (saved["verdict"], saved["heterogeneous"]) == ("several", True)
    assert saved["p_heterogeneity"] <= 0.05
    assert list(saved["log10_bf"]) == ["1", "2", "3"]
    assert sum(saved["posterior"].values()) == pytest.approx(1)
    assert saved["focal_pos"] == found.scan.sort("log10_bf2")["pos"][-1]
    mutations = sorted(saved["mutations"], key=lambda mutation: mutation["frequency"])
    for site, mutation in zip(data.causal, mutations, strict=True):
        carriers = np.array(data.panel.samples.haplotype_names)[data.panel.haplotypes[site.row] > 0]
        assert len(set(carriers) ^ set(mutation["panel_carriers"])) <= 2
        assert mutation["ci_low"] < site.het_risk < mutation["ci_high"]
        assert mutation["explained_by"] and mutation["tag_snps"][0]["r2"] > 0.9
    for name in ("locus.png", "locus.pdf", "report.html", "focal.nwk"):
        assert (found.out / name).stat().st_size > 1000


def test_chances_of_carrying_agree_with_frequencies(found):
    table = pl.read_csv(found.out / "carriers.tsv", separator="\t")
    assert table["IID"].to_list() == example().study.samples.iid.tolist()
    for number, mutation in enumerate(found.mutations, 1):
        expected = 1 - (1 - mutation.frequency) ** 2
        assert table[f"mutation_{number}"].mean() == pytest.approx(expected, abs=0.015)
    assert found.counts.filter(model="larger")["cases"].sum() == pytest.approx(4000, rel=0.01)


def test_plink_reads_the_export_and_agrees_with_our_fit(found, program, tmp_path):
    files = [found.out / "branches.bgen", "ref-first", "--sample", found.out / "branches.sample"]
    command = [program("plink2"), "--bgen", *files, "--glm", "allow-no-covars", "omit-ref"]
    subprocess.run(
        [*command, "--threads", "1", "--out", tmp_path / "p"], check=True, capture_output=True
    )
    [fits] = (pl.read_csv(f, separator="\t", null_values="NA") for f in tmp_path.glob("p.*.glm.*"))
    assert len(fits) == 238
    [mutation] = found.one
    exported = open_genotypes(found.out / "branches.bgen").read(cladescan.Region("1"))
    dosage = exported.dosages[list(exported.variants.id).index(f"branch{mutation.focal_branch}")]
    textbook = sm.Logit(example().trait.values, sm.add_constant(dosage)).fit(disp=0)
    plinks = fits.filter(ID=f"branch{mutation.focal_branch}")["OR"].item()
    assert np.log(plinks) == pytest.approx(textbook.params[1], abs=2e-3)

    alone = run(*replanted(NEUTRAL, (1.8, 3.24)), out=tmp_path / "one", export="gen", report=False)
    with gzip.open(alone.out / "branches.gen.gz", "rt") as file:
        assert [len(line.split()) for line in file] == [6 + 3 * 4000] * 238
    files = [
        "--gen",
        alone.out / "branches.gen.gz",
        "ref-first",
        "--sample",
        alone.out / "branches.sample",
    ]
    command = [program("plink2"), *files, *command[6:], "--threads", "1", "--out", tmp_path / "q"]
    subprocess.run(command, check=True, capture_output=True)
    [fits] = (pl.read_csv(f, separator="\t", null_values="NA") for f in tmp_path.glob("q.*.glm.*"))
    plinks = fits.filter(ID=f"branch{alone.one[0].focal_branch}")["OR"].item()
    assert np.exp(alone.one[0].beta) == pytest.approx(plinks, rel=0.04)


@pytest.mark.parametrize(
    "risks", [(3, 9), (1, 6), (2.5, 2.5)], ids=["strong", "recessive", "dominant"]
)
def test_one_allele_is_not_called_two(risks):
    result = run(*replanted(NEUTRAL, risks))
    assert (result.verdict, len(result.mutations)) == ("one_suffices", 1)
    assert 0 < result.unseen[0.2] < result.unseen[0.02]
    assert "could be unseen" in result.sentence


def test_no_effect_gives_no_association():
    result = run(*replanted(), model="counts")
    assert (result.verdict, result.heterogeneous) == ("none", False)
    assert max(result.log10_bf.values()) < 1.5


@pytest.mark.parametrize(("offset", "miscalled"), [(15_000, 1300), (3000, 700)])
def test_a_snp_miscalled_in_cases_is_not_a_second_allele(offset, miscalled):
    study, trait = replanted(NEUTRAL, (2, 4))
    lead = example().panel.variants.pos[example().causal[1].row]
    row, calls = abs(study.variants.pos - lead - offset).argmin(), study.calls.copy()
    calls[row, :miscalled] = 2 * (calls[row].mean() < 1)
    result = run(replace(study, calls=calls), trait)
    assert (result.verdict, result.left_out) == ("one_suffices", [study.variants.id[row]])
    assert study.variants.id[row] in result.sentence
    assert np.exp(result.one[0].beta) == pytest.approx(2, rel=0.15)


def test_conditioning_on_one_allele_leaves_the_other():
    data = example()
    rare, common = (data.panel.variants.id[site.row] for site in data.causal)
    result = run(condition=[common])
    assert result.verdict == "one_suffices"
    assert result.one[0].frequency < 0.1
    assert run(condition=[rare, common]).verdict == "none"


def test_a_quantitative_trait_has_betas_in_its_own_units(found):
    carries = found.carriers["mutation_1"].to_numpy()
    height = 170 + 4 * carries + 6 * np.random.default_rng(1).normal(size=4000)
    height[::10] = np.nan
    result = run(None, Trait("height", height, False), tree_samples=2, max_mutations=2)
    [mutation] = result.as_dict()["mutations"]
    assert "odds_ratio" not in mutation and mutation["beta"] == pytest.approx(3.8, abs=0.8)
    assert mutation["tree_support"] >= 0.5
    assert result.plot().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": None}, "--region"),
        ({"region": "1:500100-500200"}, "no multiple of --spacing"),
        ({"export": "bgen"}, "needs --out"),
        ({"color_by": ["rs0"]}, "no such SNP"),
        ({"condition": ["rs0"]}, "no SNP of the study"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_several_traits_are_refused_with_their_names():
    trait = example().trait
    with pytest.raises(InputError, match="disease.*other.*--pheno-name"):
        run(None, trait, replace(trait, name="other"))
