"""The form in which every genotype reader hands over what it has decoded.

A call is one byte: bits 0 and 1 say whether each chromosome carries ALT, and the rest are flags.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladescan.core.kernel import kernel
from cladescan.core.stacking import count_other_dosage

UNPHASED, NO_CALL, NOT_DIPLOID = 4, 8, 16
HET = 1 | UNPHASED
HOM = 3
SURE = 0.8999  # The probability 0.9 that makes a call, less what storing it may round away.


@dataclass(frozen=True, eq=False)
class Block:
    """Decoded genotypes, (variants, people). Dosages are absent where the calls say it all."""

    codes: np.ndarray
    dosages: np.ndarray | None = None
    prob_hom: np.ndarray | None = None

    @classmethod
    def blank(cls, codes: np.ndarray) -> "Block":
        """A block whose dosages are yet to be filled in; they start as those of the calls."""
        dosages, prob_hom = np.empty((2, *codes.shape), np.float32)
        _fill_from_codes(codes.reshape(-1), dosages.reshape(-1), prob_hom.reshape(-1))
        return cls(codes, dosages, prob_hom)

    @classmethod
    def stack(cls, blocks: Sequence["Block"], axis: int = 0) -> "Block":
        """Blocks one after another, or with `axis` 1 side by side."""
        if len(blocks) == 1:
            return blocks[0]
        codes = np.concatenate([block.codes for block in blocks], axis)
        if all(block.dosages is None for block in blocks):
            return cls(codes)
        full = [cls.blank(block.codes) if block.dosages is None else block for block in blocks]
        dosages = np.concatenate([block.matrices[1] for block in full], axis)
        if any(block.prob_hom is None for block in full):
            return cls(codes, dosages)
        return cls(codes, dosages, np.concatenate([block.matrices[2] for block in full], axis))

    @property
    def matrices(self) -> list[np.ndarray]:
        return [m for m in (self.codes, self.dosages, self.prob_hom) if m is not None]

    @property
    def nbytes(self) -> int:
        return sum(matrix.nbytes for matrix in self.matrices)

    def take(self, indexes: np.ndarray, axis: int = 0) -> "Block":
        """The chosen variants, or with `axis` 1 the chosen people."""
        return Block(*(matrix.take(indexes, axis) for matrix in self.matrices))

    def turned(self, turn: np.ndarray) -> "Block":
        """With the other allele counted at the variants where `turn` is true."""
        block = self.take(np.arange(len(turn)))
        block.codes[turn] ^= HOM
        if block.dosages is not None:
            count_other_dosage(block.dosages, block.prob_hom, turn)
        return block

    def row(self, row: int) -> tuple[np.ndarray, ...]:
        """One variant's codes, dosages and P(two ALT), for the kernels below to fill in."""
        return tuple(matrix[row] for matrix in self.matrices)

    def compact(self, probabilities: bool = True) -> "Block":
        """Without dosages that only repeat the calls, or P(two ALT) that the file did not give."""
        if self.dosages is None or _repeats_calls(self.codes.reshape(-1), self.dosages.reshape(-1)):
            return Block(self.codes)
        return self if probabilities else Block(self.codes, self.dosages)

    def calls(self) -> np.ndarray:
        """int8 copies of ALT, -1 if missing."""
        calls = np.empty(self.codes.shape, np.int8)
        _count_alleles(self.codes.reshape(-1), calls.reshape(-1))
        return calls

    def haplotypes(self) -> np.ndarray:
        """int8 (variants, people, 2), -1 if missing."""
        pairs = np.empty(self.codes.shape, "<u2")
        _spread_alleles(self.codes.reshape(-1), pairs.reshape(-1))
        return pairs.view(np.int8).reshape(*self.codes.shape, 2)


@kernel(inline=True)
def call_code(carried: int, ploidy: int, missing: int, phased: bool) -> int:
    """The code of a call whose ALT bits are `carried`. A half-call is missing."""
    if ploidy != 2 and missing < ploidy:
        return NOT_DIPLOID | NO_CALL
    if missing or not ploidy:
        return NO_CALL
    return carried | UNPHASED if not phased and 0 < carried < HOM else carried


@kernel
def codes_of_calls(calls: np.ndarray) -> np.ndarray:
    """The codes of unphased int8 counts of ALT, which are negative if missing."""
    codes = np.empty(calls.shape, np.uint8)
    for row in range(len(codes)):
        for person in range(calls.shape[1]):
            call = calls[row, person]
            codes[row, person] = NO_CALL if call < 0 else (call == 1) * HET + (call == 2) * HOM
    return codes


@kernel
def codes_of_pairs(pairs: np.ndarray, phased: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """The codes for one allele a row, from two allele numbers a person, negative if missing."""
    codes = np.empty(phased.shape, np.uint8)
    for row in range(len(codes)):
        allele = np.int32(alleles[row])
        for person in range(phased.shape[1]):
            first, second = pairs[row, 2 * person], pairs[row, 2 * person + 1]
            one, two = first == allele, second == allele
            code = one + 2 * two + UNPHASED * ((one != two) & (phased[row, person] == 0))
            codes[row, person] = NO_CALL if (first < 0) | (second < 0) else code
    return codes


@kernel(inline=True)
def _copies(code: int) -> int:
    return (code & 1) + (code >> 1 & 1)


@kernel
def _count_alleles(codes: np.ndarray, calls: np.ndarray) -> None:
    for i in range(len(codes)):
        calls[i] = -1 if codes[i] & NO_CALL else _copies(codes[i])


@kernel
def _spread_alleles(codes: np.ndarray, pairs: np.ndarray) -> None:
    for i in range(len(codes)):
        pairs[i] = 0xFFFF if codes[i] & NO_CALL else (codes[i] & 1) | (codes[i] & 2) << 7


@kernel
def _fill_from_codes(codes: np.ndarray, dosages: np.ndarray, prob_hom: np.ndarray) -> None:
    for i in range(len(codes)):
        dosages[i] = np.nan if codes[i] & NO_CALL else _copies(codes[i])
        prob_hom[i] = np.nan if codes[i] & NO_CALL else _copies(codes[i]) >> 1


@kernel
def _repeats_calls(codes: np.ndarray, dosages: np.ndarray) -> bool:
    differs = False
    for i in range(len(codes)):
        known = dosages[i] == dosages[i]
        differs |= known & ((codes[i] & NO_CALL != 0) | (dosages[i] != _copies(codes[i])))
    return not differs


@kernel(inline=True)
def _settled(code: int, copies: int, chance: float) -> int:
    """The call, given the likeliest count of ALT. A hard call that agrees lends its phase."""
    if code & NOT_DIPLOID:
        return code
    if chance < SURE:
        return NO_CALL
    if code & NO_CALL or copies != 1:
        return 0 if copies == 0 else HET if copies == 1 else HOM
    return code if _copies(code) == 1 else NO_CALL


@kernel
def use_dosages(
    values: np.ndarray, codes: np.ndarray, dosages: np.ndarray, prob_hom: np.ndarray
) -> bool:
    """Take one variant from its dosages, skipping NaN. False if one lies outside 0 to 2."""
    valid = True
    for person in range(len(codes)):
        value = values[person]
        if value == value:
            valid &= -0.01 <= value <= 2.01
            value = min(max(value, 0), 2)
            copies = int(value + 0.5)
            codes[person] = _settled(codes[person], copies, 1 - abs(value - copies))
            dosages[person], prob_hom[person] = value, max(value - 1, 0)
    return valid


@kernel
def use_probabilities(
    values: np.ndarray, allele: int, codes: np.ndarray, dosages: np.ndarray, prob_hom: np.ndarray
) -> bool:
    """Take one ALT allele from (people, genotypes) probabilities, skipping NaN.

    Genotypes are in VCF's order, 00 01 11 02 12 22. False if a row is not a distribution.
    """
    valid = True
    for person in range(len(codes)):
        total = one = two = 0.0
        low = high = 0
        for genotype in range(values.shape[1]):
            value = values[person, genotype]
            valid &= not value < 0
            total += value
            one += value if (low == allele) != (high == allele) else 0.0
            two += value if low == high == allele else 0.0
            low, high = (0, high + 1) if low == high else (low + 1, high)
        valid &= not total > 1.05
        if total == 0:  # No data.
            codes[person] = _settled(codes[person], 0, 0.0)
            dosages[person] = prob_hom[person] = np.nan
        elif total == total:
            chance = max(total - one - two, one, two)
            copies = 2 if two == chance else 1 if one == chance else 0
            codes[person] = _settled(codes[person], copies, chance)
            dosages[person], prob_hom[person] = (one + 2 * two) / total, two / total
    return valid


@kernel
def use_haplotype_dosages(
    values: np.ndarray, codes: np.ndarray, dosages: np.ndarray, prob_hom: np.ndarray
) -> bool:
    """Take one variant from (people, 2) chances of ALT, skipping NaN. False if not chances."""
    valid = True
    for person in range(len(codes)):
        first, second = values[person, 0], values[person, 1]
        if first + second == first + second and not codes[person] & NOT_DIPLOID:
            valid &= min(first, second) >= 0 and max(first, second) <= 1.01
            two = first * second
            chance = max((1 - first) * (1 - second), first + second - 2 * two, two)
            likelier = (1 if first > second else 2) if 0.5 < first + second < 1.5 else 0
            codes[person] = NO_CALL if chance < SURE else HOM if two == chance else likelier
            dosages[person], prob_hom[person] = first + second, two
    return valid
