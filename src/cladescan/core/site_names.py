"""The names that users give to a variant."""

import numpy as np

from cladescan.core.genotypes import Variants
from cladescan.core.region import contig_key


def matching_rows(variants: Variants, name: str) -> np.ndarray:
    """The variants with this ID, or at this CHROM:POS or CHROM:POS:REF:ALT."""
    found = variants.id == name
    chrom, *rest = name.split(":", 3)
    named_place = len(rest) in (1, 3) and rest[0].isdecimal()
    if named_place and not found.any() and contig_key(chrom) == contig_key(variants.chrom):
        found = variants.pos == int(rest[0])
        if len(rest) == 3:
            same = found & (variants.ref == rest[1]) & (variants.alt == rest[2])
            swapped = found & (variants.ref == rest[2]) & (variants.alt == rest[1])
            found = same if same.any() else swapped
    return np.flatnonzero(found)


def shown_name(variants: Variants, row: int) -> str:
    """The ID, or CHROM:POS if there is none."""
    name = str(variants.id[row])
    return f"{variants.chrom}:{variants.pos[row]}" if name in ("", ".") else name


def spelled(variants: Variants, row: int) -> str:
    """CHROM:POS:REF:ALT."""
    return f"{variants.chrom}:{variants.pos[row]}:{variants.ref[row]}:{variants.alt[row]}"
