"""What VCF and BCF records say beyond GT: the fields GP, HDS and DS."""

from collections.abc import Callable

import numpy as np
import polars as pl

from cladescan.io.codes import Block, use_dosages, use_haplotype_dosages, use_probabilities
from cladescan.io.fields import BadRecord

DOSAGE_FIELDS = ("GP", "HDS", "DS")

# Given a record, a field and its width: float32 (people, width), or None if the record lacks it.
FieldReader = Callable[[int, str, int], np.ndarray | None]


def with_dosages(
    codes: np.ndarray, sites: pl.DataFrame, offsets: np.ndarray, read: FieldReader
) -> Block:
    """Hard calls with the dosages of their records, which start at `offsets`.

    DS gives the dosage wherever it is present. GP or HDS gives the rest.
    """
    block, probabilities = Block.blank(codes), False
    for row, (record, allele, alts) in enumerate(sites["record", "allele", "alts"].iter_rows()):
        call, dosage, prob_hom = block.row(row)
        valid, spread = True, read(record, "GP", (alts + 1) * (alts + 2) // 2)
        if spread is not None and not (spread > 1.01).any():  # Before VCF 4.3, GP may be Phred.
            valid = use_probabilities(spread, allele, call, dosage, prob_hom)
        elif (spread := read(record, "HDS", 2) if alts == 1 else None) is not None:
            valid = use_haplotype_dosages(spread, call, dosage, prob_hom)
        probabilities |= spread is not None
        if (values := read(record, "DS", alts)) is not None:
            values = values[:, allele - 1].copy()
            if spread is not None:
                valid &= not (np.abs(values - 1) > 1.01).any()
                described = ~np.isnan(spread[:, -1])
                np.copyto(dosage, values, where=described & ~np.isnan(values + dosage))
                values[described] = np.nan
            valid &= use_dosages(values, call, dosage, prob_hom)
        if not valid:
            raise BadRecord(offsets[record], "a dosage or probability is out of range.")
    return block.compact(probabilities)
