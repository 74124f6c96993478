"""Writers of fully called studies: PLINK 1 binary files, and phased VCF."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.genotypes import Samples, Study
from cladescan.core.threads import thread_map
from cladescan.core.traits import Trait
from cladescan.core.two_bit import pack_calls

_BGZF_BLOCK = 0xFF00
_BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")


def _write_columns(path: Path, columns: dict[str, object], header: bool = False) -> None:
    pl.DataFrame(columns).write_csv(
        path, separator="\t", include_header=header, quote_style="never"
    )


def write_plink(
    chunks: Iterable[Study], samples: Samples, trait: Trait, bed: Path, bim: Path, fam: Path
) -> None:
    """Write unrelated people of unknown sex, with ALT as allele 1; a case is 2 and a control 1."""
    names, status = samples.iid.tolist(), trait.values.astype(int) + 1
    _write_columns(fam, {"fid": names, "iid": names, "pat": 0, "mat": 0, "sex": 0, "y": status})
    with bed.open("wb") as genotypes, bim.open("w", encoding="utf-8") as variants:
        genotypes.write(b"\x6c\x1b\x01")
        for chunk in chunks:
            genotypes.write(pack_calls(chunk.calls).tobytes())
            sites = chunk.variants
            for name, pos, alt, ref in zip(sites.id, sites.pos, sites.alt, sites.ref, strict=True):
                variants.write(f"{sites.chrom}\t{name}\t0\t{pos}\t{alt}\t{ref}\n")


def _bgzf_block(text: bytes) -> bytes:
    packed = zlib.compress(text, 1, wbits=-15)
    size, check = (
        struct.pack("<H", len(packed) + 25),
        struct.pack("<II", zlib.crc32(text), len(text)),
    )
    return _BGZF_HEADER + size + packed + check


def _bgzf(text: bytes) -> bytes:
    starts = range(0, len(text), _BGZF_BLOCK)
    return b"".join(_bgzf_block(text[start : start + _BGZF_BLOCK]) for start in starts)


def _vcf_records(study: Study) -> bytes:
    assert study.haplotypes is not None
    sites, alleles = study.variants, study.haplotypes.reshape(-1, 2 * len(study.samples))
    text = alleles.astype("<u2") << 8
    text += np.tile(np.frombuffer(b"\t0|0", "<u2"), len(study.samples))
    fields = zip(sites.pos, sites.id, sites.ref, sites.alt, text, strict=True)
    return _bgzf(
        b"".join(
            f"{sites.chrom}\t{pos}\t{name}\t{ref}\t{alt}\t.\t.\t.\tGT".encode()
            + calls.tobytes()
            + b"\n"
            for pos, name, ref, alt, calls in fields
        )
    )


def write_phased(
    chunks: Iterable[Study],
    contigs: Sequence[str],
    samples: Samples,
    trait: Trait,
    vcf: Path,
    pheno: Path,
    threads: int = 1,
) -> None:
    """Write a block-compressed VCF, which tabix can index, and a PLINK 2 trait file."""
    columns = {"#IID": samples.iid.tolist(), trait.name: trait.values.astype(int) + 1}
    _write_columns(pheno, columns, header=True)
    write_vcf(chunks, contigs, samples, vcf, threads)


def write_vcf(
    chunks: Iterable[Study], contigs: Sequence[str], samples: Samples, vcf: Path, threads: int = 1
) -> None:
    """Write phased genotypes as a block-compressed VCF."""
    header = [
        "##fileformat=VCFv4.2",
        "##source=cladescan simulate",
        *(f"##contig=<ID={contig}>" for contig in contigs),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples.iid]),
    ]
    with vcf.open("wb") as file:
        file.write(_bgzf("\n".join(header).encode() + b"\n"))
        file.writelines(thread_map(_vcf_records, chunks, threads))
        file.write(_bgzf_block(b""))
