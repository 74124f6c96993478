"""Lists of sites, as `--extract`, `--exclude` and `--typed` take them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladescan.core.genotypes import Variants
from cladescan.core.region import contig_key
from cladescan.io.table import read_rows

_PLACE = re.compile(r"([^:]+):(\d+)(?:[:_]([^:_]+)[:_]([^:_]+))?")
_POSITION_NAMES = ("pos", "position", "bp", "base_pair_location")
_CHROMOSOME = re.compile(r"(chr)?(\d{1,2}[LR]?|[XYZW]|XY|MT?)", re.IGNORECASE)

Place = tuple[str, int, frozenset[str]]  # With no alleles, any variant at the position.


@dataclass(frozen=True, eq=False)
class SiteList:
    """Variant IDs, and positions."""

    path: Path
    ids: frozenset[str]
    places: frozenset[Place]
    positions: frozenset[int] = frozenset()  # Bare numbers, on any chromosome.

    @classmethod
    def read(cls, path: Path) -> "SiteList":
        """IDs, POS, CHROM:POS or CHROM:POS:REF:ALT; or a table with CHROM and POS; or a .bim."""
        rows = read_rows(path).cells.to_list()
        header = [cell.lstrip("#").lower() for cell in rows[0]]
        chrom = next((i for i, name in enumerate(header) if name.startswith("chr")), 0)
        pos = next((i for i, name in enumerate(header) if name in _POSITION_NAMES), None)
        last = rows[-1]
        if pos is None and len(last) > 1 and _CHROMOSOME.fullmatch(last[0]):
            pos = 3 if len(last) == 6 and last[3].isdecimal() else 1
            pos = pos if last[pos].isdecimal() else None
        if pos is None:
            ids = frozenset(cell for row in rows for cell in row) - {"", "."}
            named = filter(None, map(_PLACE.fullmatch, ids))
            places = {
                (contig_key(m[1]), int(m[2]), frozenset(a.upper() for a in m.groups()[2:] if a))
                for m in named
            }
            numbers = frozenset(int(name) for name in ids if name.isdecimal())
            return cls(Path(path), ids, frozenset(places), numbers)
        full = (row for row in rows if len(row) > max(chrom, pos) and row[pos].isdecimal())
        places = {(contig_key(row[chrom]), int(row[pos]), frozenset()) for row in full}
        return cls(Path(path), frozenset(), frozenset(places))

    def holds(self, variants: Variants) -> np.ndarray:
        """Which of these variants it names."""
        found = np.fromiter(map(self.ids.__contains__, variants.id), bool, len(variants))
        if self.positions:  # Where IDs are numbers themselves, a number is an ID.
            sites = zip(variants.pos.tolist(), variants.id, strict=True)
            found |= np.array(
                [p in self.positions and not name.isdecimal() for p, name in sites], bool
            )
        if self.places:
            chrom = contig_key(variants.chrom)
            spelled = zip(variants.pos.tolist(), variants.ref, variants.alt, strict=True)
            for row, (pos, ref, alt) in enumerate(spelled):
                alleles = frozenset((ref.upper(), alt.upper()))
                if (chrom, pos, frozenset()) in self.places or (chrom, pos, alleles) in self.places:
                    found[row] = True
        return found
