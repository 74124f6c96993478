"""BCF 2, the binary form of VCF."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.kernel import kernel
from cladescan.core.region import LAST_POSITION
from cladescan.io.codes import NO_CALL, UNPHASED, Block, call_code
from cladescan.io.fields import COMMA, DOT, NEWLINE, TAB, BadRecord, tabbed_frame
from cladescan.io.genotypes import SITE_COLUMNS, split_alleles
from cladescan.io.runs import IndexedSource
from cladescan.io.streams import damaged, open_bytes
from cladescan.io.vcf import header_samples
from cladescan.io.vcf_dosages import DOSAGE_FIELDS, with_dosages

_FIELDS = ("GT", *DOSAGE_FIELDS)
_FLOAT = 5
_TYPE_BYTES = np.array([0, 1, 2, 4, 0, 4, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0])
_FIXED_BYTES = 32  # Two lengths, CHROM, POS, rlen, QUAL and four counts.


def _dictionary(header: str, kinds: str, known: dict[str, int]) -> dict[str, int]:
    """The numbers by which records refer to the names that the header defines."""
    for line in re.findall(rf"^##(?:{kinds})=<(.*)>", header, re.MULTILINE):
        name, given = re.search("(?:^|,)ID=([^,]*)", line), re.search(r",IDX=(\d{1,9})$", line)
        if name:
            known.setdefault(name[1], int(given[1]) if given else len(known))
    return known


class BcfSource(IndexedSource):
    """A BCF file."""

    is_text = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_bytes(path) as file:
            if file.read(5)[:4] != b"BCF\x02":
                raise InputError(f"{path} is not a BCF 2 file.")
            length = int.from_bytes(file.read(4), "little")
            header = file.read(min(length, 1 << 28))
        if len(header) < length:
            raise damaged(path, "it ends inside the header")
        self.samples = header_samples(path, header.rstrip(b"\0\n").rpartition(b"\n")[2])
        self.first_record = self.stream.address_of(9 + length)
        text = header.decode(errors="backslashreplace")
        self._contigs = {number: name for name, number in _dictionary(text, "contig", {}).items()}
        keys = _dictionary(text, "FILTER|INFO|FORMAT", {"PASS": 0})
        self._keys = np.array([keys.get(name, -1) for name in _FIELDS])

    def whole_records(self, data: bytes) -> int:
        return int(_record_starts(np.frombuffer(data, np.uint8))[-1])

    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        raw, people = np.frombuffer(data, np.uint8), len(self.samples)
        starts = _record_starts(raw)
        places = np.empty((len(starts) - 1, 2), np.int64)
        fields = np.zeros((len(places), len(_FIELDS), 3), np.int64)
        names = np.empty(len(raw) + 1, np.uint8)
        size = _read_records(raw, starts, people, self._keys, places, fields, names)
        known = set(np.unique(places[:, 0]).tolist()) <= self._contigs.keys()
        if starts[-1] < len(raw) or size < 0 or not known:
            raise BadRecord(0, "a record does not fit its length or the header")
        chrom = pl.Series(places[:, 0]).replace_strict(self._contigs, return_dtype=pl.String)
        records = tabbed_frame(names[:size], ("id", "ref", "alt"))
        sites = split_alleles(records.with_columns(chrom=chrom.cast(pl.String), pos=places[:, 1]))
        plan = sites["record", "allele", "alts"].to_numpy(order="c", writable=True)
        codes = np.empty((len(sites), people), np.uint8)
        if not _read_calls(raw, fields, plan, codes):
            raise BadRecord(0, "a genotype names an allele that its site lacks")

        def read(record: int, field: str, width: int) -> np.ndarray | None:
            start, kind, count = fields[record, _FIELDS.index(field)].tolist()
            if not count:
                return None
            if kind != _FLOAT:
                raise InputError(f"{self.name}: the header must declare {field} as Type=Float.")
            stored = np.frombuffer(data, "<f4", people * count, start).reshape(people, count)
            values = np.full((people, width), np.nan, np.float32)
            np.copyto(values[:, :count], stored[:, :width], where=~np.isnan(stored[:, :width]))
            return values

        dosed = fields[:, 1:, 2].any()
        block = with_dosages(codes, sites, starts, read) if dosed else Block(codes)
        return sites.select("chrom", *SITE_COLUMNS), block


@kernel(inline=True)
def _unsigned(raw: np.ndarray, at: int, size: int) -> int:
    """A little-endian integer. Bytes past the end count as zero."""
    value = 0
    for byte in range(min(size, len(raw) - at)):
        value |= int(raw[at + byte]) << 8 * byte
    return value


@kernel
def _record_starts(raw: np.ndarray) -> np.ndarray:
    """Where each complete record starts, and where the last one ends."""
    starts = np.zeros(len(raw) // _FIXED_BYTES + 1, np.int64)
    count = 0
    while True:
        at = starts[count]
        size = 8 + _unsigned(raw, at, 4) + _unsigned(raw, at + 4, 4)
        if size < _FIXED_BYTES or at + size > len(raw):
            return starts[: count + 1]
        count += 1
        starts[count] = at + size


@kernel
def _typed(raw: np.ndarray, at: int) -> tuple[int, int, int]:
    """The start, type and number of the values that the byte at `at` describes."""
    count, kind = divmod(_unsigned(raw, at, 1), 16)
    if count < 15:
        return at + 1, kind, count
    size = _TYPE_BYTES[_unsigned(raw, at + 1, 1) & 15]
    return at + 2 + size, kind, _unsigned(raw, at + 2, size)


@kernel
def _read_records(
    raw: np.ndarray,
    starts: np.ndarray,
    people: int,
    keys: np.ndarray,
    places: np.ndarray,
    fields: np.ndarray,
    names: np.ndarray,
) -> int:
    """Find each record's contig and position, and the (start, type, count) of fields in `keys`.

    Writes ID, REF and ALT as lines of `names`. Returns their length, or -1 for a bad record.
    """
    size = 0
    for record in range(len(places)):
        start, end = starts[record], starts[record + 1]
        places[record, 0] = _unsigned(raw, start + 8, 4)
        places[record, 1] = (_unsigned(raw, start + 12, 4) + 1) & 0xFFFFFFFF
        at, alleles = start + _FIXED_BYTES, _unsigned(raw, start + 26, 2)
        if _unsigned(raw, start + 28, 3) != people or places[record, 1] > LAST_POSITION:
            return -1
        for name in range(max(alleles + 1, 3)):
            if name <= alleles:
                at, _, count = _typed(raw, at)
                if at + count > end:
                    return -1
                for byte in raw[at : at + count]:
                    names[size] = DOT if byte < 32 or (byte == COMMA and name) else byte
                    size += 1
                at += count
            names[size] = TAB if name < 2 else COMMA
            size += 1
        names[size - 1] = NEWLINE
        at = start + 8 + _unsigned(raw, start, 4)
        for _ in range(raw[start + 31]):
            at, kind, _ = _typed(raw, at)
            key = _unsigned(raw, at, _TYPE_BYTES[kind])
            at, kind, count = _typed(raw, at + _TYPE_BYTES[kind])
            for field in range(len(keys)):
                if key == keys[field] and _TYPE_BYTES[kind]:
                    fields[record, field, 0] = at
                    fields[record, field, 1] = kind
                    fields[record, field, 2] = count
            at += people * count * _TYPE_BYTES[kind]
            if at > end:
                return -1
    return size


@kernel
def _read_calls(raw: np.ndarray, fields: np.ndarray, plan: np.ndarray, codes: np.ndarray) -> bool:
    """Fill a row of codes for each (record, allele, ALT alleles).

    An allele is stored as 2 (number + 1) + phased, and 0 or 1 if missing.
    """
    for row in range(len(plan)):
        record, allele, alts = plan[row]
        start, kind, ploidy = fields[record, 0]
        values, size = raw[start:], _TYPE_BYTES[kind]
        if ploidy == 2 and size == 1 and _read_byte_pairs(values, allele, alts, codes[row]):
            continue
        for person in range(codes.shape[1]):
            code, found, missing, phased = 0, 0, 0, True
            for copy in range(ploidy):
                value = _unsigned(values, (person * ploidy + copy) * size, size)
                if value >> 8 * size - 1:  # Negative: the end of a shorter genotype.
                    break
                if value >> 1 > alts + 1:
                    return False
                code |= (value >> 1 == allele + 1) << min(copy, 1)
                found, missing, phased = found + 1, missing + (value < 2), value & 1 == 1
            codes[row, person] = call_code(code, found, missing, phased)
    return True


@kernel
def _read_byte_pairs(values: np.ndarray, allele: int, alts: int, codes: np.ndarray) -> bool:
    """The usual record, in a loop without branches."""
    valid, wanted, highest = True, np.uint8(allele + 1), np.uint8(min(alts + 1, 63))
    for person in range(len(codes)):
        first, second = values[2 * person] >> 1, values[2 * person + 1] >> 1
        valid &= (first <= highest) & (second <= highest)
        one, two = first == wanted, second == wanted
        code = one + 2 * two + UNPHASED * ((one != two) & (values[2 * person + 1] & 1 == 0))
        codes[person] = NO_CALL if (first == 0) | (second == 0) else code
    return valid and allele < 63
