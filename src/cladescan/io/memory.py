"""Genotypes that the caller already holds, behind the interface of a file."""

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import MISSING, Panel, Study, Variants
from cladescan.io.codes import HOM, NO_CALL, Block, codes_of_calls
from cladescan.io.genotypes import ListedSource, variant_table


class MemorySource(ListedSource):
    """A `Study` or a `Panel`."""

    def __init__(self, held: Study | Panel) -> None:
        self.name, self.files = f"The {type(held).__name__.lower()}", []
        self.samples, self._held = held.samples, held
        self.holds_phase = held.haplotypes is not None
        shape = (len(held.variants), len(held.samples))
        if isinstance(held, Panel):
            self._check("haplotypes", (shape[0], 2 * shape[1]), 0, 1)
            return
        self._check("calls", shape, MISSING, 2)
        self._check("haplotypes", (*shape, 2), MISSING, 1)
        self._check("dosages", shape, 0, 2)
        self._check("prob_hom", shape, 0, 1)

    def _check(self, name: str, shape: tuple[int, ...], least: int, most: int) -> None:
        matrix = getattr(self._held, name)
        if matrix is None:
            return
        if matrix.shape != shape:
            raise InputError(f"{self.name}'s {name} have shape {matrix.shape}; expected {shape}.")
        if name in ("calls", "haplotypes") and matrix.dtype.kind not in "iub":
            raise InputError(f"{self.name}'s {name} are {matrix.dtype}; expected integers.")
        low, high = (edge.reduce(matrix, None, initial=0) for edge in (np.fmin, np.fmax))
        if low < least - 0.01 or high > most + 0.01:
            raise InputError(f"{self.name}'s {name} must lie between {least} and {most}.")

    def list_sites(self) -> pl.DataFrame:
        given = self._held.variants
        text = (np.array(list(map(str, each)), object) for each in (given.id, given.ref, given.alt))
        sites = variant_table(Variants(given.chrom, np.asarray(given.pos, np.int64), *text))
        return sites.with_columns(chrom=pl.lit(str(given.chrom))).with_row_index("record")

    def load(self, sites: pl.DataFrame) -> Block:
        held, rows = self._held, sites["record"].to_numpy()
        if held.haplotypes is None:
            assert isinstance(held, Study)
            codes = codes_of_calls(np.ascontiguousarray(held.calls[rows], np.int8))
        else:
            pairs = held.haplotypes[rows].astype(np.uint8).reshape(len(rows), -1, 2)
            codes = pairs[..., 0] | pairs[..., 1] << 1
            codes[codes > HOM] = NO_CALL
        if isinstance(held, Panel) or held.dosages is None:
            return Block(codes)
        matrices = (matrix for matrix in (held.dosages, held.prob_hom) if matrix is not None)
        return Block(codes, *(matrix[rows].astype(np.float32, copy=False) for matrix in matrices))
