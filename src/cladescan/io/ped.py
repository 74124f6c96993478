"""PLINK's text files: .ped and .map."""

from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.kernel import kernel
from cladescan.io.codes import Block, codes_of_pairs
from cladescan.io.fields import DOT, ZERO, Lines, file_lines, is_blank
from cladescan.io.genotypes import ListedSource, split_alleles
from cladescan.io.sample_files import FAM_COLUMNS, SampleFile, companion
from cladescan.io.table import Table

MOST_ALLELES = 6
_UNKNOWN = ord("N")


class PedSource(ListedSource):
    """A .ped file, held in memory. The commonest allele of each site is taken for REF."""

    holds_phase = names_ref = False
    any_order = True

    def __init__(self, path: Path) -> None:
        self.name, self.files = str(path), [path, companion(path, ".map")]
        with file_lines(self.files[1]) as lines:
            names = ("chrom", "id", "cm", "pos") if lines.width() > 3 else ("chrom", "id", "pos")
            sites = lines.leading(names, signed=True)[0].select("chrom", "id", "pos")
        with file_lines(path) as lines:
            if not len(lines) or not len(sites):
                raise InputError(f"{path} has no genotypes.")
            people, rest = lines.leading(FAM_COLUMNS)
            table = Table(path, people, np.arange(1, len(people) + 1))
            self.sample_file = SampleFile.of(table, "IID", "FID")
            self.samples = self.sample_file.samples
            self._listed = self._read(lines, rest, sites)

    def _read(self, lines: Lines, rest: np.ndarray, sites: pl.DataFrame) -> pl.DataFrame:
        joined = lines.width() == len(FAM_COLUMNS) + len(sites)  # AG instead of A G.
        self._pairs = np.empty((len(sites), 2 * len(lines)), np.int8)
        seen = np.zeros((len(sites), MOST_ALLELES, 3), np.int64)
        if (line := _read_alleles(lines.text, rest, lines.ends, joined, self._pairs, seen)) >= 0:
            found = lines.width(line) - len(FAM_COLUMNS)
            problem = f"a site has more than {MOST_ALLELES} alleles."
            if found != 2 * len(sites):
                problem = (
                    f"{found:,} alleles, but the {len(sites):,} variants of {self.files[1]} "
                    f"need {2 * len(sites):,}."
                )
            raise lines.fault(line, problem)
        self._ranked = np.argsort(-seen[:, :, 2], axis=1, kind="stable")
        spelled = [
            [bytes(lines.text[at : at + size]).decode(errors="replace") for at, size, n in row if n]
            for row in np.take_along_axis(seen, self._ranked[:, :, None], 1).tolist()
        ]
        ref = [row[0] if row else "." for row in spelled]
        alt = [",".join(name.replace(",", ".") for name in row[1:]) or "." for row in spelled]
        return split_alleles(sites.with_columns(ref=pl.Series(ref), alt=pl.Series(alt)))

    def list_sites(self) -> pl.DataFrame:
        return self._listed

    def load(self, sites: pl.DataFrame) -> Block:
        records = sites["record"].to_numpy()
        alleles = self._ranked[records, sites["allele"].to_numpy()]
        phased = np.zeros((len(records), len(self.samples)), np.uint8)
        return Block(codes_of_pairs(self._pairs[records].astype(np.int32), phased, alleles))


@kernel
def _read_alleles(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    joined: bool,
    pairs: np.ndarray,
    seen: np.ndarray,
) -> int:
    """Number each site's alleles as they appear; `seen` gets their (start, length, count).

    Returns -1, or the index of a bad line.
    """
    for line in range(len(starts)):
        at, end = starts[line], ends[line]
        for column in range(2 * len(pairs)):
            while at < end and is_blank(text[at]):
                at += 1
            if at >= end:
                return line
            first, at = at, at + 1
            while not joined and at < end and not is_blank(text[at]):
                at += 1
            if joined and (at == end or is_blank(text[at])) != (column & 1 == 1):
                return line
            site, number, byte = column >> 1, -1, text[first]
            if at - first > 1 or not (byte == ZERO) | (byte == DOT) | (byte == _UNKNOWN):
                number = _allele_number(text, first, at - first, seen, site)
                if number < 0:
                    return line
            pairs[site, 2 * line + (column & 1)] = number
        while at < end and is_blank(text[at]):
            at += 1
        if at < end:
            return line
    return -1


@kernel(inline=True, allocates=False)
def _allele_number(text: np.ndarray, start: int, size: int, seen: np.ndarray, site: int) -> int:
    for number in range(MOST_ALLELES):
        if not seen[site, number, 2]:
            seen[site, number, 0], seen[site, number, 1] = start, size
        same = seen[site, number, 1] == size
        for offset in range(size if same else 0):
            same &= text[start + offset] == text[seen[site, number, 0] + offset]
        if same:
            seen[site, number, 2] += 1
            return number
    return -1
