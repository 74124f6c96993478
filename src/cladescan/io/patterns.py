"""Paths that hold `{chrom}`, and so name one file for each chromosome."""

import glob
import re
from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.core.region import contig_key

CHROM = "{chrom}"
UNNAMED = "NA"  # The one chromosome of a file that names none.


def is_pattern(path: Path | None) -> bool:
    """Whether a path stands for many files."""
    return CHROM in str(path)


def fill(pattern: Path, chrom: str) -> Path:
    """The path for one chromosome."""
    return Path(str(pattern).replace(CHROM, chrom))


def chromosome_in_name(path: Path) -> str | None:
    """The chromosome of a file with a name like `study_chr20.gen`."""
    named = re.search(r"(?<![a-z])chr_?(\d+|[XY])(?![a-z\d]|-\d\d?\b)", path.name, re.IGNORECASE)
    return named[1] if named else None


def files_by_chromosome(pattern: Path) -> dict[str, Path]:
    """The files that fit a pattern, by the text in place of `{chrom}`, numbers first."""
    first, *others = map(re.escape, str(pattern).split(CHROM))
    shape = re.compile(first + r"([A-Za-z0-9_]+|\w+\.\d+)" + r"(?:\1)".join(others))
    names = glob.glob("*".join(map(glob.escape, str(pattern).split(CHROM))))
    found = [match[1] for match in map(shape.fullmatch, names) if match]
    if not found:
        raise InputError(f"No file fits {pattern}.")
    files: dict[str, Path] = {}
    keys: dict[str, str] = {}
    for chrom in sorted(found, key=_natural_order):
        files[chrom] = fill(pattern, chrom)
        if (other := keys.setdefault(contig_key(chrom), chrom)) != chrom:
            raise InputError(
                f"{files[other]} and {files[chrom]} both fit {pattern} for one chromosome. "
                "Move one away."
            )
    return files


def _natural_order(chrom: str) -> tuple[bool, int, str]:
    key = contig_key(chrom)
    return not key.isdecimal(), len(key), key
