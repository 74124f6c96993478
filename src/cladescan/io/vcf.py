"""VCF text, plain or compressed."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.kernel import kernel
from cladescan.io.codes import NO_CALL, UNPHASED, Block, call_code
from cladescan.io.fields import BAR, COLON, COMMA, DOT, NINE, SLASH, TAB, ZERO, Lines, read_number
from cladescan.io.genotypes import SITE_COLUMNS, split_alleles
from cladescan.io.runs import IndexedSource
from cladescan.io.streams import BOM, open_bytes
from cladescan.io.vcf_dosages import DOSAGE_FIELDS, with_dosages

_COLUMNS = ("chrom", "pos", "id", "ref", "alt", "qual", "filter", "info", "format")
_GENOTYPE_FIELD = re.compile(rb"\b(GT|DS|GP|HDS)\b")


def header_samples(path: Path, line: bytes) -> Samples:
    """The people of the #CHROM line."""
    columns = line.decode(errors="backslashreplace").rstrip("\r\n\t\0").split("\t")
    if columns[0] != "#CHROM":
        raise InputError(f"{path} is not a VCF: its header has no tab-separated #CHROM line.")
    if len(columns) <= len(_COLUMNS):
        raise InputError(f"{path} has no genotypes: it lists sites but no samples.")
    return Samples(np.array(columns[len(_COLUMNS) :], dtype=object))


class VcfSource(IndexedSource):
    """A VCF file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_bytes(path) as file:
            line = file.readline().removeprefix(BOM)
            called = False
            while line.startswith(b"##") or line.isspace():
                called, line = called or bool(_GENOTYPE_FIELD.search(line)), file.readline()
            self.samples = header_samples(path, line)
            self.first_record = self.stream.address_of(file.tell())
            if not (called or any(map(_GENOTYPE_FIELD.search, file))):
                raise InputError(f"{path} has no genotypes: no record has GT, DS, GP or HDS.")

    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        lines = Lines.of(data)
        records, rest = lines.leading(_COLUMNS, spaces=False)
        sites = split_alleles(records)
        keys = {text: text.split(":") for text in records["format"].unique()}
        called = sites["format"].is_in([text for text in keys if keys[text][0] == "GT"]).to_numpy()
        plan = np.column_stack([sites["record", "allele", "alts"].to_numpy(order="c"), called])
        codes = np.empty((len(sites), len(self.samples)), np.uint8)
        if (row := _read_calls(lines.text, rest, lines.ends, plan, codes)) >= 0:
            found = bytes(lines.text[rest[plan[row, 0]] - 1 : lines.ends[plan[row, 0]]]).count(TAB)
            problem = "a genotype is malformed, or names an allele that the site lacks."
            if found != len(self.samples):
                problem = f"{found:,} genotypes for {len(self.samples):,} people. Is it truncated?"
            raise lines.fault(plan[row, 0], problem)
        if any("GT" in fields[1:] for fields in keys.values()):
            late = records["format"].str.contains(":GT(:|$)").arg_max() or 0
            raise lines.fault(late, "GT must come first in FORMAT.")
        block, formats = Block(codes), records["format"]

        def read(record: int, field: str, width: int) -> np.ndarray | None:
            fields = keys[formats[record]]
            if field not in fields:
                return None
            values = np.full((len(self.samples), width), np.nan, np.float32)
            if not _read_field(lines.text, rest[record], fields.index(field), values):
                raise lines.fault(record, f"{field} holds something other than numbers.")
            return values

        if any(field in fields for fields in keys.values() for field in DOSAGE_FIELDS):
            block = with_dosages(codes, sites, lines.starts, read)
        return sites.select("chrom", *SITE_COLUMNS), block


@kernel
def _read_calls(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, plan: np.ndarray, codes: np.ndarray
) -> int:
    """Fill a row of codes for each (record, allele, ALT alleles, has GT); -1 or a bad row."""
    for row in range(len(plan)):
        record, allele, alts, called = plan[row]
        line = text[starts[record] : ends[record] + 1]
        even = called and alts <= 9 and len(line) == 4 * codes.shape[1]
        if even and _read_even_calls(line, allele, alts, codes[row]):
            continue
        if not _read_any_calls(line, allele, alts, called, codes[row]):
            return row
    return -1


@kernel
def _read_even_calls(line: np.ndarray, allele: int, alts: int, codes: np.ndarray) -> bool:
    """The usual line, with four bytes a person, in a loop without branches."""
    wanted, highest = np.uint8(ZERO + allele), np.uint8(ZERO + alts)
    valid, tabs = True, np.int32(0)
    for person in range(len(codes)):
        first, link = line[4 * person], line[4 * person + 1]
        second, after = line[4 * person + 2], line[4 * person + 3]
        valid &= (first == DOT) | ((first >= ZERO) & (first <= highest))
        valid &= (second == DOT) | ((second >= ZERO) & (second <= highest))
        valid &= (link == BAR) | (link == SLASH)
        tabs = np.int32(tabs + (after == TAB))
        one, two = first == wanted, second == wanted
        code = one + 2 * two + UNPHASED * ((one != two) & (link == SLASH))
        codes[person] = NO_CALL if (first == DOT) | (second == DOT) else code
    return bool(valid and tabs == len(codes) - 1)


@kernel
def _read_any_calls(
    line: np.ndarray, allele: int, alts: int, called: bool, codes: np.ndarray
) -> bool:
    at, end = 0, len(line) - 1
    for person in range(len(codes)):
        if at > end:
            return False
        code, ploidy, missing, phased = 0, 0, 0, True
        if called and at < end and line[at] != TAB and line[at] != COLON:
            at += line[at] == BAR or line[at] == SLASH  # VCF 4.4 may mark the first allele too.
            while True:
                if line[at] == DOT:
                    missing, at = missing + 1, at + 1
                else:
                    first, number = at, 0
                    while ZERO <= line[at] <= NINE and number <= alts:
                        number, at = 10 * number + line[at] - ZERO, at + 1
                    if at == first or number > alts:
                        return False
                    code |= (number == allele) << min(ploidy, 1)
                ploidy += 1
                if line[at] != BAR and line[at] != SLASH:
                    break
                phased, at = line[at] == BAR, at + 1
            if at < end and line[at] != TAB and line[at] != COLON:
                return False
        codes[person] = call_code(code, ploidy, missing, phased)
        while at < end and line[at] != TAB:
            at += 1
        at += 1
    return at >= end


@kernel
def _read_field(text: np.ndarray, at: int, index: int, values: np.ndarray) -> bool:
    """Read each person's numbers from one field of a line whose columns are known to be right."""
    for person in range(len(values)):
        colons = 0
        while colons < index and text[at] > 13:  # Not a tab or the end of the line.
            colons, at = colons + (text[at] == COLON), at + 1
        column = 0
        while colons == index:
            value, at = read_number(text, at)
            if column < values.shape[1]:
                values[person, column] = value
            if text[at] != COMMA:
                if text[at] > 13 and text[at] != COLON:
                    return False
                break
            column, at = column + 1, at + 1
        while person + 1 < len(values) and text[at] != TAB:
            at += 1
        at += 1
    return True
