import json
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import cladescan
from cladescan import InputError, Panel, Samples, Study, Trait, Variants
from cladescan.cli import main
from cladescan.options.haplotypes import HaplotypeOptions
from cladescan.workflows.haplotype_graph import open_graph
from cladescan.workflows.haplotype_inputs import open_inputs
from validation.haplotype_peers import haplo_em
from validation.haplotype_studies import grid_study

QUICK = {"compare": False, "threads": 1}


def sites(count, spacing=1000):
    ids = np.array([f"rs{number}" for number in range(1, count + 1)], object)
    ref, alt = np.full(count, "A", object), np.full(count, "G", object)
    return Variants("20", spacing * np.arange(1, count + 1), ids, ref, alt)


def people(count):
    return Samples(np.array([f"person{number}" for number in range(count)], object))


def phased_study(variants, pairs):
    return Study(variants, people(pairs.shape[1]), pairs.sum(axis=2, dtype=np.int8), pairs)


@pytest.fixture(scope="module")
def snps():
    """Six independent SNPs. G at both rs4 and rs5, on one chromosome, raises the risk."""
    rng = np.random.default_rng(1)
    pairs = rng.integers(2, size=(6, 1200, 2), dtype=np.int8)
    ill = rng.random(1200) < expit(np.sum(pairs[3] & pairs[4], axis=1) - 0.5)
    return phased_study(sites(6), pairs), [Trait("ill", ill.astype(float), True)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The command on the paper's scenario, with a covariate and awkward names."""
    folder = tmp_path_factory.mktemp("haplotypes")
    table = grid_study(700, -2, 1).table().rename({"y": "<b>$y$"})
    table = table.with_columns(id=people(700).iid.astype(str), sex=np.arange(700) % 2)
    table.write_csv(folder / "table.csv")
    given = ["--pheno-name", "<b>$y$", "--covar-name", "sex", "--phased", "--threads", "1"]
    main(["haplotypes", str(folder / "table.csv"), *given, "--out", str(folder / "out")])
    return folder / "out"


def test_the_command_recovers_the_papers_clusters(folder):
    table = pl.read_csv(folder / "haplotypes.tsv", separator="\t")
    assert table.columns[:6] == ["haplotype", "count", "effect", "ci_low", "ci_high", "cluster"]
    assert set(table.filter(cluster=1)["haplotype"]) == {"1-1", "1-2", "2-1", "2-2"}
    assert table["count"].sum() == 1400
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["verdict"] == "effect" and summary["log10_bf"] > 5
    assert not summary["bf_is_bound"] and sum(summary["p_clusters"].values()) == pytest.approx(1)
    assert summary["max_rhat"] < 1.01 and summary["min_ess"] > 400


def test_the_report_escapes_names_and_holds_no_ids(folder):
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;$y$" in page and "<b>$y$" not in page and page.count("<img") == 3
    assert "person1" not in page + (folder / "run.json").read_text()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("name", "model"), [("draws.nc", "potts"), ("draws_car.nc", "car")])
def test_arviz_loads_the_draws(folder, name, model):
    import arviz

    posterior = arviz.from_netcdf(folder / name).posterior
    table = pl.read_csv(folder / "haplotypes.tsv", separator="\t")
    means = posterior["effect"].sel(haplotype=table["haplotype"].to_list()).mean(("chain", "draw"))
    assert means.values == pytest.approx(table[f"{model}_effect"].to_numpy(), abs=1e-4)
    assert posterior["slope"].covariate.values.tolist() == ["sex"]
    assert float(arviz.rhat(posterior[["effect"]])["effect"].max()) < 1.01


def test_an_unconverged_run_says_so_first_and_gives_no_verdict(tmp_path):
    table = grid_study(700, -2, 1).table()
    result = cladescan.haplotypes(table, pheno_name="y", max_sweeps=60, out=tmp_path, **QUICK)
    assert result.summary().startswith("NOT CONVERGED") and result.verdict is None
    assert "differ in risk" not in result.summary() + (tmp_path / "report.html").read_text()


def test_windows_find_the_markers_that_matter_whatever_the_threads(snps):
    study, traits = snps
    one, two = (
        cladescan.haplotypes(study, traits=traits, window=2, compare=False, threads=threads)
        for threads in (1, 2)
    )
    assert one.markers == ("rs4", "rs5")
    assert one.haplotypes.filter(cluster=2)["haplotype"].to_list() == ["G-G"]
    assert one.windows["start"].to_list() == [1000, 2000, 3000, 4000, 5000]
    assert one.windows["log10_bf"][0] < 1 < one.log10_bf_region < one.log10_bf
    assert_frame_equal(one.windows, two.windows)


def test_unknown_phase_widens_the_intervals_without_shrinking_the_effect(snps):
    study, traits = snps
    known, unknown = (
        cladescan.haplotypes(given, traits=traits, markers=["rs4", "20:5000"], model="car")
        .haplotypes.filter(haplotype="G-G")
        .row(0, named=True)
        for given in (study, replace(study, haplotypes=None))
    )
    assert unknown["ci_low"] < 0.75 < unknown["ci_high"]  # 1 against the other three quarters.
    assert unknown["ci_high"] - unknown["ci_low"] > known["ci_high"] - known["ci_low"]


def test_genotype_files_and_tables_agree(snps, tmp_path, program):
    study, traits = snps
    columns = {"IID": study.samples.iid.tolist(), "ill": traits[0].values + 1}
    pl.DataFrame(columns).write_csv(tmp_path / "traits.tsv", separator="\t")
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=20>"]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".replace(" ", "\t"))
    lines[-1] += "\t" + "\t".join(study.samples.iid)
    for row, pairs in enumerate(study.haplotypes, 1):
        calls = [f"{one}/{other}" for one, other in pairs]
        lines.append("\t".join(["20", f"{row}000", f"rs{row}", *"AG...", "GT", *calls]))
        for copy in (0, 1):
            columns[f"rs{row}.a{copy + 1}"] = np.array([*"AG"])[pairs[:, copy]]
    (tmp_path / "s.vcf").write_text("\n".join(lines) + "\n")
    convert = ["--vcf", tmp_path / "s.vcf", "--make-bed", "--out", tmp_path / "s"]
    subprocess.run([program("plink2"), *convert], check=True, capture_output=True)

    expected = cladescan.haplotypes(
        pl.DataFrame(columns), markers="rs4,rs5", pheno_name="ill", **QUICK
    )
    for name in ("s.vcf", "s.bed"):
        where = {"region": "chr20:3500-5000", "pheno": tmp_path / "traits.tsv"}
        found = cladescan.haplotypes(tmp_path / name, **where, **QUICK)
        assert_frame_equal(found.haplotypes, expected.haplotypes)


def test_the_genealogy_links_haplotypes_that_their_own_alleles_do_not():
    # Four haplotypes at two SNPs; the flanks make relatives of the two that share no allele.
    rng = np.random.default_rng(1)
    founders = rng.integers(2, size=(2, 200))[[0, 0, 1, 1]] ^ (rng.random((4, 200)) < 0.1)
    founders[:, 100:102] = [[0, 0], [1, 1], [0, 1], [1, 0]]
    variants = sites(200, 100)
    panel = Panel(
        variants, np.repeat(founders, 10, axis=0).T.astype(np.uint8, order="C"), people(20)
    )
    pairs = founders[rng.integers(4, size=(100, 2))].transpose(2, 0, 1).astype(np.int8)
    # The study counts the other allele at the second SNP.
    ref, alt = variants.ref.copy(), variants.alt.copy()
    ref[101], alt[101], pairs[101] = "G", "A", 1 - pairs[101]
    study = phased_study(replace(variants, ref=ref, alt=alt), pairs)
    options = HaplotypeOptions(markers=("rs101", "rs102"), graph="genealogy", cm_per_mb=1)
    inputs = open_inputs(study, [Trait("y", np.arange(100) % 2.0, True)], options)
    haplotypes = np.array([[0, 1], [1, 0], [0, 0], [1, 1]])
    assert inputs.markers.spell(haplotypes) == ("A-A", "G-G", "A-G", "G-A")
    weights = open_graph(inputs, panel, None, options)(inputs.markers, haplotypes)
    assert weights.argmax(axis=1).tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize(
    "options",
    [
        {"prior": "paper", "graph": "shared-allele"},
        {"cluster_prior": "poisson", "graph": "allele-count", "model": "bym"},
        {"graph": "genealogy", "cm_per_mb": 1},
    ],
)
def test_other_priors_and_graphs_find_a_strong_effect(snps, options):
    study, traits = snps
    result = cladescan.haplotypes(study, traits=traits, markers=["rs4", "rs5"], **QUICK | options)
    assert result.verdict == "effect"
    assert result.haplotypes.filter(cluster=2)["haplotype"].to_list() == ["G-G"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"markers": ["rs4", "rs99"]}, "has no marker rs99"),
        ({"region": "20:7000-8000"}, "no marker in 20:7000-8000; it covers 20:1000-6000"),
        ({"missing_allele": 0}, "--missing-allele is for tables"),
        ({"cm_per_mb": 1}, "only used with --graph genealogy"),
        ({"step": 2}, "needs --window"),
        ({"traits": [Trait("height", np.arange(1200.0), False)]}, "height is quantitative"),
    ],
)
def test_bad_requests_on_genotypes(snps, options, message):
    with pytest.raises(InputError, match=message):
        cladescan.haplotypes(snps[0], **{"traits": snps[1]} | options)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"pheno_name": ()}, "with --pheno-name"),
        ({}, {"markers": "C"}, "no marker 'C'; it has A, B"),
        ({}, {"region": "20"}, "--region is for genotype files"),
        ({}, {"keep": "ids.txt"}, "--keep is joined by ID"),
        ({}, {"graph": "genealogy"}, "needs positions"),
        ({"ID": 7}, {}, "lists 7 more than once"),
        ({"A.a1": 1, "A.a2": 1}, {"markers": "A"}, "Everyone has the same haplotype"),
        ({"A.a1": None, "A.a2": None}, {}, "Nobody analysed has an allele at A"),
    ],
)
def test_bad_requests_on_tables(changes, options, message):
    table = grid_study(50, 0, 1).table().with_columns(**changes)
    with pytest.raises(InputError, match=message):
        cladescan.haplotypes(table, **{"pheno_name": "y"} | options)


def test_apoe_allele_four_is_riskiest_and_frequencies_match_haplo_stats(shared, program):
    program("Rscript")
    table = shared / "data" / "apoe_alzheimer" / "genotypes.tsv"
    found = cladescan.haplotypes(table, pheno_name="y", case_code="2", **QUICK).haplotypes
    assert set(found.top_k(2, by="effect")["haplotype"]) == {"4-1", "4-2"}
    ours = dict(found.select("haplotype", "frequency").rows())
    assert ours == pytest.approx(haplo_em(table, ["apoe", "apoc"]), abs=0.002)
