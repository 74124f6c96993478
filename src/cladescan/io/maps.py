"""Genetic maps in the layouts of HapMap, IMPUTE, PLINK and Beagle, SHAPEIT and Eagle."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.region import LAST_POSITION, contig_key
from cladescan.io.cache import once_per_file
from cladescan.io.patterns import chromosome_in_name, files_by_chromosome, is_pattern
from cladescan.io.streams import require_file
from cladescan.io.table import Table, as_table, find_header, listing, read_rows

# Mean rates in cM per Mb, from wheat to yeast. Morgans or kilobases fall outside.
LEAST_RATE, MOST_RATE = 0.05, 500.0
_HEADINGS = {
    "chrom": r"chr|chrom|chromosome",
    "pos": r"(physical[_ .]?|p)?pos(ition)?([_ .(]*bp[).]?)?|bp",
    "cm": r"(genetic[_ .]?)?(map|pos|position|distance)[_ .(]*cm[).]?|cm|gposition",
}
_PLINK_COLUMNS = {"chrom": "1", "cm": "3", "pos": "4"}


class MapSource:
    """The map of each chromosome, read when first asked for. It can be pickled."""

    def __init__(self, source: Path | GeneticMap) -> None:
        self._source = source
        self._parts: dict[str, Path] = {}
        self._serves: str | None = None
        if isinstance(source, GeneticMap):
            self.name, self.files = "The map", []
        elif is_pattern(source):
            self._parts = {contig_key(c): path for c, path in files_by_chromosome(source).items()}
            self.name, self.files = str(source), list(self._parts.values())
        else:
            self.name, self.files = str(source), [require_file(source)]

    def of(self, chrom: str) -> GeneticMap:
        """The map of one chromosome, however that is spelled."""
        key, source = contig_key(chrom), self._source
        if isinstance(source, GeneticMap):
            _check_order(self.name, np.asarray(source.pos), np.asarray(source.cm))
            if source.pos[-1] != LAST_POSITION:  # A constant rate suits every chromosome.
                self._serve(key)
            return source
        if self._parts and key not in self._parts:
            raise self._lacks(chrom, list(self._parts))
        tables = _read_tables(self._parts.get(key, source))
        if None not in tables:
            if key not in tables:
                raise self._lacks(chrom, list(tables))
            return _as_map(tables[key])
        if not self._parts:
            named = chromosome_in_name(source)
            if named and contig_key(named) != key:
                raise InputError(
                    f"{source} is named for chromosome {named}, not {chrom}, and has no "
                    "chromosome column. Give one map for each, like --map 'chr{chrom}.txt'."
                )
            self._serve(key)
        return _as_map(tables[None])

    def _lacks(self, chrom: str, present: list[str] | list[str | None]) -> InputError:
        return InputError(f"{self.name} has no chromosome {chrom}; it has {listing(present, 30)}.")

    def _serve(self, key: str) -> None:
        """A map that names no chromosome can be right for only one."""
        self._serves = self._serves or key
        if self._serves != key:
            raise InputError(
                f"{self.name} names no chromosome, so it cannot serve both {self._serves} and "
                f"{key}. Choose one with --region, or give one map for each, like "
                "--map 'chr{chrom}.txt'."
            )


def open_maps(source: Path | str | GeneticMap) -> MapSource:
    """Open a map file, a pattern of files with `{chrom}`, or a map in memory."""
    return MapSource(source if isinstance(source, GeneticMap) else Path(source))


@once_per_file
def _read_tables(path: Path) -> dict[str | None, Table]:
    """Each chromosome's rows, with the columns pos and cm; under None if it names none."""
    rows = read_rows(path)
    headed = find_header(rows, _HEADINGS["pos"]) is not None
    table = as_table(rows, headed, _HEADINGS["pos"])
    if headed:
        columns = {
            role: name
            for name in reversed(table.names)
            for role, heading in _HEADINGS.items()
            if re.fullmatch(heading, name, re.IGNORECASE)
        }
    else:
        top = table.take(slice(100))
        plink = len(table.names) in (4, 6) and (top.numbers("4", strict=False) % 1 == 0).all()
        columns = _PLINK_COLUMNS if plink else {}
    if not {"pos", "cm"} <= columns.keys():
        raise InputError(
            f"{path}, line {rows.lines[0]}: cannot understand this genetic map. Give it a header "
            "like `pos chr cM`, or PLINK's four columns (chromosome, ID, cM, position)."
        )
    frame = table.frame.select(**columns)
    table = Table(path, frame, table.lines, table.separator)
    if "chrom" not in columns:
        return {None: table}
    chrom = frame["chrom"]
    keys = chrom.replace_strict(
        {name: contig_key(name.removesuffix(".0")) for name in chrom.unique()}
    )
    groups = keys.to_frame().with_row_index().group_by("chrom", maintain_order=True).all()
    return {key: table.take(index.to_numpy()) for key, index in zip(*groups, strict=True)}


@lru_cache(maxsize=64)
def _as_map(table: Table) -> GeneticMap:
    pos, cm = table.numbers("pos"), table.numbers("cm")
    if (wrong := (pos % 1 != 0) | (pos < 0) | (pos > LAST_POSITION)).any():
        row = int(wrong.argmax())
        raise table.error(row, f"{table.series('pos')[row]!r} is not a position in base pairs.")
    known = np.flatnonzero(~np.isnan(cm))
    rows = known[np.unique(pos[known], return_index=True)[1]]
    pos, cm = pos[rows].astype(np.int64), cm[rows]
    if len(falls := np.flatnonzero(np.diff(cm) < 0)):
        raise table.error(
            rows[falls[0] + 1],
            f"the map falls from {cm[falls[0]]:g} to {cm[falls[0] + 1]:g} cM. It must hold "
            "cumulative centimorgans, not rates, and one chromosome unless a column names them.",
        )
    _check_order(str(table.path), pos, cm)
    rate = (cm[-1] - cm[0]) / (pos[-1] - pos[0]) * 1e6
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise InputError(
            f"{table.path} has implausible units: its mean rate is {rate:.3g} cM per Mb, where "
            f"{LEAST_RATE:g} to {MOST_RATE:g} is expected. Give positions in base pairs and "
            "distances in centimorgans (Morgans times 100)."
        )
    return GeneticMap(pos, cm)


def _check_order(name: str, pos: np.ndarray, cm: np.ndarray) -> None:
    if len(pos) < 2 or len(pos) != len(cm):
        raise InputError(f"{name} needs centimorgans at two or more positions of a chromosome.")
    if not ((np.diff(pos) > 0).all() and (np.diff(cm) >= 0).all()):
        raise InputError(f"{name} must have rising positions, and centimorgans that never fall.")
    if cm[0] == cm[-1]:
        raise InputError(
            f"{name} has no genetic distances: they are all zero. Use a real genetic map, or ask "
            "for a constant rate with --cm-per-mb 1."
        )
