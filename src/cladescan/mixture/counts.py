"""Genotype counts in groups of people: (variants, groups, 3), by copies of ALT."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from cladescan.core.genotypes import Study
from cladescan.core.kernel import kernel


@intrinsic
def _popcount(_typing: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@kernel(inline=True, allocates=False)
def count_words(words: np.ndarray, mask: np.ndarray) -> tuple[int, int, int]:
    """Among the people in the mask, how many have no ALT, how many one, and how many no call.

    There must be an even number of words.
    """
    one, half = np.uint64(1), len(words) // 2
    low = high = both = np.uint64(0)
    for i in range(half):  # Two words at a time, so that every bit of a popcount is a person.
        j = np.uint64(i + half)
        low_bits = (words[i] & mask[i]) | ((words[j] & mask[j]) << one)
        high_bits = ((words[i] >> one) & mask[i]) | (words[j] & (mask[j] << one))
        low += _popcount(low_bits)
        high += _popcount(high_bits)
        both += _popcount(low_bits & high_bits)
    return np.int64(both), np.int64(high - both), np.int64(low - both)  # type: ignore[return-value]


@kernel(inline=True, allocates=False)
def copy_row(packed: np.ndarray, row: int, buffer: np.ndarray) -> None:
    """Put a row in a buffer of whole words, given as bytes."""
    for byte in range(packed.shape[1]):
        buffer[byte] = packed[row, byte]


@kernel(allocates=False)
def _count_packed(
    packed: np.ndarray,
    rows: np.ndarray,
    masks: np.ndarray,
    sizes: np.ndarray,
    words: np.ndarray,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    for variant in range(len(rows)):
        copy_row(packed, rows[variant], buffer)
        for group in range(len(masks)):
            none, one, missing = count_words(words, masks[group])
            out[variant, group, 0], out[variant, group, 1] = none, one
            out[variant, group, 2] = sizes[group] - none - one - missing


def people_masks(members: np.ndarray) -> np.ndarray:
    """A row of words for each row of bool `members`, with the low bit of each member set."""
    bits = np.zeros((len(members), 512 * -(-members.shape[1] // 256)), bool)
    bits[:, : 2 * members.shape[1] : 2] = members
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint64)


def count_packed(packed: np.ndarray, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Counts at these rows of a matrix like `pack_calls`'s, in each row of bool `members`."""
    masks, out = people_masks(members), np.empty((len(rows), len(members), 3))
    words, sizes = np.zeros_like(masks[0]), members.sum(axis=1)
    _count_packed(packed, rows.astype(np.int64), masks, sizes, words, words.view(np.uint8), out)
    return out


@kernel
def _count_calls(calls: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    for variant in range(len(calls)):
        for group in range(len(members)):
            row, member = calls[variant], members[group]
            none = one = two = np.int32(0)
            for i in range(len(row)):
                none = np.int32(none + (member[i] & (row[i] == 0)))
                one = np.int32(one + (member[i] & (row[i] == 1)))
                two = np.int32(two + (member[i] & (row[i] == 2)))
            out[variant, group, 0], out[variant, group, 1], out[variant, group, 2] = none, one, two


@kernel(reorder=True)
def _count_expected(
    dosages: np.ndarray, prob_hom: np.ndarray, members: np.ndarray, out: np.ndarray
) -> None:
    for variant in range(len(dosages)):
        for group in range(len(members)):
            people = copies = two = 0.0
            for i in range(dosages.shape[1]):
                dosage, hom = dosages[variant, i], prob_hom[variant, i]
                counted = members[group, i] & (dosage == dosage)
                people += counted
                copies += dosage if counted else 0.0
                two += hom if counted else 0.0
            out[variant, group, 0] = max(people - copies + two, 0.0)
            out[variant, group, 1], out[variant, group, 2] = max(copies - 2 * two, 0.0), two


def probabilities(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """An imputed study's dosages and P(two ALT).

    A bare dosage is read as lying between its two nearest genotypes.
    """
    dosages = np.ascontiguousarray(study.dosages, np.float32)
    nearest = np.maximum(dosages - 1, 0)
    if study.prob_hom is None:
        return dosages, nearest
    return dosages, np.where(np.isnan(study.prob_hom), nearest, study.prob_hom.astype(np.float32))


@kernel(reorder=True)
def _fill_uncertainty(dosages: np.ndarray, prob_hom: np.ndarray, out: np.ndarray) -> None:
    for variant in range(len(dosages)):
        total = np.float32(0)
        for i in range(dosages.shape[1]):
            dosage, hom = dosages[variant, i], prob_hom[variant, i]
            gap = abs(dosage - np.rint(dosage)) + abs(hom - np.float32(dosage > 1.5))
            total += gap if dosage == dosage else np.float32(0)
        out[variant] = total / dosages.shape[1]


def uncertainty(study: Study) -> np.ndarray:
    """How far each imputed variant lies from hard calls, on average; 0 if it has nothing else."""
    out = np.empty(len(study.variants))
    _fill_uncertainty(*probabilities(study), out)
    return out


def count_genotypes(study: Study, members: np.ndarray) -> np.ndarray:
    """Counts in each row of bool `members` (groups, people); expected counts if imputed."""
    out = np.empty((len(study.variants), len(members), 3))
    if study.dosages is None:
        _count_calls(np.ascontiguousarray(study.calls, np.int8), members, out)
    else:
        _count_expected(*probabilities(study), members, out)
    return out
