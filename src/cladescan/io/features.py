"""Named or scored stretches of the genome: annotation tracks and lists of known loci."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import LAST_POSITION, contig_key
from cladescan.io.table import Rows, Table, as_table, find_header, read_rows

_CHROM = "chrom", "chr", "chromosome", "chr_id", "seqnames"
_POSITION = "pos", "bp", "position", "chr_pos", "base_pair_location", "start"
_FROM_ZERO = "chromStart", "txStart"
_END = "end", "stop", "chromEnd", "txEnd"
_NAME = "name", "gene", "locus", "mapped_gene", "id", "rsid", "snp", "snps"
_SCORE = "score", "value"
_PLACE = r"^([^:\s]+):(\d[\d,]*)(?:-(\d[\d,]*))?"


def read_features(path: Path) -> pl.DataFrame:
    """chrom (as `contig_key` spells it), start and end (1-based, inclusive), name and score.

    The file is BED or bedGraph; a table with columns such as chrom, pos and name; or a list
    of `chrom pos [name]` or `chrom:start[-end] [name]`.
    """
    rows = read_rows(path)
    first = rows.cells.list.first()
    used = ~first.str.contains(r"^(track|browser)\b")
    if not used.any():
        raise InputError(f"{path} has no intervals.")
    rows = replace(rows, cells=rows.cells.filter(used), lines=rows.lines[used.to_numpy()])
    key = "|".join(_CHROM)
    has_header = find_header(rows, key) is not None
    table = _with_header(as_table(rows, key=key)) if has_header else _without_header(rows)
    start, end = _positions(table, "start"), _positions(table, "end")
    zero_based = ".bed" in "".join(Path(path).suffixes).lower() or table.find("from_zero")
    start += bool(zero_based) & (start < end)
    if (backwards := end < start).any():
        raise table.error(int(backwards.argmax()), "the interval ends before it starts.")
    chrom = table.series("chrom").str.strip_suffix(".0")  # As pandas saves a column with gaps.
    names = table.series("name") if table.find("name") else pl.repeat("", len(table), eager=True)
    features = pl.DataFrame(
        {
            "chrom": chrom.replace_strict({name: contig_key(name) for name in chrom.unique()}),
            "start": start,
            "end": end,
            "name": names.replace(["", "."], None),
            "score": table.numbers("score") if table.find("score") else np.nan,
        }
    )
    return features.with_columns(pl.col("score").fill_nan(None)).sort("chrom", "start")


def _positions(table: Table, name: str) -> np.ndarray:
    digits = table.series(name).str.replace_all(",", "", literal=True)
    numbers = digits.cast(pl.Float64, strict=False).to_numpy()  # R writes 1e+06.
    if (wrong := ~((numbers >= 0) & (numbers <= LAST_POSITION) & (numbers % 1 == 0))).any():
        row = int(wrong.argmax())
        raise table.error(row, f"expected a position in bases, but found {digits[row]!r}.")
    return numbers.astype(np.int64)


def _with_header(table: Table) -> Table:
    start = table.find(*_FROM_ZERO, *_POSITION)
    if start is None:
        raise InputError(f"{table.path} has no column of positions; name one pos or start.")
    found = {
        "chrom": table.find(*_CHROM),
        "start": start,
        "end": table.find(*_END) or start,
        "name": table.find(*_NAME),
        "score": table.find(*_SCORE),
        "from_zero": table.find(*_FROM_ZERO),
    }
    frame = table.frame.select(**{ours: theirs for ours, theirs in found.items() if theirs})
    if found["name"] and "score" in frame and frame["score"].n_unique() == 1:
        frame = frame.drop("score")  # BED's placeholder.
    table = replace(table, frame=frame)
    placed = np.flatnonzero(~table.missing("chrom"))  # The GWAS Catalog lists unplaced SNPs too.
    if not len(placed):
        raise InputError(f"{table.path} has no row with a chromosome.")
    return table.take(placed)


def _without_header(rows: Rows) -> Table:
    cells = [rows.cells.list.get(index, null_on_oob=True).fill_null("") for index in range(6)]
    if cells[0].str.contains(_PLACE).any():
        chrom, start, end = cells[0].str.extract_groups(_PLACE).struct.unnest()
        columns = {"chrom": chrom, "start": start.fill_null(cells[0]), "name": cells[1]}
        columns["end"] = end.fill_null(columns["start"])
    elif _are_numbers(cells[2][-1:]):
        columns = {"chrom": cells[0], "start": cells[1], "end": cells[2], "from_zero": cells[1]}
        if _are_numbers(cells[3][-1:]) and not cells[4][-1]:  # bedGraph.
            columns["score"] = cells[3]
        else:
            columns["name"] = cells[3]
            if cells[4].n_unique() > 1 and not cells[5][-1]:  # With a strand, they are genes.
                columns["score"] = cells[4]
    else:
        columns = {"chrom": cells[0], "start": cells[1], "end": cells[1], "name": cells[2]}
    table = Table(rows.path, pl.DataFrame(columns), rows.lines, rows.separator)
    placed = columns["chrom"].str.contains(r"^(chr)?\d+$") | columns["start"].str.contains(r"^\d")
    top = placed.arg_max() or 0  # Above it is a title or a comment.
    table = table.take(slice(top, None))
    return table.take(np.flatnonzero(~table.series("chrom").str.starts_with("#").fill_null(False)))


def _are_numbers(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^([-+]?[\d.,]+([eE][-+]?\d+)?|NA)$").all())
