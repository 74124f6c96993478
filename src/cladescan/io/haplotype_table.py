"""Tables of alleles: a row a person with NAME.a1 and NAME.a2, or a row a haplotype."""

import logging
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import MISSING
from cladescan.core.markers import Markers
from cladescan.io.table import MISSING_WORDS, ROW_NAMES, Table, listing, read_table

MAX_ALLELES = 1000
_COPY = r"(.+)[._]a([12])"
_NOT_MARKERS = re.compile(
    rf"{re.escape(ROW_NAMES)}|[fis]?id|(hap|haplotype|sample|subject|person)([._ ]?id)?|sex|age",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


def read_haplotype_table(source: Path | pl.DataFrame, names: Sequence[str] = ()) -> Table:
    """A file or a frame as text. `names` are columns that tell the header from a title."""
    if isinstance(source, pl.DataFrame):
        if source.is_empty():
            raise InputError("The table has no rows.")
        text = source.select(pl.all().cast(pl.String).fill_null(""))
        return Table(Path("The table"), text, np.arange(1, len(text) + 1))
    return read_table(source, key="|".join([_COPY, *map(re.escape, names)]))


def table_markers(
    table: Table,
    names: Sequence[str] = (),
    *,
    others: Collection[str] = (),
    missing_codes: Sequence[str] = (),
    phased: bool = False,
) -> Markers:
    """The named markers, or all. `others` are the columns of the trait and the covariates."""
    columns = _paired_columns(table) or _single_columns(table, names, others)
    spellings = {name.casefold(): name for name in columns}
    chosen = [name if name in columns else spellings.get(name.casefold()) for name in names]
    for name, found in zip(names, chosen, strict=True):
        if found is None:
            raise InputError(f"{table.path} has no marker {name!r}; it has {listing([*columns])}.")
    markers = tuple(dict.fromkeys(filter(None, chosen)) or columns)
    labels, alleles = zip(
        *(_read_marker(table, name, columns[name], missing_codes) for name in markers), strict=True
    )
    stacked = np.stack(alleles, axis=1)
    return Markers(markers, labels, stacked, phased or stacked.shape[2] == 1)


def _paired_columns(table: Table) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for column in table.names:
        if found := re.fullmatch(_COPY, column, re.IGNORECASE):
            name = spellings.setdefault(found[1].casefold(), found[1])
            columns.setdefault(name, []).append(column)
    for name, pair in columns.items():
        pair.sort(key=lambda column: column[-1])
        if [column[-1] for column in pair] != ["1", "2"]:
            raise InputError(
                f"{table.path}: marker {name} needs the columns {name}.a1 and {name}.a2, but has "
                f"{listing(pair)}."
            )
    return columns


def _single_columns(
    table: Table, names: Sequence[str], others: Collection[str]
) -> dict[str, list[str]]:
    """Without names, a column is a marker unless it has another use or names the rows."""
    taken = {table.find(name) for name in others}
    columns = [column for column in table.names if column not in taken]
    if not names:
        most = max(len(table) / 2, min(len(table), 10))  # A label may name two chromosomes.
        columns = [
            column
            for column in columns
            if not _NOT_MARKERS.fullmatch(column) and table.frame[column].n_unique() < most
        ]
        stems = [re.sub(r"[._-]?[12ab]$", "", column) for column in columns]
        if not columns or (len(columns) > 2 and stems[::2] == stems[1::2]):
            raise InputError(
                f"{table.path} has the columns {listing(table.names)}. With a row a person, name "
                "each marker's two columns NAME.a1 and NAME.a2. With a row a haplotype, list the "
                "markers with --markers."
            )
    return {column: [column] for column in columns}


def _read_marker(
    table: Table, name: str, columns: list[str], missing_codes: Sequence[str]
) -> tuple[tuple[str, ...], np.ndarray]:
    """A marker's alleles in natural order, and their indexes as (rows, ploidy)."""
    cells = pl.concat([table.frame[column] for column in columns])
    spelled = cells.unique(maintain_order=True).to_list()
    missing = {*MISSING_WORDS, "?", "-9", *(_allele(code).lower() for code in missing_codes)}
    alleles = {text: _allele(text) for text in spelled if _allele(text).lower() not in missing}
    _check_alleles(table, name, cells, alleles)
    labels = sorted(set(alleles.values()), key=_natural_order)
    index = {text: labels.index(allele) for text, allele in alleles.items()}
    codes = cells.replace_strict(index, default=MISSING, return_dtype=pl.Int16).to_numpy()
    codes = codes.reshape(len(columns), -1).T
    if not missing_codes and labels[:1] == ["0"] and len(labels) > 2:
        if _zero_is_missing(labels, codes):
            log.info("%s: 0 is taken as a missing allele.", name)
            return tuple(labels[1:]), np.maximum(codes - 1, MISSING)
        log.warning(
            "%s has the alleles %s. If one means missing, say so with --missing-allele.",
            name,
            listing(labels, 6),
        )
    return tuple(labels), codes


def _allele(text: str) -> str:
    """pandas writes 12 as 12.0 in a column that has a missing value. 9,3 is the allele 9.3."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text))


def _natural_order(allele: str) -> list[object]:
    parts = re.split(r"(\d+)", allele)
    return [(int(part), part) if index % 2 else part for index, part in enumerate(parts)]


def _check_alleles(table: Table, name: str, cells: pl.Series, alleles: dict[str, str]) -> None:
    def refuse(text: str, problem: str) -> InputError:
        return table.error(((cells == text).arg_max() or 0) % len(table), problem)

    if len(alleles) > MAX_ALLELES:
        raise InputError(
            f"{table.path}: {name} has {len(alleles):,} different values, too many for a marker. "
            "List the markers with --markers."
        )
    numbers: dict[int, str] = {}
    for text, allele in alleles.items():
        if len(cells) == len(table) and re.search(r"\w[/| ]\w", allele):
            raise refuse(
                text,
                f"{name} is {text!r}, which looks like a genotype. Give each allele a column: "
                f"{name}.a1 and {name}.a2.",
            )
        if allele.isdecimal() and numbers.setdefault(int(allele), allele) != allele:
            raise refuse(
                text,
                f"{name} has both {text!r} and {numbers[int(allele)]!r}. Spell it one way.",
            )


def _zero_is_missing(labels: list[str], codes: np.ndarray) -> bool:
    """PLINK's convention: 0 stands among letters, or is the one allele never in a heterozygote."""
    heterozygotes = codes[(codes[:, 0] != codes[:, -1]) & (codes.min(axis=1) >= 0)]
    never_paired = len(heterozygotes) > 0 and heterozygotes.min() > 0
    return never_paired or all(label.isalpha() for label in labels[1:])
