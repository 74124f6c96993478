"""The haplotype pairs that each person may carry, and how likely each is before the trait is seen.

Markers are added one at a time, and pairs that have become negligible are dropped on the way.
"""

from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError

MAX_HAPLOTYPES = 1000
MAX_CANDIDATES = 10_000_000
NEGLIGIBLE_PAIR = 1e-4  # Expected people.
NEGLIGIBLE_HAPLOTYPE = 0.05  # Expected copies.
PAIRS_A_GENOTYPE = 512
PROTECTED_PAIRS = 4


@dataclass(frozen=True, eq=False)
class Phasing:
    """Candidate pairs (single haplotypes for haploid data), sorted by genotype, likeliest first."""

    haplotypes: np.ndarray  # (haplotypes, markers) allele codes, commonest haplotype first.
    counts: np.ndarray  # (haplotypes,) expected copies.
    genotype_of: np.ndarray  # (people,) which distinct genotype each person has.
    genotype: np.ndarray  # (candidates,)
    pairs: np.ndarray  # (candidates, ploidy) rows of `haplotypes`.
    weight: np.ndarray  # (candidates,) sums to 1 over each genotype.


@dataclass(frozen=True, eq=False)
class _Candidates:
    genotype: np.ndarray
    pairs: np.ndarray
    ways: np.ndarray  # Orderings of the pair that give the observed genotype, up to a factor.
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "_Candidates":
        return _Candidates(
            self.genotype[rows], self.pairs[rows], self.ways[rows], self.weight[rows]
        )

    def shares(self, values: np.ndarray) -> np.ndarray:
        return values / np.bincount(self.genotype, values)[self.genotype]

    def copies(self, people: np.ndarray, size: int) -> np.ndarray:
        expected = np.repeat(self.weight * people[self.genotype], self.pairs.shape[1])
        return np.bincount(self.pairs.ravel(), expected, size)


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An example of each distinct row, as its index, and which of them each row equals."""
    flat = np.ascontiguousarray(matrix).reshape(len(matrix), -1)
    as_bytes = flat.view(f"V{flat.shape[1] * flat.itemsize}").ravel()
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]


def ranges(start: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The ranges start[i] .. start[i] + size[i] - 1, end to end."""
    return np.arange(size.sum()) + np.repeat(start - (np.cumsum(size) - size), size)


def resolve(alleles: np.ndarray, phased: bool) -> Phasing:
    """Weigh every way to phase each genotype and to fill in its missing alleles.

    alleles : integers (people, markers, ploidy), from 0; negative if missing.
    """
    swap = not phased and alleles.shape[2] == 2
    alleles = np.sort(alleles, axis=2) if swap else alleles
    examples, genotype_of = distinct_rows(alleles)
    people = np.bincount(genotype_of).astype(float)
    num_markers, ploidy = alleles.shape[1:]
    ones = np.ones(len(people))
    found = _Candidates(np.arange(len(ones)), np.zeros((len(ones), ploidy), np.int64), ones, ones)
    haplotypes, counts = np.zeros((1, 0), np.int64), np.ones(1)
    for marker in range(num_markers):
        seen = alleles[:, marker]
        frequency = np.bincount(seen[seen >= 0]) / np.count_nonzero(seen >= 0)
        found, codes = _extend(found, seen[examples], frequency, swap)
        stem, allele = np.divmod(codes, len(frequency))
        haplotypes = np.column_stack([haplotypes[stem], allele])
        base = np.maximum(counts[stem] / counts.sum(), 1e-12) * frequency[allele]
        found = _reweigh(found, people, base, 1000 if marker == num_markers - 1 else 20)
        found = _ranked(found)
        plausible = found.weight * people[found.genotype] > NEGLIGIBLE_PAIR
        found = found.take((plausible & (_ranks(found) < PAIRS_A_GENOTYPE)) | (_ranks(found) == 0))
        counts = found.copies(people, len(haplotypes))
        _require_few(int(np.sum(counts > 0.5)))

    # A person whose haplotypes nobody shares keeps several pairs, not one best guess.
    best = found.weight[np.searchsorted(found.genotype, found.genotype)]
    protected = (_ranks(found) < PROTECTED_PAIRS) & (found.weight > best / 4)
    kept = counts > NEGLIGIBLE_HAPLOTYPE
    kept[found.pairs[protected]] = True
    found = found.take(kept[found.pairs].all(axis=1))
    found = _Candidates(found.genotype, found.pairs, found.ways, found.shares(found.weight))
    counts = found.copies(people, len(haplotypes))
    order = np.argsort(-counts, kind="stable")
    used = order[: np.count_nonzero(counts)]
    _require_few(len(used))
    pairs = np.argsort(order)[found.pairs]
    return Phasing(haplotypes[used], counts[used], genotype_of, found.genotype, pairs, found.weight)


def _require_few(haplotypes: int, candidates: int = 0) -> None:
    if haplotypes > MAX_HAPLOTYPES or candidates > MAX_CANDIDATES:
        raise InputError(
            f"These markers make more than {MAX_HAPLOTYPES:,} haplotypes, or more than "
            f"{MAX_CANDIDATES:,} ways to phase the study. Choose fewer with --markers or --region, "
            "or slide along them with --window."
        )


def _extend(
    found: _Candidates, seen: np.ndarray, frequency: np.ndarray, swap: bool
) -> tuple[_Candidates, np.ndarray]:
    """Add one marker. Also gives each new haplotype's code: old haplotype x alleles + allele."""
    source, added = np.arange(len(found.genotype)), seen[found.genotype].astype(np.int64)
    if swap:
        differ = added[:, 0] != added[:, 1]
        source, added = np.r_[source, source[differ]], np.r_[added, added[differ, ::-1]]
    present = np.flatnonzero(frequency)
    for copy in range(added.shape[1]):
        size = np.where(added[:, copy] < 0, len(present), 1)
        _require_few(0, size.sum())
        source, added = np.repeat(source, size), np.repeat(added, size, axis=0)
        missing = added[:, copy] < 0
        added[missing, copy] = np.resize(present, missing.sum())
    found = found.take(source)
    codes, pairs = np.unique(found.pairs * len(frequency) + added, return_inverse=True)
    pairs = np.sort(pairs, axis=1) if swap else pairs
    key = np.ravel_multi_index(
        (found.genotype, *pairs.T), (len(seen), *[len(codes)] * len(pairs.T))
    )
    _, first, same = np.unique(key, return_index=True, return_inverse=True)
    weight = np.bincount(same, found.weight * frequency[added].prod(axis=1))
    return _Candidates(
        found.genotype[first], pairs[first], np.bincount(same, found.ways), weight
    ), codes


def _reweigh(found: _Candidates, people: np.ndarray, base: np.ndarray, rounds: int) -> _Candidates:
    """Leave-one-out EM: w(h1, h2) is proportional to ways x urn[h1] x urn[h2].

    urn = n + a x base is the Polya urn of a Dirichlet(a x base) prior, n being the expected copies
    in everyone else. Plain EM counts the person too, and so grows certain of any phase that it
    once favours. By Good and Turing's rule, a is the number of copies that have no twin.
    """
    ways, weight = found.shares(found.ways), found.shares(found.weight)
    unsure = np.bincount(found.genotype)[found.genotype] > 1
    settled = _Candidates(found.genotype, found.pairs, ways, weight)
    if not unsure.any():
        return settled
    known = settled.take(~unsure).copies(people, len(base))
    open_ = settled.take(unsure)
    _, own = np.unique(open_.genotype[:, None] * len(base) + open_.pairs, return_inverse=True)
    second_copy = np.zeros(open_.pairs.shape)
    second_copy[:, 1:] = open_.pairs[:, 1:] == open_.pairs[:, :1]
    for _ in range(rounds):
        mine = np.bincount(own.ravel(), np.repeat(open_.weight, own.shape[1]))[own]
        copies = known + open_.copies(people, len(base))
        alone = max(copies @ np.clip(2 - copies, 0, 1), 1)
        urn = np.maximum(copies[open_.pairs] - mine, 0) + alone * base[open_.pairs] + second_copy
        step = open_.shares(open_.ways * urn.prod(axis=1)) - open_.weight
        open_.weight[:] += 0.8 * step  # A whole step lets two people swap phases for ever.
        if np.abs(step * people[open_.genotype]).max() < 1e-3:
            break
    weight[unsure] = open_.weight
    return settled


def _ranked(found: _Candidates) -> _Candidates:
    return found.take(np.lexsort((-found.weight, found.genotype)))


def _ranks(found: _Candidates) -> np.ndarray:
    return np.arange(len(found.genotype)) - np.searchsorted(found.genotype, found.genotype)
