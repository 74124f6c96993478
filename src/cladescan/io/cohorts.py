"""Cases in one genotype file and controls in another."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.region import Region
from cladescan.io.codes import NO_CALL, Block
from cladescan.io.genotypes import SITE_COLUMNS, GenotypeSource
from cladescan.io.sample_files import SampleFile
from cladescan.io.table import Table, listing

STATUS = "status"
_SIDES = ("cases", "controls")


class CaseControlSource(GenotypeSource):
    """Cases, then controls. A site that one file lacks is missing in all of its people."""

    def __init__(self, cases: GenotypeSource, controls: GenotypeSource) -> None:
        self._parts = cases, controls
        self.name, self.files = f"{cases.name} with {controls.name}", cases.files + controls.files
        self.holds_phase = cases.holds_phase and controls.holds_phase
        self.names_ref = cases.names_ref and controls.names_ref
        people = [part.samples for part in self._parts]
        families = [samples.fid for samples in people if samples.fid is not None]
        fid = np.concatenate(families) if len(families) == 2 else None
        self.samples = Samples(np.concatenate([samples.iid for samples in people]), fid)
        self.sample_file = self._with_status()

    def _with_status(self) -> SampleFile:
        """The status, as the only trait, and the columns that both sample files have."""
        listed = [part.sample_file for part in self._parts if part.sample_file]
        sizes = [len(part.samples) for part in self._parts]
        frame = pl.DataFrame({STATUS: pl.Series(["1", "0"])[np.repeat([0, 1], sizes)]})
        path, lines, types = Path(self.name), np.arange(1, len(frame) + 1), {STATUS: "B"}
        if len(listed) == 2:
            first, second = (file.table for file in listed)
            names = [n for n in first.names if n.lower() != STATUS and second.find(n)]
            frame = frame.hstack([pl.concat([first.series(n), second.series(n)]) for n in names])
            path, lines = Path(f"{first.path} or {second.path}"), np.r_[first.lines, second.lines]
            kinds = {name: listed[0].types.get(name, "C") for name in names}
            types |= {name: {"P": "C", "B": "D"}.get(kind, kind) for name, kind in kinds.items()}
        return SampleFile(self.samples, Table(path, frame, lines), types)

    def chromosomes(self) -> list[str]:
        cases, controls = self._parts
        if shared := [chrom for chrom in cases.chromosomes() if controls.holds(chrom)]:
            return shared
        held = "; ".join(f"{part.name} has {listing(part.chromosomes())}" for part in self._parts)
        raise InputError(f"The cases and controls share no chromosome: {held}.")

    def files_of(self, chrom: str) -> list[Path]:
        return [path for part in self._parts for path in part.files_of(chrom)]

    def span(self, chrom: str) -> Region:
        spans = [part.span(chrom) for part in self._parts]
        return Region(spans[0].chrom, min(s.start for s in spans), max(s.end for s in spans))

    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        cases, controls = (
            self._keyed(pl.concat(part.batches(region), how="vertical_relaxed"), side)
            for part, side in zip(self._parts, _SIDES, strict=True)
        )
        both = cases.join(controls, ["key", "copy"], "full", maintain_order="left_right")
        named = {
            name: pl.coalesce(pl.col(side).struct.field(name) for side in _SIDES)
            for name in SITE_COLUMNS
        }
        yield both.select(*_SIDES, **named).sort("pos", maintain_order=True)

    def _keyed(self, sites: pl.DataFrame, side: str) -> pl.DataFrame:
        """Alleles match in either order, but for indels in files that say which is REF."""
        ref, alt = pl.col("ref").str.to_uppercase(), pl.col("alt").str.to_uppercase()
        either = (ref.str.len_bytes() == alt.str.len_bytes()) | (not self.names_ref)
        alleles = pl.when(either & (alt < ref)).then(alt + " " + ref).otherwise(ref + " " + alt)
        key = pl.col("pos").cast(pl.String) + " " + alleles
        keyed = sites.select(pl.struct(pl.all()).alias(side), key=key)
        return keyed.with_columns(copy=pl.int_range(pl.len()).over("key"))

    def load(self, sites: pl.DataFrame) -> Block:
        blocks = []
        for part, side in zip(self._parts, _SIDES, strict=True):
            present = sites[side].is_not_null().to_numpy()
            block = Block(np.full((1, len(part.samples)), NO_CALL, np.uint8))
            if present.any():
                shared = sites.filter(present)
                own = shared[side].struct.unnest()
                turn = own["ref"].str.to_uppercase() != shared["ref"].str.to_uppercase()
                block = Block.stack([block, part.load(own).turned(turn.to_numpy())])
            blocks.append(block.take(present.cumsum() * present))
        return Block.stack(blocks, axis=1)
