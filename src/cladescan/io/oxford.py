"""The Oxford text formats: GEN, SHAPEIT's haps, and IMPUTE's hap with its legend."""

from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.kernel import kernel
from cladescan.io.codes import NO_CALL, Block, call_code, use_probabilities
from cladescan.io.fields import DOT, MINUS, ZERO, Lines, file_lines, is_blank, read_number
from cladescan.io.genotypes import SITE_COLUMNS
from cladescan.io.patterns import UNNAMED, chromosome_in_name
from cladescan.io.runs import RunSource
from cladescan.io.sample_files import SAMPLE_ENDINGS, companion, find_companion, read_sample_file
from cladescan.io.streams import BOM, open_bytes

_COLUMNS = {5: ("chrom", "id", "pos", "ref", "alt"), 6: ("chrom", "snp", "id", "pos", "ref", "alt")}
_STAR, _QUESTION = b"*?"
_USUAL_CHROMOSOME = r"(?i)^(chr)?(\d\d?|X|Y|XY|MT?)$"


class _OxfordSource(RunSource):
    """Lines of five or six columns about the site, and then `each` numbers a person."""

    names_ref = False
    each: int

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        super().__init__(path)
        self.sample_file = read_sample_file(sample or companion(path, *SAMPLE_ENDINGS))
        self.samples = self.sample_file.samples
        self.files.append(self.sample_file.table.path)
        width = len(first_fields(path))
        self._leading = width - self.each * len(self.samples)
        if self._leading not in _COLUMNS:
            raise InputError(
                f"{path}, line 1: {width:,} columns, but the {len(self.samples):,} people of "
                f"{self.files[1]} need {self.each} each, after 5 or 6 about the site."
            )

    def list_sites(self) -> pl.DataFrame:
        sites = super().list_sites()
        labels = sites["chrom"] if self._leading == 6 else _chromosome_labels(sites["chrom"])
        return sites.with_columns(chrom=named_chromosomes(self.files[0], labels))

    def _uneven(self, lines: Lines, line: int, expected: str) -> Exception:
        found, needed = lines.width(line), self._leading + self.each * len(self.samples)
        if found != needed:
            return lines.fault(line, f"{found:,} columns instead of {needed:,}. Is it truncated?")
        return lines.fault(line, f"expected {expected}.")


class GenSource(_OxfordSource):
    """Three genotype probabilities a person."""

    holds_phase = False
    any_order = True
    each = 3

    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        lines = Lines.of(data)
        sites, rest = lines.leading(_COLUMNS[self._leading])
        block = Block.blank(np.full((len(lines), len(self.samples)), NO_CALL, np.uint8))
        values = np.empty((len(self.samples), 3), np.float32)
        for line, (start, end) in enumerate(zip(rest, lines.ends, strict=True)):
            if not _read_numbers(lines.text, start, end, values.reshape(-1)):
                raise self._uneven(lines, line, "numbers after the alleles")
            if not use_probabilities(values, 1, *block.row(line)):
                raise lines.fault(line, "a person's three numbers are not probabilities.")
        return sites.select("chrom", *SITE_COLUMNS), block.compact()


class HapsSource(_OxfordSource):
    """Two alleles a person."""

    each = 2

    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        lines = Lines.of(data)
        sites, rest = lines.leading(_COLUMNS[self._leading])
        return sites.select("chrom", *SITE_COLUMNS), self._haplotypes(lines, rest)

    def _haplotypes(self, lines: Lines, starts: np.ndarray) -> Block:
        codes = np.empty((len(lines), len(self.samples)), np.uint8)
        if (line := _read_haplotypes(lines.text, starts, lines.ends, codes)) >= 0:
            raise self._uneven(lines, line, "alleles that are 0, 1 or ?")
        return Block(codes)


class LegendSource(HapsSource):
    """Bare haplotypes, whose sites are in a .legend. A panel needs no sample file."""

    names_ref = True

    def __init__(self, path: Path, sample: Path | None = None) -> None:
        RunSource.__init__(self, path)
        self.files.append(companion(path, ".legend", ".leg"))
        self._leading, width = 0, len(first_fields(path))
        self.samples = Samples(np.array([f"unnamed_{i + 1}" for i in range(width // 2)], object))
        if sample := sample or find_companion(path, *SAMPLE_ENDINGS):
            self.files.append(sample)
            self.sample_file = read_sample_file(sample)
            self.samples = self.sample_file.samples
        if width != 2 * len(self.samples):
            people = f"the {len(self.samples):,} people of {sample}" if sample else "each person"
            raise InputError(f"{path} has {width:,} haplotypes, which is not two for {people}.")

    def decode(self, data: bytes) -> tuple[pl.DataFrame, Block]:
        lines = Lines.of(data)
        return pl.DataFrame(), self._haplotypes(lines, lines.starts)

    def list_sites(self) -> pl.DataFrame:
        rows = RunSource.list_sites(self)
        with file_lines(self.files[1]) as lines:
            sites = lines.after(1).leading(("id", "pos", "ref", "alt"))[0]
        if len(sites) != len(rows):
            raise InputError(
                f"{self.name} has {len(rows):,} rows, but {self.files[1]} lists {len(sites):,} "
                "sites under its header. One is truncated or belongs to another set."
            )
        labels = sites["id"].str.extract(r"^([^:]+:\d)")
        chrom = named_chromosomes(self.files[0], _chromosome_labels(labels))
        return sites.hstack(rows).with_columns(chrom=chrom)


def open_haplotypes(path: Path, sample: Path | None = None) -> HapsSource:
    """Open a .hap or .haps file. Tools use both endings for both layouts."""
    bare = all(field in (b"0", b"1", b"?", b"-", b"0*", b"1*") for field in first_fields(path)[:5])
    return (LegendSource if bare else HapsSource)(path, sample)


def first_fields(path: Path) -> list[bytes]:
    """The fields of the first line that has any."""
    with open_bytes(path) as file:
        for line in file:
            if fields := line.removeprefix(BOM).split():
                return list(fields)
    raise InputError(f"{path} has no genotypes: it is empty.")


def _chromosome_labels(column: pl.Series) -> pl.Series:
    """The chromosomes in a column that may instead hold SNP names; null where it gives none."""
    labels = column.str.replace(r":\d.*", "")
    labels = labels.set(labels.str.contains(r"^(rs\d+|-+|\.)$").fill_null(False), None)
    given = labels.drop_nulls()
    numbered = given.n_unique() == len(given) > 2
    usual = given.str.contains(_USUAL_CHROMOSOME).all() and not numbered
    return labels if usual or 4 * given.n_unique() <= len(given) else labels.clear(len(labels))


def named_chromosomes(path: Path, labels: pl.Series) -> pl.Series:
    """Give sites that name no chromosome that of the others, or that in the file's name."""
    labels = labels.set(labels.is_in(["", UNNAMED, "---", "."]).fill_null(False), None)
    given = labels.drop_nulls().unique()
    if labels.has_nulls() and len(given) > 1:
        raise InputError(
            f"{path} has several chromosomes, but variant {labels.is_null().arg_true()[0] + 1:,} "
            "names none. Give every variant its chromosome, or keep a file for each."
        )
    return labels.fill_null(given[0] if len(given) else chromosome_in_name(path) or UNNAMED)


@kernel
def _read_numbers(text: np.ndarray, at: int, end: int, values: np.ndarray) -> bool:
    """Fill `values`; false unless the line holds just so many numbers."""
    count = 0
    while at < end:
        if is_blank(text[at]):
            at += 1
            continue
        if count == len(values):
            return False
        values[count], at = read_number(text, at)
        if at < end and not is_blank(text[at]):
            return False
        count += 1
    return count == len(values)


@kernel
def _read_haplotypes(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, codes: np.ndarray
) -> int:
    """Returns -1 or a bad line. `?` is missing, `-` no chromosome, and `*` marks unknown phase."""
    for line in range(len(codes)):
        at, end = starts[line], ends[line]
        for person in range(codes.shape[1]):
            carried, ploidy, missing, phased = 0, 0, 0, True
            for copy in range(2):
                while at < end and is_blank(text[at]):
                    at += 1
                if at >= end:
                    return line
                byte, starred = text[at], text[at + 1] == _STAR
                at, unknown = at + 1 + starred, (byte == _QUESTION) | (byte == DOT)
                known = byte == ZERO or byte == ZERO + 1
                if not (known or unknown or byte == MINUS) or (at < end and not is_blank(text[at])):
                    return line
                carried |= (byte == ZERO + 1) << copy
                ploidy, missing, phased = ploidy + (byte != MINUS), missing + unknown, not starred
            codes[line, person] = call_code(carried, ploidy, missing, phased)
        while at < end and is_blank(text[at]):
            at += 1
        if at < end:
            return line
    return -1
