"""PLINK 1 binary files: .bed, .bim and .fam."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.kernel import kernel
from cladescan.io.codes import HET, HOM, NO_CALL, Block
from cladescan.io.fields import file_lines
from cladescan.io.genotypes import ListedSource
from cladescan.io.sample_files import companion, read_sample_file

BIM_COLUMNS = ("chrom", "id", "cm", "pos", "alt", "ref")
_MAGIC = b"\x6c\x1b\x01"
# Two bits a person, lowest first: two of the .bim's first allele (ALT), missing, one, none.
_CODES = np.array([HOM, NO_CALL, HET, 0], np.uint8)
_BYTE_CODES = _CODES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].view(np.uint32).ravel()


class BedSource(ListedSource):
    """A .bed file. `bim` has chrom, id, pos, alt and ref for each row of `packed()`."""

    holds_phase = False

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        self.name = str(path)
        self.files = [path, companion(path, ".bim"), sample or companion(path, ".fam")]
        with file_lines(self.files[1]) as lines:
            self.bim = lines.leading(BIM_COLUMNS, signed=True)[0].drop("cm")
        self.sample_file = read_sample_file(self.files[2])
        self.samples = self.sample_file.samples
        check_packed(self.files, len(self.bim), len(self.samples))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    @cached_property
    def _packed(self) -> np.ndarray:
        return _mapped(self.files[0], len(self.bim))

    def packed(self) -> np.ndarray:
        """The file mapped as read-only uint8 (variants, bytes), four people to a byte."""
        return self._packed

    def list_sites(self) -> pl.DataFrame:
        return self.bim.with_row_index("record")

    def load(self, sites: pl.DataFrame) -> Block:
        codes = _BYTE_CODES.take(self.packed()[sites["record"].to_numpy()]).view(np.uint8)
        return Block(np.ascontiguousarray(codes[:, : len(self.samples)]))

    def count_missing(self, records: np.ndarray) -> np.ndarray:
        """How many of these rows of `packed()` each person lacks."""
        counts = np.zeros((4, self.packed().shape[1]), np.int64)
        _count_missing(self.packed(), records.astype(np.int64), counts)
        return counts.T.ravel()[: len(self.samples)]


def _mapped(path: Path, variants: int) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r", len(_MAGIC))).reshape(variants, -1)


def check_packed(files: list[Path], variants: int, people: int) -> None:
    """Refuse a .bed that does not fit its .bim and .fam."""
    path, bim, fam = files
    with path.open("rb") as file:
        if file.read(3) != _MAGIC:
            raise InputError(
                f"{path} is not a variant-major PLINK .bed file. If it is a very old one, "
                "rewrite it with `plink --make-bed`."
            )
    size, expected = path.stat().st_size, 3 + variants * ((people + 3) // 4)
    if size != expected:
        raise InputError(
            f"{path} has {size:,} bytes, but the {variants:,} variants of {bim} and the "
            f"{people:,} people of {fam} need {expected:,}. One of the three is "
            "truncated or belongs to another set."
        )
    if not variants:
        raise InputError(f"{path} has no variants.")
    # A line too few or too many can leave the size right. The unused bits then give it away:
    # PLINK clears them, so a phantom person is homozygous for ALT everywhere.
    last = _mapped(path, variants)[:: variants // 256 + 1, -1]
    shift = 2 * ((people - 1) % 4)
    lacking = shift < 6 and len(np.unique(last >> shift + 2 & 3)) > 1
    if lacking or (len(last) >= 50 and not (last >> shift).any() and last.any()):
        raise InputError(
            f"{fam} lists {people:,} people, but {path} holds "
            f"{'more' if lacking else 'fewer'}. Use the .fam that was written with it."
        )


@kernel
def _count_missing(packed: np.ndarray, records: np.ndarray, counts: np.ndarray) -> None:
    """Two people's counts share a byte, a nibble each, for the 15 rows that a nibble holds."""
    width = packed.shape[1]
    even, odd = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    for first in range(0, len(records), 15):
        for record in records[first : first + 15]:
            row = packed[record]
            for byte in range(width):
                missing = row[byte] & ~(row[byte] >> 1)
                even[byte] += missing & 0x11
                odd[byte] += missing >> 2 & 0x11
        for byte in range(width):
            counts[0, byte] += even[byte] & 15
            counts[1, byte] += odd[byte] & 15
            counts[2, byte] += even[byte] >> 4
            counts[3, byte] += odd[byte] >> 4
            even[byte] = odd[byte] = 0
