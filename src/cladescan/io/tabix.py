"""Tabix and CSI indexes, read only for the addresses at which records start."""

import struct
from pathlib import Path

from cladescan.io.streams import damaged, read_bytes

SPACING_BYTES = 128 << 10  # Of compressed data, between the addresses kept.


def read_record_addresses(path: Path) -> list[list[int]]:
    """For each chromosome that has records: where some of them start, and where the last ends."""
    data = read_bytes(path)
    try:
        return [_thinned(chunks) for chunks in _chunks(data) if chunks]
    except (struct.error, ValueError) as error:
        raise damaged(path, error) from None


def _chunks(data: bytes) -> list[list[int]]:
    """For each chromosome, the start and end of every chunk, one after another."""
    at = 4

    def read(layout: str) -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from("<" + layout, data, at)
        at += struct.calcsize("<" + layout)
        return values

    tabix = data.startswith(b"TBI\x01")
    if tabix:
        depth, (count, name_bytes) = 5, read("I24xI")
        read(f"{name_bytes}x")
    elif data.startswith(b"CSI\x01"):
        depth, extra_bytes = read("4xB3xI")
        (count,) = read(f"{extra_bytes}xI")
    else:
        raise ValueError("it is not a tabix or CSI index")
    num_bins = (8 ** (depth + 1) - 1) // 7  # A bin past these holds statistics.
    chromosomes = []
    for _ in range(count):
        chunks: list[int] = []
        for _ in range(read("I")[0]):
            number, num_chunks = read("II" if tabix else "I8xI")
            addresses = read(f"{2 * num_chunks}q")
            chunks += addresses if number < num_bins else ()
        if tabix:
            read(f"{8 * read('I')[0]}x")
        if min(chunks, default=0) < 0:
            raise ValueError("an address is negative")
        chromosomes.append(chunks)
    return chromosomes


def _thinned(chunks: list[int]) -> list[int]:
    starts = sorted(chunks[::2])
    cuts = starts[:1]
    for start in starts:
        if start - cuts[-1] > SPACING_BYTES << 16:
            cuts.append(start)
    return [*cuts, max(chunks)]
