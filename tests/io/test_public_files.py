"""Files that other tools wrote, against what bcftools and PLINK 2 read from them."""

import re

import numpy as np
import pytest

from cladescan.core.errors import InputError
from cladescan.io.source import open_genotypes
from tests.naive.genotype_files import read_all, vcf_calls

BGEN, QCTOOL = "bgen/example.sample", "oxford_gen/qctool_test.sample"
BCFTOOLS = "oxford_gen/bcftools_convert.gs.gt.samples"
# Each file, with its sample file if that has another prefix.
READ = {
    **dict.fromkeys([f"bgen/example.{kind}.bgen" for kind in ("3bits", "8bits", "16bits")], BGEN),
    "bgen/example.16bits.zstd.bgen": None,
    "bgen/example.v11.bgen": BGEN,
    "bgen/example.gen.gz": BGEN,
    "bgen/haplotypes.bgen": None,
    "oxford_gen/bcftools_convert.gs.gt.ids.3N6.gen": BCFTOOLS,
    "oxford_gen/bcftools_convert.gs.gt.ids.gen": BCFTOOLS,
    "oxford_gen/example.chr22.study.gens": "oxford_gen/example.study.samples",
    "oxford_gen/qctool_test.gen": None,
    "oxford_gen/qctool_test.v1.1.bgen": "oxford_gen/qctool_test.windows.sample",
    "oxford_gen/qctool_test.v12.bgen": QCTOOL,
    "plink/EUR_test.bed": None,
    "plink/chr21_phase3_start.pgen": None,
    "plink/toy.ped": None,
    "shapeit_haps/eagle_phased.haps.gz": None,
    "impute_hap_legend/derived_IL23R.hap.gz": None,
}
NOT_DIPLOID = [
    "bgen/complex.bgen",
    "impute_hap_legend/bcftools_convert.hls.haps",
    "shapeit_haps/bcftools_convert.hs.hap",
]


@pytest.fixture(scope="module")
def formats(shared):
    return shared / "data" / "formats"


def test_every_genotype_file_is_covered(formats):
    names = {str(path.relative_to(formats)) for path in formats.rglob("*")}
    found = {name for name in names if re.search(r"\.(b?gens?|haps?|bed|pgen|ped)(\.gz)?$", name)}
    assert found == {*READ, *NOT_DIPLOID, "bgen/haplotypes.haps"}


def plink_input(path, people, folder):
    """PLINK 2's arguments. It is given a sample file of its own, since it takes few kinds."""
    sample = folder / "plain.sample"
    sample.write_text(
        "ID_1 ID_2 missing sex\n0 0 0 D\n" + "".join(f"{i} {i} 0 2\n" for i in range(1, people + 1))
    )
    name = path.name.removesuffix(".gz")
    prefix = path.with_name(name).with_suffix("")
    if name.endswith(".bgen"):
        named = "example" in name and "v11" not in name or "haplotypes" in name
        extra = ["--oxford-single-chr", "1"] if "v1.1" in name else []
        return ["--bgen", path, "ref-first", *extra, *([] if named else ["--sample", sample])]
    if name.endswith((".gen", ".gens")):
        return ["--gen", path, "ref-first", "--sample", sample, "--oxford-single-chr", "1"]
    return {
        ".bed": ["--bfile", prefix],
        ".pgen": ["--pfile", prefix, "vzs"],
        ".ped": ["--pedmap", prefix],
        ".haps": ["--haps", path, "ref-first", "--sample", sample],
        ".hap": ["--haps", path, "ref-first", "--legend", f"{prefix}.legend.gz", "1"],
    }[name[name.rindex(".") :]]


@pytest.mark.parametrize("name", READ)
def test_dosages_and_phase_are_plinks(formats, run, tmp_path, name):
    ours = read_all(open_genotypes(formats / name, READ[name] and formats / READ[name]))
    out = tmp_path / "peer"
    given = plink_input(formats / name, len(ours.samples), tmp_path)
    run("plink2", *given, "--make-pgen", "--sort-vars", "--out", out)
    run("plink2", "--pfile", out, "--export", "vcf", "vcf-dosage=DS-force", "--out", out)
    lines = out.with_suffix(".vcf").read_text().splitlines()
    sites, dosages, calls = [], [], []
    for fields in (line.split("\t") for line in lines if not line.startswith("#")):
        alts = fields[4].split(",")
        sites += [(int(fields[1]), fields[3], alt) for alt in alts]
        calls += [[cell.split(":")[0] for cell in fields[9:]]] * len(alts)
        if len(alts) > 1:
            dosages += vcf_calls(fields[9:], len(alts))
        else:
            dosages.append(
                [float(f"{cell}:.".split(":")[1].rstrip(".") or -1) for cell in fields[9:]]
            )
    v = ours.variants
    assert list(zip(v.pos, v.ref, v.alt, strict=True)) == sites
    np.testing.assert_allclose(np.nan_to_num(ours.expected_counts(), nan=-1), dosages, atol=1.1e-3)
    assert (ours.haplotypes is not None) == any("1|0" in row for row in calls)
    if ours.haplotypes is not None:
        simple = np.array([[site[0] for site in sites].count(pos) == 1 for pos in v.pos])
        first = np.array([[call[0] == "1" for call in row] for row in calls])
        # Which of a person's haplotypes comes first means nothing.
        assert any(((ours.haplotypes[..., i] == 1) == first)[simple].all() for i in (0, 1))


def test_six_column_haps_equal_their_bgen(formats):
    text = read_all(
        open_genotypes(formats / "bgen/haplotypes.haps", formats / "bgen/complex.sample")
    )
    binary = read_all(open_genotypes(formats / "bgen/haplotypes.bgen"))
    assert np.array_equal(text.haplotypes, binary.haplotypes)


@pytest.mark.parametrize("name", NOT_DIPLOID)
def test_haploid_calls_are_refused(formats, name):
    with pytest.raises(InputError, match="not diploid"):
        read_all(open_genotypes(formats / name))


def bcftools_rows(run, path):
    """Each record's chromosome, position, REF and ALT, and each person's GT, DS and GP."""
    layout = r"%CHROM\t%POS\t%REF\t%ALT[\t%GT:%DS:%GP]\n"
    printed = run("bcftools", "query", "-u", "-f", layout, path)
    return [line.split("\t") for line in printed.splitlines()]


def expected_dosage(cell, allele, alts):
    dosages = cell.split(":")[1].split(",")
    if allele <= len(dosages) and dosages[allele - 1] != ".":
        return float(dosages[allele - 1])
    return vcf_calls([cell], alts)[allele - 1][0]


def test_vcf_files_are_read_as_by_bcftools_or_refused_truly(formats, run):
    outcomes = []
    for path in sorted([*formats.rglob("*.vcf"), *formats.rglob("*.vcf.gz")]):
        try:
            source = open_genotypes(path)
            ours = read_all(source)
        except InputError as error:
            records = [line for line in path.read_text().splitlines() if line[:1] != "#"]
            calls = [c.split(":")[0] for r in records if "\tGT" in r for c in r.split("\t")[9:]]
            haploid = any(len(re.split("[/|]", call)) != 2 for call in calls)
            assert ("not diploid" if haploid else "no genotypes") in str(error), path
            assert haploid or not calls, path
            outcomes.append("refused")
            continue
        rows = sorted(bcftools_rows(run, path), key=lambda r: source.chromosomes().index(r[0]))
        sites, dosages = [], []
        for _, pos, ref, alts, *cells in rows:
            for allele, alt in enumerate(alts.split(","), 1):
                sites.append((int(pos), ref, alt))
                dosages.append([expected_dosage(c, allele, alts.count(",") + 1) for c in cells])
        v = ours.variants
        assert list(zip(v.pos, v.ref, v.alt, strict=True)) == sites, path
        found = np.nan_to_num(ours.expected_counts(), nan=-1)
        np.testing.assert_allclose(found, dosages, atol=1e-6, err_msg=str(path))
        outcomes.append("read")
    assert (outcomes.count("read"), len(outcomes)) == (39, 78)
