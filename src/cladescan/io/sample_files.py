"""The files that list a genotype file's people: .fam, .psam, .sample and IMPUTE's .samples."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.io.table import Rows, Table, as_table, listing, read_rows

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENO1")
SAMPLE_ENDINGS = (".sample", ".samples")
PEDIGREE_COLUMNS = {"sid", "pat", "mat", "sex", "father", "mother", "missing"}


@dataclass(frozen=True, eq=False)
class SampleFile:
    """People, with their columns other than IDs."""

    samples: Samples
    table: Table
    types: dict[str, str] = field(default_factory=dict)  # Oxford's: D, C, P or B for each column.

    @classmethod
    def of(cls, table: Table, iid: str, fid: str | None = None) -> "SampleFile":
        """Take the IDs out of a table. Family IDs that are all 0 are PLINK's way to give none."""
        families = table.column(fid) if fid and table.series(fid).ne("0").any() else None
        rest = table.frame.drop(filter(None, (iid, fid)))
        return cls(Samples(table.column(iid), families), replace(table, frame=rest))

    def rows_named(self) -> dict[str, int]:
        """The row for each name that a genotype file may use: IID, FID_IID or Oxford's ID_1."""
        iid, fid = self.samples.iid, self.samples.fid
        rows: dict[str, int] = {}
        for names in ["0_" + iid, iid] if fid is None else [fid, fid + "_" + iid, iid]:
            if len(set(names)) == len(names):
                rows |= {name: row for row, name in enumerate(names)}
        return rows

    def arranged(self, names: Iterable[str], owner: str) -> "SampleFile":
        """In the order of the people whom the genotype file `owner` names."""
        known = self.rows_named()
        if lacking := [name for name in names if name not in known]:
            raise InputError(
                f"{self.table.path} lacks {len(lacking):,} people of {owner}, or lists them twice: "
                f"{listing(lacking, 5)}. It has {listing(list(self.samples.iid), 5)}."
            )
        rows = np.array([known[name] for name in names])
        return replace(self, samples=self.samples.take(rows), table=self.table.take(rows))

    @property
    def trait_names(self) -> list[str]:
        """The columns that may be traits."""
        if self.types:
            return [name for name in self.table.names if self.types[name] in "BP"]
        return [name for name in self.table.names if name.lower() not in PEDIGREE_COLUMNS]


def stem(path: Path) -> Path:
    """The prefix that a genotype file shares with its companions."""
    return path.with_name(re.sub(r"\.[^.]+(\.b?gz)?$", "", path.name, flags=re.IGNORECASE))


def find_companion(path: Path, *endings: str) -> Path | None:
    """The file beside `path` that has the same prefix and one of these endings."""
    names = (f"{stem(path)}{end}{packed}" for end in endings for packed in ("", ".gz", ".zst"))
    return next((Path(name) for name in names if Path(name).is_file()), None)


def companion(path: Path, *endings: str) -> Path:
    """As `find_companion`, for a file that must be there."""
    if found := find_companion(path, *endings):
        return found
    advice = " Name it with --sample." if endings[0] in (".sample", ".fam", ".psam") else ""
    raise InputError(f"{path} needs {stem(path)}{endings[0]} beside it, which is missing.{advice}")


def read_sample_file(path: Path) -> SampleFile:
    """Read a sample file of any kind. Its rows are in the order of the genotypes."""
    rows = read_rows(path)
    first = rows.cells[0].to_list()
    second = rows.cells[1].to_list() if len(rows.cells) > 1 else []
    if first[0].upper() in ("#FID", "#IID", "FID", "IID"):
        table = as_table(rows, key="FID|IID")
        return SampleFile.of(table, table.series("IID").name, table.find("FID"))
    if second[:1] == ["0"] and set(second) <= set("0DCPB") and first[0] != "0":
        return _read_oxford(rows)
    if first[0].lower() in ("sample", "id"):
        table = as_table(rows, key="sample|id")
        return SampleFile.of(table, table.names[0])
    return read_fam(rows)


def _read_oxford(rows: Rows) -> SampleFile:
    table = as_table(rows, key=re.escape(rows.cells[0][0].lstrip("#")))
    if len(table) < 2:
        raise InputError(f"{rows.path} lists nobody.")
    types = dict(zip(table.names, table.frame.row(0), strict=True))
    ids = [name for name in table.names[:2] if types[name] == "0" and name.lower() != "missing"]
    people = SampleFile.of(table.take(slice(1, None)), *reversed(ids or table.names[:1]))
    return replace(people, types=types)


def read_fam(rows: Rows) -> SampleFile:
    """PLINK's six columns, or a bare list of IDs."""
    widths = rows.cells.list.len().to_numpy().astype(int)
    wrong = np.flatnonzero((widths != widths[0]) | np.isin(widths, (3, 4)))
    if len(wrong):
        raise InputError(
            f"{rows.path}, line {rows.lines[wrong[0]]}: {widths[wrong[0]]} columns, which is not "
            f"like the other lines of a .fam ({listing(FAM_COLUMNS)}) or .sample file."
        )
    extra = [f"PHENO{number}" for number in range(2, widths[0] - 4)]
    names = [*FAM_COLUMNS, *extra][: widths[0]] if widths[0] > 1 else ["IID"]
    frame = rows.cells.list.to_struct(fields=names).struct.unnest()
    table = Table(rows.path, frame, rows.lines)
    return SampleFile.of(table, "IID", table.find("FID"))
