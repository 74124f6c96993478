"""Stretches of a chromosome, and the spellings of chromosome names."""

import re
from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError

LAST_POSITION = 2**31 - 2  # The largest that VCF indexes and PLINK files hold.


def contig_key(name: str) -> str:
    """One spelling for each chromosome: `chr1`, `1` and `01` agree, and so do `X` and `23`."""
    bare = re.sub("^CHR", "", name.strip().upper())
    bare = str(int(bare)) if bare.isdecimal() else bare
    return {"23": "X", "M": "MT"}.get(bare, bare)


@dataclass(frozen=True)
class Region:
    """A stretch of one chromosome, 1-based and inclusive.

    >>> Region.parse("chr20:1,000,000-2,000,000")
    Region(chrom='chr20', start=1000000, end=2000000)
    """

    chrom: str
    start: int = 1
    end: int = LAST_POSITION

    @classmethod
    def parse(cls, text: "str | Region") -> "Region":
        """Read `20` or `chr20:1000000-2000000`."""
        if isinstance(text, Region):
            return text
        found = re.fullmatch(r"([^:\s]+)(?::\s*(\d[\d,]*)\s*[-–]\s*(\d[\d,]*))?", str(text).strip())
        if not found:
            raise InputError(f"Region {text!r} is not like 20 or chr20:1000000-2000000.")
        if found[2] is None:
            return cls(found[1])
        start, end = (int(bound.replace(",", "")) for bound in (found[2], found[3]))
        if end < start:
            raise InputError(f"Region {text!r} ends before it starts.")
        return cls(found[1], max(start, 1), min(end, LAST_POSITION))

    def __str__(self) -> str:
        whole = (self.start, self.end) == (1, LAST_POSITION)
        return self.chrom if whole else f"{self.chrom}:{self.start}-{self.end}"

    @property
    def length(self) -> int:
        """In bases."""
        return self.end - self.start + 1

    def holds(self, positions: np.ndarray) -> np.ndarray:
        """Which of these positions lie inside."""
        return (positions >= self.start) & (positions <= self.end)

    def widened(self, bases: int) -> "Region":
        """This region with `bases` more on each side."""
        return Region(self.chrom, max(1, self.start - bases), min(LAST_POSITION, self.end + bases))

    def grid(self, spacing: int) -> np.ndarray:
        """The multiples of `spacing` inside the region."""
        return np.arange(-(-self.start // spacing) * spacing, self.end + 1, spacing, dtype=np.int64)

    def tiles(self, size: int) -> list["Region"]:
        """Cut at the multiples of `size`, so that cuts do not depend on where the region starts."""
        starts = range((self.start - 1) // size * size + 1, self.end + 1, size)
        return [Region(self.chrom, max(s, self.start), min(s + size - 1, self.end)) for s in starts]
