"""Joining tables and lists to a genotype file's people, by ID and never by order."""

from collections import Counter
from pathlib import Path

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.io.sample_files import SampleFile, read_sample_file
from cladescan.io.table import (
    ROW_NAMES,
    Rows,
    Table,
    as_table,
    find_header,
    first_full_row,
    listing,
    read_rows,
)

ID_NAMES = ("IID", "ID", "sample", "sample_id", "sampleid", "FID_IID", "eid", "subject_id")
_HEADER = "|".join(("FID", "ID_1", *ID_NAMES))
_FEW = 0.25  # Of the shorter of two lists.


def require_distinct(samples: Samples, where: object) -> None:
    """Refuse a list that has someone twice."""
    ids = samples.full_ids
    if len(set(ids)) < len(ids):
        twice = [name for name, count in Counter(ids).items() if count > 1]
        raise InputError(f"{where} lists {listing(twice, 3)} more than once. Make each ID unique.")


def _joined(samples: Samples) -> list[list[str]]:
    """The ways in which PLINK writes these people as single names."""
    families = [samples.fid] if samples.fid is not None else [np.array("0", object), samples.iid]
    return [(family + "_" + samples.iid).tolist() for family in families]


def _keys(study: Samples, listed: Samples) -> tuple[list[str], list[str]]:
    """The two sides' IDs, in the spelling under which most agree."""
    if study.fid is not None and listed.fid is not None:
        return study.full_ids, listed.full_ids
    ours, theirs = study.iid.tolist(), listed.iid.tolist()
    if len(set(ours) & set(theirs)) == min(len(ours), len(theirs)):
        return ours, theirs
    spellings = [(ours, theirs)]
    if study.fid is None:
        spellings += [(ours, names) for names in _joined(listed)]
    if listed.fid is None:
        spellings += [(names, theirs) for names in _joined(study)]
    return max(spellings, key=lambda pair: len(set(pair[0]) & set(pair[1])))


def match_people(study: Samples, listed: Samples, where: object, once: bool = True) -> np.ndarray:
    """Each study person's row in a list, or -1. With `once`, nobody may have two rows."""
    ours, theirs = _keys(study, listed)
    row_of = {name: row for row, name in enumerate(theirs)}
    rows = np.array([row_of.get(name, -1) for name in ours], np.int64)
    if len(shared := np.flatnonzero(np.bincount(rows[rows >= 0]) > 1)):
        raise InputError(
            f"{where}: the ID {theirs[shared[0]]} belongs to several families of the genotype "
            "file. Give both FID and IID."
        )
    if once and len(row_of) < len(theirs):
        known = set(ours)
        if twice := [
            name for name, count in Counter(theirs).items() if count > 1 and name in known
        ]:
            raise InputError(
                f"{where} lists {listing(twice, 3)} more than once. Keep one row for each person."
            )
    return rows


def require_overlap(study: Samples, listed: Samples, rows: np.ndarray, where: object) -> None:
    """Refuse a join in which few IDs agree, with examples from both sides."""
    found = int((rows >= 0).sum())
    if found < _FEW * min(len(study), len(listed)):
        unused = np.setdiff1d(np.arange(len(listed)), rows)
        raise InputError(
            f"{found:,} of the {len(listed):,} IDs in {where} are among the {len(study):,} "
            f"genotyped people. It has IDs like {listing(listed.take(unused[:3]).full_ids)}; "
            f"the genotypes have {listing(study.take(np.flatnonzero(rows < 0)[:3]).full_ids)}. "
            "IDs are compared as text, with FID where both have it."
        )


def _matches(study: Samples, iid: np.ndarray, fid: np.ndarray | None = None) -> int:
    ours, theirs = _keys(Samples(study.iid) if fid is None else study, Samples(iid, fid))
    return len(set(ours) & set(theirs))


def _has_header(rows: Rows, study: Samples) -> bool:
    """Whether the first row, which names no ID column, is a header all the same."""
    first = rows.cells[first_full_row(rows)].to_list()
    if _matches(study, np.array(first[:2], object)):
        return False
    values = first[2:] or first[1:]
    return not any(cell == "NA" or cell.lstrip("+-.")[:1].isdecimal() for cell in values)


def _unnamed(table: Table, study: Samples, prefix: str, least_values: int) -> SampleFile:
    """A table without a header: FID and IID as in PLINK, unless only an IID fits."""
    names, first = table.names, table.column("1")
    pair = len(names) >= 2 + least_values
    if pair:
        second = table.column("2")
        as_pair = max(_matches(study, second), _matches(study, second, first))
        pair = as_pair >= _matches(study, first)
    people = SampleFile.of(table, *(("2", "1") if pair else ("1",)))
    frame = people.table.frame
    frame.columns = [f"{prefix}{number + 1}" for number in range(frame.width)]
    return people


def _named(table: Table, study: Samples) -> SampleFile:
    if table.find("ID_1") and table.find("ID_2"):
        return SampleFile.of(table, table.series("ID_2").name, table.find("ID_1"))
    if iid := table.find(*ID_NAMES, "ID_1"):
        return SampleFile.of(table, iid, table.find("FID"))
    candidates = table.names[1::-1] if table.names[0] == ROW_NAMES else table.names[:1]
    return SampleFile.of(table, max(candidates, key=lambda n: _matches(study, table.column(n))))


def read_people_table(path: Path, study: Samples, prefix: str | None = None) -> SampleFile:
    """A table with a row a person. Unnamed columns become `prefix`1, ...; a list has no prefix."""
    path = Path(path)
    if path.name.removesuffix(".gz").endswith((".fam", ".psam", ".sample")):
        return read_sample_file(path)
    rows = read_rows(path)
    if find_header(rows, _HEADER) is not None:
        return _named(as_table(rows, key=_HEADER), study)
    if prefix and _has_header(rows, study):
        return _named(as_table(rows), study)
    return _unnamed(as_table(rows, header=False), study, prefix or "", 1 if prefix else 0)


def listed_people(path: Path, study: Samples, may_be_few: bool = False) -> np.ndarray:
    """Which of the people a list of IDs names."""
    listed = read_people_table(path, study).samples
    rows = match_people(study, listed, path, once=False)
    if not may_be_few:
        require_overlap(study, listed, rows, path)
    return rows >= 0
