"""Writers of genotype probabilities in the Oxford formats. The first allele is REF."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.genotypes import Samples
from cladescan.core.traits import Trait

ALLELES = ["A", "C"]  # Stand-ins that every reader accepts.

# Each variant's name, and (people, 3): the chances of 0, 1 and 2 copies of the second allele.
Probabilities = Iterable[tuple[str, np.ndarray]]


def _word(text: str) -> str:
    return re.sub(r"\s", "_", text)


def write_bgen(path: Path, chrom: str, pos: int, samples: Samples, variants: Probabilities) -> None:
    """BGEN 1.2 at 16 bits, with its index; the sample file names the people."""
    from bgen import BgenWriter

    with BgenWriter(path, len(samples), compression="zlib") as writer:
        for name, chances in variants:
            chances = chances.astype(np.float64)
            chances /= chances.sum(axis=1, keepdims=True)
            writer.add_variant(name, name, chrom, pos, ALLELES, chances, bit_depth=16)


def write_gen(path: Path, chrom: str, pos: int, variants: Probabilities) -> None:
    """Gzipped GEN, with six leading columns."""
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        for name, chances in variants:
            numbers = pl.Series(chances.ravel()).round(4).cast(pl.String).str.join(" ").item()
            file.write(f"{chrom} {name} {name} {pos} {' '.join(ALLELES)} {numbers}\n")


def write_sample(path: Path, samples: Samples, trait: Trait) -> None:
    """A sample file with the covariates and the trait, as SNPTEST reads it."""
    family = samples.iid if samples.fid is None else samples.fid
    columns = [
        ("ID_1", "0", list(map(_word, family))),
        ("ID_2", "0", list(map(_word, samples.iid))),
    ]
    columns.append(("missing", "0", ["0"] * len(samples)))
    covariates = [] if trait.covariates is None else list(trait.covariates.T)
    names = trait.covariate_names or [f"covariate{index + 1}" for index in range(len(covariates))]
    numbers = [(name, "C", values) for name, values in zip(names, covariates, strict=True)]
    for name, kind, values in [*numbers, (trait.name, "B" if trait.binary else "P", trait.values)]:
        columns.append((_word(name), kind, ["NA" if np.isnan(v) else f"{v:.10g}" for v in values]))
    rows = zip(*([name, kind, *cells] for name, kind, cells in columns), strict=True)
    path.write_text("".join(" ".join(row) + "\n" for row in rows), encoding="utf-8")
