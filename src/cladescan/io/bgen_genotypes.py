"""The genotypes of one BGEN variant."""

import zlib

import numpy as np
import zstandard

from cladescan.core.kernel import kernel
from cladescan.io.codes import NO_CALL, NOT_DIPLOID, use_haplotype_dosages, use_probabilities

NONE, ZLIB, ZSTD = range(3)
_MISSING_BIT = 128
_MISFIT = "a variant's genotypes do not fit their header"
_MOST_BYTES_A_PERSON = 1024

# One variant's codes, dosages and P(two ALT), which start as missing.
Row = tuple[np.ndarray, ...]


def inflate(data: bytes, compression: int, size: int, people: int) -> bytes:
    """The `size` bytes that `data` holds. Raises ValueError."""
    if not 0 < size <= _MOST_BYTES_A_PERSON * people + (1 << 20):
        raise ValueError(_MISFIT)
    try:
        if compression == ZLIB:
            data = zlib.decompress(data, bufsize=size)
        elif compression == ZSTD and zstandard.frame_content_size(data) in (size, -1):
            data = zstandard.decompress(data, size)
    except (zlib.error, zstandard.ZstdError) as error:
        raise ValueError(error) from None
    if len(data) != size:
        raise ValueError(_MISFIT)
    return data


def decode_layout_1(data: bytes, row: Row) -> None:
    """Version 1.1: three probabilities a person, out of 32,768."""
    values = np.frombuffer(data, "<u2").reshape(-1, 3) / np.float32(32768)
    if not use_probabilities(values, 1, *row):
        raise ValueError("a probability is out of range")


def decode_layout_2(data: bytes, allele: int, alleles: int, row: Row) -> None:
    """Versions 1.2 and 1.3: each distribution, less its last value, in any number of bits."""
    people = len(row[0])
    counts = people.to_bytes(4, "little") + alleles.to_bytes(2, "little")
    if not data.startswith(counts) or len(data) < people + 10:
        raise ValueError(_MISFIT)
    ploidy = np.frombuffer(data, np.uint8, people, 8)
    if (ploidy & 63 != 2).any():
        row[0][:] = NOT_DIPLOID | NO_CALL
        return
    phased, bits = data[people + 8 : people + 10]
    shape = (2 * people, alleles) if phased else (people, alleles * (alleles + 1) // 2)
    count = shape[0] * (shape[1] - 1)
    if phased > 1 or not 0 < bits <= 32 or len(data) != people + 10 + (count * bits + 7) // 8:
        raise ValueError(_MISFIT)
    values = np.empty(shape, np.float32)
    _unpack(np.frombuffer(data + bytes(8), np.uint8, offset=people + 10), bits, values)
    values.reshape(people, -1)[ploidy >= _MISSING_BIT] = np.nan
    if phased:
        valid = use_haplotype_dosages(values[:, allele].reshape(people, 2).copy(), *row)
    else:
        valid = use_probabilities(values, allele, *row)
    if not valid:
        raise ValueError("a probability is out of range")


@kernel
def _unpack(packed: np.ndarray, bits: int, values: np.ndarray) -> None:
    """Fill rows that add up to 1 from little-endian integers of `bits` bits."""
    most = (1 << bits) - 1
    scale, held, count, at = 1 / most, 0, 0, 0
    for row in range(len(values)):
        rest = most
        for column in range(values.shape[1] - 1):
            while count < bits:
                held, count, at = held | int(packed[at]) << count, count + 8, at + 1
            value, held, count = held & most, held >> bits, count - bits
            values[row, column], rest = value * scale, rest - value
        values[row, -1] = max(rest, 0) * scale  # Writers that round each value can pass 1.
