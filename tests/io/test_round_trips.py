"""Whatever is written comes back, in every format."""

import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladescan.core.region import Region
from cladescan.io import runs, tabix
from cladescan.io.fields import read_number
from cladescan.io.source import open_genotypes
from tests.naive import genotype_files as files
from tests.naive.genotype_files import random_study, read_all

ENDINGS = [*files.WRITERS, "vcf.gz", "bcf", "pgen"]
PHASED = {"vcf", "vcf.gz", "bcf", "pgen", "haps", "hap"}
seeds = st.integers(0, 10**6)
studies = st.builds(random_study, seeds, st.integers(1, 20), st.integers(1, 20))


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=12)
@given(studies, st.integers(1, 3000), st.integers(0, 6000), seeds)
def test_any_region_and_people(write, tmp_path_factory, ending, study, start, length, seed):
    source = open_genotypes(write(tmp_path_factory.mktemp("trip"), ending, study))
    assert list(source.samples.iid) == list(study.samples.iid)
    people = np.random.default_rng(seed).permutation(len(study.samples))[seed % 2 :]
    region = Region("chr20", start, start + length)
    found = pickle.loads(pickle.dumps(source)).read(region, people)
    wanted = study.take(region.holds(study.variants.pos)).take_people(people)
    assert list(found.variants.id) == list(wanted.variants.id)
    assert list(found.variants.pos) == list(wanted.variants.pos)
    calls = wanted.calls
    if ending == "ped":  # It names only the alleles that occur, the commonest as REF.
        turned = (found.variants.ref != wanted.variants.ref)[:, None]
        calls = np.where(turned & (calls >= 0), 2 - calls, calls)
    else:
        assert list(found.variants.alt) == list(wanted.variants.alt)
    assert np.array_equal(found.calls, calls)
    assert found.dosages is None
    if (found.calls == 1).any():
        assert np.array_equal(found.haplotypes, wanted.haplotypes if ending in PHASED else None)


@pytest.mark.parametrize("ending", ["vcf", "gen", "haps", "hap", "ped"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data + b"\n \n",
        lambda data: data if b"#CHROM" in data else data.replace(b" ", b"\t"),
        lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    ],
    ids=["crlf", "bom", "no last newline", "blank lines", "tabs", "gzip"],
)
def test_text_as_users_save_it(write, tmp_path, ending, saved):
    path = write(tmp_path, ending, random_study(1))
    clean = read_all(open_genotypes(path))
    for file in tmp_path.iterdir():
        file.write_bytes(saved(file.read_bytes()))
    found = read_all(open_genotypes(path))
    assert found.variants.chrom == clean.variants.chrom
    assert list(found.samples.iid) == list(clean.samples.iid)
    assert np.array_equal(found.calls, clean.calls)


@pytest.mark.parametrize("kind", ["plain", "gzip", "bgzip", "tbi", "csi", "bcf", "pgen", "bgen"])
def test_threads_read_regions_of_a_long_file(write, run, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(runs, "RUN_BYTES", 100_000)
    monkeypatch.setattr(tabix, "SPACING_BYTES", 5_000)
    study = random_study(2, sites=1500, people=80)
    ending = {"plain": "vcf", "gzip": "vcf"}.get(kind, kind if kind in ENDINGS else "vcf.gz")
    path = write(tmp_path, ending, study)
    if kind == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    if kind in ("tbi", "csi", "bcf"):
        run("bcftools", "index", "--tbi" if kind == "tbi" else "--csi", path)
    source, pos = open_genotypes(path), study.variants.pos
    assert source.span("20") == Region("20", pos[0], pos[-1])
    bounds = np.sort(np.random.default_rng(0).choice(pos, (30, 2)))
    regions = [Region("20", *pair) for pair in bounds.tolist()]
    with ThreadPoolExecutor(3) as pool:
        for region, found in zip(regions, pool.map(source.read, regions), strict=True):
            assert np.array_equal(found.calls, study.calls[region.holds(pos)])


@settings(max_examples=25)
@given(studies, st.integers(1, 32), st.integers(0, 2), st.booleans(), st.integers(1, 3), seeds)
def test_bgen_at_any_depth(tmp_path_factory, study, bits, compression, phased, alts, seed):
    copies = [
        np.bincount([a, b], minlength=alts + 1) for b in range(alts + 1) for a in range(b + 1)
    ]
    shape = (*study.calls.shape, 2) if phased else study.calls.shape
    width, most = alts + 1 if phased else len(copies), 2**bits - 1
    stored = np.random.default_rng(seed).multinomial(most, np.full(width, 1 / width), shape)
    names = np.full(len(study.calls), ",".join("XYZ"[:alts]), object)
    study = replace(study, variants=replace(study.variants, alt=names))
    path = tmp_path_factory.mktemp("depth") / "study.bgen"
    files.write_bgen(path, study, stored[..., :-1], bits, compression, phased)
    expected = (stored.sum(2) if phased else stored @ np.array(copies))[..., 1:] / most
    expected[study.calls < 0] = np.nan
    found = read_all(open_genotypes(path)).expected_counts()
    np.testing.assert_allclose(found, expected.swapaxes(1, 2).reshape(found.shape), atol=1e-5)


@settings(max_examples=15)
@given(studies, seeds, st.sampled_from(["vcf", "bcf", "pgen"]))
def test_multiallelic_calls(run, tmp_path_factory, study, seed, ending):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("multi")
    alts = rng.choice([1, 2, 11], len(study.calls))
    cells = [
        [rng.choice(["/", "|"]).join(rng.choice([".", *range(n + 1)], 2)) for _ in study.calls[0]]
        for n in alts
    ]
    names = np.array([",".join("T" * (i + 1) for i in range(n)) for n in alts], object)
    study = replace(study, variants=replace(study.variants, alt=names))
    path = files.write_vcf(folder / "study.vcf", study, cells)
    if ending == "bcf":
        run("bcftools", "view", "-Ob", "-o", folder / "study.bcf", path)
    if ending == "pgen":
        run(
            "plink2",
            "--vcf",
            path,
            "--vcf-half-call",
            "m",
            "--make-pgen",
            "--out",
            folder / "study",
        )
    expected = [
        row for line, n in zip(cells, alts, strict=True) for row in files.vcf_calls(line, n)
    ]
    assert read_all(open_genotypes(folder / f"study.{ending}")).calls.tolist() == expected


@given(st.floats(-1e6, 1e6), st.sampled_from(["{!r}", "{:.3f}", "{:e}", "{:G}", "{:.0f}"]))
def test_numbers(value, layout):
    text = layout.format(value)
    found, end = read_number(np.frombuffer(f"{text}\n".encode(), np.uint8), 0)
    assert end == len(text)
    assert found == pytest.approx(float(text), rel=1e-12, abs=1e-30)


@given(studies)
def test_genotypes_in_memory(study):
    assert np.array_equal(read_all(open_genotypes(study)).haplotypes, study.haplotypes)
    unphased = read_all(open_genotypes(replace(study, haplotypes=None)))
    assert unphased.haplotypes is None
    assert np.array_equal(unphased.calls, study.calls)
