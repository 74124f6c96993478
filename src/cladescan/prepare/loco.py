"""regenie's leave-one-chromosome-out predictions, as offsets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples
from cladescan.core.region import contig_key
from cladescan.core.traits import Trait
from cladescan.io.table import listing, read_rows
from cladescan.prepare.ids import match_people, require_overlap


def loco_files(path: Path, names: Sequence[str]) -> list[Path]:
    """The .loco file of each trait, from a _pred.list or from the one file given."""
    rows = read_rows(path, " ").cells
    if rows[0][0] == "FID_IID":
        if len(names) > 1:
            raise InputError(
                f"{path} predicts one trait, and there are {len(names)}. Give regenie's "
                "_pred.list instead, or choose one with --pheno-name."
            )
        return [Path(path)]
    listed = {cells[0]: Path(" ".join(cells[1:])) for cells in rows.to_list()}
    if lacking := [name for name in names if name not in listed]:
        raise InputError(f"{path} has no line for {lacking[0]}; it has {listing(list(listed))}.")
    # regenie writes full paths, which go stale when the files are moved together.
    files = [listed[name] for name in names]
    return [file if file.is_file() else Path(path).parent / file.name for file in files]


def read_predictions(path: Path, samples: Samples, chrom: str) -> np.ndarray:
    """Each sample's prediction from all chromosomes but one; NaN for one the file lacks."""
    rows = read_rows(path, " ")
    names = [contig_key(name) for name in rows.cells.list.first()]
    if names[0] != "FID_IID" or contig_key(chrom) not in names:
        raise InputError(
            f"{path} is not a regenie .loco file with a header of FID_IID and a line for "
            f"chromosome {chrom}."
        )
    row = names.index(contig_key(chrom))
    listed, text = Samples(rows.cells[0][1:].to_numpy()), rows.cells[row][1:]
    values = text.cast(pl.Float64, strict=False).to_numpy()
    if len(text) != len(listed) or (~np.isfinite(values) & text.ne("NA").to_numpy()).any():
        raise InputError(
            f"{path}, line {rows.lines[row]}: expected a number or NA for each of the header's "
            f"{len(listed):,} people. Is the file truncated?"
        )
    found = match_people(samples, listed, path)
    require_overlap(samples, listed, found, path)
    return np.where(found < 0, np.nan, values[found])


def in_trait_units(trait: Trait) -> Trait:
    """regenie predicts a quantity in standard deviations of what the covariates leave of it."""
    if trait.binary or trait.offset is None:
        return trait
    values = trait.values[trait.observed]
    design = np.ones((len(values), 1))
    if trait.covariates is not None:
        design = np.column_stack((design, trait.covariates[trait.observed]))
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    return replace(trait, offset=trait.offset * residuals.std(ddof=design.shape[1]))
