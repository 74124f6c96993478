"""Other runs' and other programs' trees, matched to the panel."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.region import Region, contig_key
from cladescan.genealogy.fit import fit_above_chance
from cladescan.genealogy.sequences import covered, from_sequence, nearest_covered
from cladescan.io.cache import once_per_file
from cladescan.io.trees import TreeFile, read_trees

if TYPE_CHECKING:
    from cladescan.prepare.reference import Reference

OVERHANG = 100_000  # How far past its ends a file's first and last trees still serve.
PROBE_REACH, PROBE_VARIANTS, LEAST_PROBE_VARIANTS = 100_000, 50, 10
LEAST_FIT = 0.4  # The right panel gives about 0.9, and another about 0.

_loading = threading.Lock()
_read_once = once_per_file(read_trees)


def _load(path: Path) -> TreeFile:
    with _loading:
        return _read_once(path)


class BeyondTheTrees(InputError):
    """A tree is needed far from any that the user gave."""


@dataclass(frozen=True, eq=False)
class MatchedFile:
    """A tree file that belongs to the panel. It holds a path, so it is cheap to send."""

    path: Path
    chrom: str
    tips: np.ndarray  # The sample node of each panel haplotype.
    stretches: np.ndarray  # (stretches, 2): where the file has trees.
    panel_span: Region

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Merges and node times. A position in a gap takes the nearest tree."""
        first, last = self.stretches[0, 0], self.stretches[-1, 1]
        needed = np.clip(positions, self.panel_span.start, self.panel_span.end)
        outside = (np.maximum(positions, needed) < first - OVERHANG) | (
            np.minimum(positions, needed) > last + OVERHANG
        )
        if outside.any():
            raise BeyondTheTrees(
                f"{self.path} has trees for {self.chrom}:{first:.0f}-{last:.0f}, but one is needed "
                f"at {positions[outside][0]}. Narrow --region, or leave out --trees to build them."
            )
        inside = nearest_covered(self.stretches, positions)
        return from_sequence(_load(self.path).sequence, self.tips, inside)


def _tips(path: Path, file: TreeFile, reference: "Reference") -> np.ndarray:
    names, named = reference.samples.iid, file.nodes_by_name
    if not named:
        listed = 2 * len(reference.source.samples)
        if file.sequence.num_samples == listed:
            return file.sequence.samples().reshape(-1, 2)[reference.people].ravel()
        if file.sequence.num_samples != reference.num_haplotypes:
            raise InputError(
                f"{path} has {file.sequence.num_samples:,} unnamed haplotypes, but the panel has "
                f"{listed:,}. Give the panel that the trees were built from."
            )
        return file.sequence.samples()
    tips = []
    for name in names:
        first = 0 if f"{name}_0" in named else 1  # Some files name each haplotype.
        pair = named.get(name) or named.get(f"{name}_{first}", []) + named.get(
            f"{name}_{first + 1}", []
        )
        if len(pair) != 2:
            raise InputError(
                f"{path} has {len(pair)} haplotypes of the panel's sample {name!r}, not 2; its own "
                f"first sample is {next(iter(named))!r}. Give the panel that it was built from."
            )
        tips += pair
    return np.array(tips, np.int32)


def _fit(matched: MatchedFile, spacing: int | None, reference: "Reference") -> float:
    """How well the trees explain common panel variants in one stretch; NaN if that is unclear."""
    start = max(matched.stretches[0, 0], matched.panel_span.start)
    end = min(matched.stretches[-1, 1], matched.panel_span.end + 1)
    if start >= end:
        return 0.0
    for share in (0.5, 0.25, 0.75):
        middle = int(start + share * (end - start))
        middle = round(middle / spacing) * spacing if spacing else middle
        panel = reference.read(Region(matched.chrom, middle, middle).widened(PROBE_REACH))
        pos = panel.variants.pos
        common = abs(panel.haplotypes.mean(axis=1) - 0.5) < 0.45
        rows = np.flatnonzero(common & (nearest_covered(matched.stretches, pos) == pos))
        away = abs((pos + spacing // 2) % spacing - spacing // 2 if spacing else pos - middle)
        rows = np.sort(rows[np.argsort(away[rows])[:PROBE_VARIANTS]])
        if len(rows) >= LEAST_PROBE_VARIANTS:
            return fit_above_chance(matched.at(pos[rows])[0], panel.haplotypes[rows])
    return np.nan


def match_file(path: Path, reference: "Reference") -> MatchedFile:
    """Find a file's chromosome and samples in the panel, or refuse it."""
    file = _load(path)
    tips, stretches = _tips(path, file, reference), covered(file.sequence)
    if not len(stretches):
        raise InputError(f"{path} holds no trees: its edge table is empty.")
    chromosomes = list(reference.chromosomes())
    if file.chrom is not None:
        chromosomes = [name for name in chromosomes if contig_key(name) == contig_key(file.chrom)]
        if not chromosomes:
            raise InputError(
                f"{path} holds trees of chromosome {file.chrom}, which the panel lacks."
            )
    for chrom in chromosomes:
        matched = MatchedFile(path, chrom, tips, stretches, reference.span(chrom))
        fit = _fit(matched, file.spacing, reference)
        if fit >= LEAST_FIT or (np.isnan(fit) and len(chromosomes) == 1):
            return matched
    raise InputError(
        f"The trees in {path} (positions {stretches[0, 0]:.0f}-{stretches[-1, 1]:.0f}) do not "
        "explain the panel's variants. They must be built from the same haplotypes, with the same "
        "phase and genome build, and in the panel's order if the file has no sample names."
    )
