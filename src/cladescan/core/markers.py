"""Markers with any number of alleles: SNPs, microsatellites or HLA types."""

from dataclasses import dataclass, replace

import numpy as np

from cladescan.core.genotypes import MISSING, Study


@dataclass(frozen=True, eq=False)
class Markers:
    """Each person's alleles. In haploid data a person is one chromosome."""

    names: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]  # Each marker's alleles as text; REF first, if known.
    alleles: np.ndarray  # int16 (people, markers, ploidy): indexes of `labels`, or MISSING.
    phased: bool
    chrom: str | None = None
    pos: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    def take(self, chosen: np.ndarray) -> "Markers":
        """The markers with these indexes."""
        return replace(
            self,
            names=tuple(self.names[index] for index in chosen),
            labels=tuple(self.labels[index] for index in chosen),
            alleles=self.alleles[:, chosen],
            pos=None if self.pos is None else self.pos[chosen],
        )

    def spell(self, haplotypes: np.ndarray) -> tuple[str, ...]:
        """Each row of allele indexes as its alleles joined by hyphens."""
        return tuple(
            "-".join(labels[allele] for labels, allele in zip(self.labels, row, strict=True))
            for row in haplotypes.tolist()
        )


def markers_of(study: Study) -> Markers:
    """A study's sites, with the rows of a multi-allelic one put together again."""
    variants = study.variants
    sites: dict[tuple[int, str], list[int]] = {}
    for row, site in enumerate(zip(variants.pos.tolist(), variants.ref, strict=True)):
        rows = sites.setdefault(site, [])
        if all(variants.alt[row] != variants.alt[earlier] for earlier in rows):
            rows.append(row)
    alleles = np.empty((len(study.samples), len(sites), 2), np.int16)
    names, labels = [], []
    for index, ((pos, ref), rows) in enumerate(sites.items()):
        if study.haplotypes is None:
            alleles[:, index] = _from_counts(study.calls[rows])
        else:
            alleles[:, index] = _from_indicators(study.haplotypes[rows])
        given = variants.id[rows[0]]
        names.append(f"{variants.chrom}:{pos}" if given in (".", "") else given)
        labels.append((ref, *variants.alt[rows]))
    positions = np.array([pos for pos, _ in sites], np.int64)
    phased = study.haplotypes is not None
    return Markers(tuple(names), tuple(labels), alleles, phased, variants.chrom, positions)


def _from_indicators(carried: np.ndarray) -> np.ndarray:
    """(ALTs, people, 2) of 0 and 1. A chromosome that claims two ALTs has no known allele."""
    claims = np.sum(carried == 1, axis=0)
    unknown = (claims > 1) | ((claims == 0) & np.any(carried == MISSING, axis=0))
    return np.where(unknown, MISSING, claims * (carried.argmax(axis=0) + 1))


def _from_counts(calls: np.ndarray) -> np.ndarray:
    """(ALTs, people) copies. Each person's two alleles come in order of index."""
    reference = 2 - calls.sum(axis=0)
    running = np.cumsum(np.vstack([reference, calls]), axis=0)
    pair = np.stack([np.argmax(running > copy, axis=0) for copy in range(2)], axis=1)
    return np.where(((reference < 0) | np.any(calls == MISSING, axis=0))[:, None], MISSING, pair)
