"""BED files of intervals."""

from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.core.region import LAST_POSITION, Region
from cladescan.io.table import read_rows


def read_bed_intervals(path: Path) -> list[Region]:
    """The intervals of a BED file, whose starts count from 0 and whose ends are excluded."""
    rows = read_rows(path)
    regions: list[Region] = []
    for line, cells in zip(rows.lines, rows.cells.to_list(), strict=True):
        numbers = [cell.isdecimal() and len(cell) < 19 for cell in cells[1:3]]
        if cells[0].startswith(("#", "track", "browser")) or not (regions or any(numbers)):
            continue  # A title or a header.
        if numbers != [True, True] or int(cells[2]) < int(cells[1]):
            raise InputError(
                f"{path}, line {line}: expected a chromosome, a start and an end that is not "
                f"before it, but found {' '.join(cells[:3])!r}."
            )
        regions.append(Region(cells[0], int(cells[1]) + 1, min(int(cells[2]), LAST_POSITION)))
    if not regions:
        raise InputError(f"{path} has no line with a chromosome, a start and an end.")
    return regions
