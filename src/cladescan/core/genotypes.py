"""Genotypes in memory. Every matrix has a row a variant."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

MISSING = -1

Index = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class Variants:
    """Biallelic variants of one chromosome, sorted by position; text arrays have dtype object."""

    chrom: str  # As the file spells it.
    pos: np.ndarray  # int64, 1-based.
    id: np.ndarray
    ref: np.ndarray
    alt: np.ndarray

    def __len__(self) -> int:
        return len(self.pos)

    def take(self, rows: Index) -> "Variants":
        """The chosen variants."""
        return Variants(self.chrom, self.pos[rows], self.id[rows], self.ref[rows], self.alt[rows])


@dataclass(frozen=True, eq=False)
class Samples:
    """People's IDs, as text (dtype object)."""

    iid: np.ndarray
    fid: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.iid)

    @property
    def full_ids(self) -> list[str]:
        """`FID IID`, or the IID where there are no families."""
        if self.fid is None:
            return self.iid.tolist()
        return [f"{fid} {iid}" for fid, iid in zip(self.fid, self.iid, strict=True)]

    @property
    def haplotype_names(self) -> list[str]:
        """`ID_1` and `ID_2` for each person."""
        return [f"{name}_{copy}" for name in self.iid for copy in (1, 2)]

    def take(self, people: Index) -> "Samples":
        """The chosen people."""
        return Samples(self.iid[people], None if self.fid is None else self.fid[people])


@dataclass(frozen=True, eq=False)
class Panel:
    """Phased reference haplotypes. Haplotypes 2i and 2i+1 belong to sample i."""

    variants: Variants
    haplotypes: np.ndarray  # uint8 (variants, haplotypes); 1 is ALT.
    samples: Samples

    @property
    def num_haplotypes(self) -> int:
        return int(self.haplotypes.shape[1])

    @property
    def minor_frequency(self) -> np.ndarray:
        """Of each variant."""
        frequency = self.haplotypes.mean(axis=1)
        return np.asarray(np.minimum(frequency, 1 - frequency))

    def take(self, rows: Index) -> "Panel":
        """The panel at the chosen variants."""
        return Panel(self.variants.take(rows), self.haplotypes[rows], self.samples)

    def as_study(self) -> "Study":
        """The same people as a phased study."""
        alleles = self.haplotypes.astype(np.int8).reshape(len(self.variants), -1, 2)
        return Study(self.variants, self.samples, alleles.sum(axis=2, dtype=np.int8), alleles)

    def take_people(self, people: np.ndarray) -> "Panel":
        """The haplotypes of the samples with these indexes."""
        columns = (2 * people[:, None] + np.arange(2)).ravel()
        return Panel(self.variants, self.haplotypes.take(columns, 1), self.samples.take(people))


@dataclass(frozen=True, eq=False)
class Study:
    """Study genotypes. Everything counts ALT."""

    variants: Variants
    samples: Samples
    calls: np.ndarray  # int8 (variants, people): 0, 1, 2, or MISSING (also when under 0.9 sure).
    haplotypes: np.ndarray | None = None  # int8 (variants, people, 2), if the study is phased.
    dosages: np.ndarray | None = None  # float32 (variants, people), NaN if missing; imputed data.
    prob_hom: np.ndarray | None = None  # float32, P(two ALT); where the file has probabilities.

    def _matrices(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: Index) -> Self:
        """The study at the chosen variants."""
        chosen = {name: matrix[rows] for name, matrix in self._matrices().items()}
        return replace(self, variants=self.variants.take(rows), **chosen)  # type: ignore[arg-type]

    def take_people(self, people: np.ndarray) -> Self:
        """The people with these indexes."""
        chosen = {name: matrix.take(people, 1) for name, matrix in self._matrices().items()}
        return replace(self, samples=self.samples.take(people), **chosen)  # type: ignore[arg-type]

    def expected_counts(self) -> np.ndarray:
        """float32 copies of ALT, NaN if missing: the dosages where there are any."""
        if self.dosages is not None:
            return self.dosages
        return np.where(self.calls == MISSING, np.float32("nan"), self.calls)
