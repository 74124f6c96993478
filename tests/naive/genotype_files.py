"""Plain writers and strict readers of genotype formats, a line at a time."""

import re
import struct
import zlib

import numpy as np
import zstandard

from cladescan.core.genotypes import Samples, Study, Variants
from cladescan.core.region import Region
from cladescan.core.stacking import stack_studies


def random_study(seed, sites=12, people=9, missing=0.1, chrom="20"):
    """Simulated phased calls at SNPs and indels."""
    rng = np.random.default_rng(seed)
    pairs = (rng.random((sites, people, 2)) < rng.uniform(0.1, 0.9, (sites, 1, 1))).astype(np.int8)
    pairs[rng.random((sites, people)) < missing] = -1
    alleles = np.array([rng.permutation(["A", "C", "G", "TTA"])[:2] for _ in range(sites)], object)
    ids = np.array([f"rs{i}" for i in range(sites)], object)
    variants = Variants(chrom, rng.integers(1, 900, sites).cumsum(), ids, *alleles.T)
    samples = Samples(np.array([f"p{i}" for i in range(people)], object))
    return Study(variants, samples, np.maximum(pairs.sum(2), -1).astype(np.int8), pairs)


def read_all(source):
    return stack_studies([source.read(Region(chrom)) for chrom in source.chromosomes()])


def _sites(study):
    v = study.variants
    return list(zip([v.chrom] * len(v), v.id, v.pos, v.ref, v.alt, strict=True))


def _write(path, rows, separator=" "):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def write_sample(path, study):
    people = ([name, name, 0] for name in study.samples.iid)
    return _write(path.with_suffix(".sample"), [["ID_1 ID_2 missing"], ["0 0 0"], *people])


def write_vcf(path, study, cells=None, keys="GT"):
    if cells is None:
        cells = [[f"{a}|{b}".replace("-1", ".") for a, b in row] for row in study.haplotypes]
    header = [
        ["##fileformat=VCFv4.3"],
        [f"##contig=<ID={study.variants.chrom}>"],
        ['##FORMAT=<ID=GT,Number=1,Type=String,Description="">'],
        *(
            [f'##FORMAT=<ID={key},Number=.,Type=Float,Description="">']
            for key in ("DS", "GP", "HDS")
        ),
        ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *study.samples.iid],
    ]
    body = (
        [chrom, pos, name, ref, alt, ".", ".", ".", keys, *row]
        for (chrom, name, pos, ref, alt), row in zip(_sites(study), cells, strict=True)
    )
    return _write(path, [*header, *body], "\t")


def one_hot(study):
    return np.vstack([np.eye(3, dtype=int), [0, 0, 0]])[study.calls]


def write_gen(path, study, probabilities=None):
    write_sample(path, study)
    rows = one_hot(study) if probabilities is None else probabilities
    pairs = zip(_sites(study), rows, strict=True)
    return _write(path, ([site[0], ".", *site[1:], *row.ravel()] for site, row in pairs))


def _alleles(study):
    return [["?" if allele < 0 else allele for allele in row.ravel()] for row in study.haplotypes]


def write_haps(path, study):
    write_sample(path, study)
    return _write(path, ([*a, *b] for a, b in zip(_sites(study), _alleles(study), strict=True)))


def write_hap(path, study):
    write_sample(path, study)
    _write(path.with_suffix(".legend"), [["id position a0 a1"], *(s[1:] for s in _sites(study))])
    return _write(path, _alleles(study))


def write_ped(path, study):
    sites = _sites(study)
    _write(path.with_suffix(".map"), ([*site[:2], 0, site[2]] for site in sites))
    rows = (
        ["0", name, "0 0 0 -9"]
        + [(*site[3:], "0")[a] for site, pair in zip(sites, pairs, strict=True) for a in pair]
        for name, pairs in zip(study.samples.iid, study.haplotypes.swapaxes(0, 1), strict=True)
    )
    return _write(path, rows)


def write_bed(path, study):
    _write(
        path.with_suffix(".bim"), ([c, i, 0, p, alt, ref] for c, i, p, ref, alt in _sites(study))
    )
    _write(path.with_suffix(".fam"), (["0", name, "0 0 0 -9"] for name in study.samples.iid))
    rows = (sum((3, 2, 0, 1)[call] << 2 * i for i, call in enumerate(row)) for row in study.calls)
    width = (len(study.samples) + 3) // 4
    path.write_bytes(b"\x6c\x1b\x01" + b"".join(row.to_bytes(width, "little") for row in rows))
    return path


def write_bgen(path, study, stored=None, bits=8, compression=1, phased=False):
    """Layout 2. `stored` holds each person's integers, for each variant."""

    def text(value, size="H"):
        return struct.pack("<" + size, len(value)) + value.encode()

    people = len(study.samples)
    if stored is None:
        stored = (study.haplotypes == 0 if phased else one_hot(study)[..., :2]) * (2**bits - 1)
    names = b"".join(map(text, study.samples.iid))
    flags = compression | 2 << 2 | 1 << 31
    data = struct.pack("<4I4sI", 28 + len(names), 20, len(stored), people, b"bgen", flags)
    data += struct.pack("<2I", 8 + len(names), people) + names
    for (chrom, name, pos, ref, alt), row, calls in zip(
        _sites(study), stored, study.calls, strict=True
    ):
        alleles = [ref, *alt.split(",")]
        packed = sum(int(value) << bits * i for i, value in enumerate(row.ravel()))
        block = struct.pack("<IH2B", people, len(alleles), 2, 2)
        block += bytes([*(130 if call < 0 else 2 for call in calls), phased, bits])
        block += packed.to_bytes((row.size * bits + 7) // 8, "little")
        if compression:
            squeeze = zlib.compress if compression == 1 else zstandard.compress
            block = struct.pack("<I", len(block)) + squeeze(block)
        data += text("") + text(name) + text(chrom) + struct.pack("<IH", pos, len(alleles))
        data += b"".join(text(allele, "I") for allele in alleles)
        data += struct.pack("<I", len(block)) + block
    path.write_bytes(data)
    return path


WRITERS = {
    "vcf": write_vcf,
    "gen": write_gen,
    "haps": write_haps,
    "hap": write_hap,
    "ped": write_ped,
    "bed": write_bed,
    "bgen": write_bgen,
}


def vcf_calls(cells, alts):
    """For each ALT, each person's copies; -1 if either allele is missing."""
    pairs = [re.split("[/|]", cell.split(":")[0].lstrip("/|")) for cell in cells]
    return [
        [-1 if {".", ""} & set(pair) else list(map(int, pair)).count(allele) for pair in pairs]
        for allele in range(1, alts + 1)
    ]


def text_dosages(ending, data):
    """Copies of ALT on each line of a text format, NaN if missing. Raises on a malformed line."""
    rows = []
    lines = data.replace(b"\r\n", b"\n").decode("latin-1").split("\n")
    for line in (line for line in lines if line.strip(" \t\r")):
        fields = re.split("[ \t]+", line.strip(" \t"))
        if ending == "vcf":
            fields = line.split("\t")
            if line.startswith("#"):
                width = len(fields) - line.endswith("\t")
            else:
                fields = fields[:width] if fields[width:] == [""] else fields
                cells = fields[9:] if fields[8].split(":")[0] == "GT" else ["."] * len(fields[9:])
                rows += vcf_calls(cells, fields[4].count(",") + 1)
        elif ending == "gen":
            numbers = ["nan" if cell in (".", "-", "-.") else cell for cell in fields[6:]]
            triples = np.array(numbers, float).reshape(-1, 3)
            rows.append([p @ [0, 1, 2] / p.sum() if p.sum() > 0 else -1 for p in triples])
        else:
            codes = {"0": 0, "1": 1, "?": -3, ".": -3, "-": -3}
            alleles = [codes[cell.removesuffix("*")] for cell in fields[5 * (ending == "haps") :]]
            rows.append(np.reshape(alleles, (-1, 2)).sum(1))
    return np.where(np.array(rows) < 0, np.nan, rows)
