"""PLINK 2 files: .pgen, .pvar and .psam."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pgenlib
import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.bed import BIM_COLUMNS, check_packed
from cladescan.io.codes import Block, codes_of_calls, codes_of_pairs, use_dosages
from cladescan.io.fields import file_lines
from cladescan.io.genotypes import SITE_COLUMNS, ListedSource, split_alleles
from cladescan.io.sample_files import companion, read_sample_file
from cladescan.io.streams import damaged

_BED_MODE, _CALLS_MODE, _USUAL_MODE = 1, 2, 16


class PgenSource(ListedSource):
    """A .pgen file. Threads take turns, since a reader that they share returns wrong calls."""

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        self.name = str(path)
        people = sample or companion(path, ".psam", ".fam")
        self.files = [path, companion(path, ".pvar", ".bim"), people]
        self._records = _read_pvar(self.files[1])
        self.sample_file = read_sample_file(people)
        self.samples = self.sample_file.samples
        with path.open("rb") as file:
            head = file.read(12).ljust(12, b"\0")
        if head[:2] != b"\x6c\x1b":
            raise InputError(f"{path} is not a PLINK 2 .pgen file.")
        if head[2] == _BED_MODE:
            check_packed(self.files, len(self._records), len(self.samples))
        else:
            self._check_counts(*np.frombuffer(head, "<u4", 2, 3).tolist())
        # Record types of four bits have no room for phase or dosages.
        short_types = head[2] == _USUAL_MODE and head[11] & 15 < 4
        self._only_calls = head[2] in (_BED_MODE, _CALLS_MODE) or short_types
        self._open()
        self.holds_phase = bool(self._reader.hardcall_phase_present())
        self.load(split_alleles(self._records[-1:]).with_columns(record=len(self._records) - 1))

    def _check_counts(self, variants: int, people: int) -> None:
        for found, listed, what, path in (
            (variants, len(self._records), "variants", self.files[1]),
            (people, len(self.samples), "people", self.files[2]),
        ):
            if found != listed:
                raise InputError(
                    f"{self.name} holds {found:,} {what}, but {path} lists {listed:,}. "
                    "It is truncated or belongs to another set."
                )

    def _open(self) -> None:
        alleles = self._records["alt"].str.count_matches(",", literal=True).to_numpy() + 2
        offsets = np.concatenate([[0], alleles.cumsum()]).astype(np.uintp)
        self._lock = threading.Lock()
        try:
            self._reader = pgenlib.PgenReader(
                os.fsencode(self.name), len(self.samples), len(alleles), None, offsets
            )
        except RuntimeError as error:
            raise damaged(self.files[0], _reason(error)) from None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reader": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def list_sites(self) -> pl.DataFrame:
        return split_alleles(self._records)

    def load(self, sites: pl.DataFrame) -> Block:
        records = sites["record"].to_numpy().astype(np.uint32)
        simple = sites["alts"].to_numpy() == 1
        shape = (len(records), len(self.samples))
        if simple.all() and not self.holds_phase:
            codes = codes_of_calls(*self._read("read_list", records, np.empty(shape, np.int8)))
        else:
            buffers = np.empty((shape[0], 2 * shape[1]), np.int32), np.empty(shape, np.uint8)
            pairs, phased = self._read("read_alleles_and_phasepresent_list", records, *buffers)
            codes = codes_of_pairs(pairs, phased, sites["allele"].to_numpy(writable=True))
        if self._only_calls or not simple.any():
            return Block(codes)
        values = np.full(shape, np.nan, np.float32)
        buffer = values if simple.all() else values[simple]
        values[simple] = self._read("read_dosages_list", records[simple], buffer)[0]
        if np.array_equal(values, np.rint(values)):
            return Block(codes)
        values[values < 0] = np.nan
        block = Block.blank(codes)
        if not use_dosages(values.reshape(-1), *(m.reshape(-1) for m in block.matrices)):
            raise damaged(self.files[0], "a dosage is out of range")
        return block.compact(probabilities=False)

    def _read(self, method: str, records: np.ndarray, *out: np.ndarray) -> tuple[np.ndarray, ...]:
        with self._lock:
            try:
                getattr(self._reader, method)(records, *out)
            except RuntimeError as error:
                raise damaged(self.files[0], _reason(error)) from None
        return out


def _reason(error: RuntimeError) -> str:
    text = error.args[0]
    return text.decode(errors="replace").strip() if isinstance(text, bytes) else "unreadable calls"


def _read_pvar(path: Path) -> pl.DataFrame:
    """A row for each record. Without a header line the file is laid out like a .bim."""
    with file_lines(path) as lines:
        body = np.flatnonzero(lines.text[lines.starts] != ord("#"))
        if not len(body):
            raise InputError(f"{path} has no variants.")
        top, names = int(body[0]), list(BIM_COLUMNS)
        if top and (header := lines.fields(top - 1))[0] == b"#CHROM":
            names = ["chrom", *(name.decode(errors="replace").lower() for name in header[1:])]
            if not set(SITE_COLUMNS) <= set(names) or len(set(names)) < len(names):
                raise lines.fault(top - 1, "expected #CHROM, POS, ID, REF and ALT.")
            names = names[: max(map(names.index, SITE_COLUMNS)) + 1]
        return lines.after(top).leading(names, signed=True)[0].select("chrom", *SITE_COLUMNS)
