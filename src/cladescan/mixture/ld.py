"""Linkage disequilibrium, LD-independent SNPs and risk loci, by the rule that Xu and Pan use."""

import math

import numpy as np

from cladescan.core.genotypes import MISSING, Study
from cladescan.core.kernel import kernel
from cladescan.core.two_bit import pack_calls
from cladescan.mixture.counts import copy_row, count_words, people_masks

WINDOW = 500_000  # Bases on either side of a SNP.
INDEPENDENT_R2 = 0.1
LOCUS_R2 = 0.6
PARTNER_R2 = 0.2
MERGE_BASES = 250_000
# A glance at so many people, and carriers of the rarer genotypes, rules out most partners.
_GLANCE_PEOPLE, _GLANCE_CARRIERS, _GLANCE_R2 = 512, 64, 0.03


def pack(study: Study) -> np.ndarray:
    """Two bits a person as in a .bed file. Dosages go to the nearest genotype."""
    if study.dosages is None:
        return pack_calls(study.calls)
    return pack_calls(np.nan_to_num(np.rint(study.dosages), nan=MISSING).astype(np.int8))


@kernel(allocates=False)
def _split_people(
    words: np.ndarray, mask: np.ndarray, groups: np.ndarray, sizes: np.ndarray
) -> None:
    """The masks of those with no, one and two ALT alleles, and how many they are."""
    for i in range(len(words)):
        low, high = words[i], words[i] >> np.uint64(1)
        groups[0, i], groups[1, i], groups[2, i] = (
            mask[i] & low & high,
            mask[i] & ~low & high,
            mask[i] & ~low & ~high,
        )
    for group in range(3):
        sizes[group] = count_words(groups[group], groups[group])[2]


@kernel(allocates=False)
def _r2(words: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> float:
    """The squared correlation among those with both genotypes; 0 if they are under half."""
    n = sx = sy = sxx = syy = sxy = 0.0
    for x in range(3):
        none, one, missing = count_words(words, groups[x])
        called, y = sizes[x] - missing, one + 2 * none
        n, sx, sxx = n + called, sx + x * called, sxx + x * x * called
        sy, syy, sxy = sy + y, syy + y + 2 * none, sxy + x * y
    spread = (n * sxx - sx * sx) * (n * syy - sy * sy)
    enough = spread > 0 and 2 * n >= sizes[0] + sizes[1] + sizes[2]
    return (n * sxy - sx * sy) ** 2 / spread if enough else 0.0


@kernel(allocates=False)
def _independent(
    packed: np.ndarray,
    rows: np.ndarray,
    mask: np.ndarray,
    pos: np.ndarray,
    strength: np.ndarray,
    words: np.ndarray,
    buffer: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    chosen: np.ndarray,
) -> None:
    for i in range(len(rows)):
        if math.isnan(strength[i]):
            continue
        chosen[i] = True
        copy_row(packed, rows[i], buffer)
        _split_people(words, mask, groups, sizes)
        for step in (-1, 1):
            j = i + step
            while chosen[i] and 0 <= j < len(pos) and abs(pos[j] - pos[i]) <= WINDOW:
                if strength[j] > strength[i] or (strength[j] == strength[i] and j < i):
                    copy_row(packed, rows[j], buffer)
                    chosen[i] = _r2(words, groups, sizes) < INDEPENDENT_R2
                j += step


@kernel(allocates=False)
def _fill_r2(
    packed: np.ndarray,
    whole: np.ndarray,
    rows: np.ndarray,
    words: np.ndarray,
    buffer: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    step: int,
    glance: np.ndarray,
    glance_groups: np.ndarray,
    glance_sizes: np.ndarray,
    r2: np.ndarray,
) -> None:
    for j in range(len(rows)):
        for i in range(len(glance)):
            glance[i] = whole[rows[j], i * step]
        if not len(glance) or _r2(glance, glance_groups, glance_sizes) >= _GLANCE_R2:
            copy_row(packed, rows[j], buffer)
            r2[j] = _r2(words, groups, sizes)


class PackedLd:
    """LD between the rows of a matrix like `pack`'s, among the people whom bool `members` marks."""

    def __init__(self, packed: np.ndarray, members: np.ndarray) -> None:
        self._packed, self._mask = packed.view(), people_masks(members[None])[0]
        self._packed.flags.writeable = False  # One compiled form, for mapped files and arrays.
        shape, strides = (len(packed), packed.shape[1] // 8), (packed.shape[1], 8)
        self._whole = np.ndarray(shape, np.uint64, self._packed, 0, strides)

    @staticmethod
    def _groups(words: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups, sizes = np.empty((3, len(words)), np.uint64), np.empty(3, np.int64)
        _split_people(words, mask, groups, sizes)
        return groups, sizes

    def independent(self, rows: np.ndarray, pos: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """Which of these SNPs have r2 < 0.1 with every stronger one in the window.

        They are in order of position. NaN strength leaves one out; of equals, the first wins.
        """
        words, chosen = np.zeros_like(self._mask), np.zeros(len(rows), bool)
        work = words, words.view(np.uint8), *self._groups(words, self._mask)
        _independent(self._packed, rows, self._mask, pos, strength, *work, chosen)
        return chosen

    def partners(self, target: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `rows` have r2 >= 0.2 with the target row, and that r2."""
        words = np.zeros_like(self._mask)
        buffer = words.view(np.uint8)
        buffer[: self._packed.shape[1]] = self._packed[target]
        groups, sizes = self._groups(words, self._mask)
        people, carriers = int(sizes.sum()), int(sizes.sum() - sizes.max())
        step = max(1, min(people // _GLANCE_PEOPLE, carriers // _GLANCE_CARRIERS))
        seen = slice(0, self._whole.shape[1] // (2 * step) * 2 * step if step > 1 else 0, step)
        glance = words[seen].copy()
        few = self._groups(glance, self._mask[seen].copy())
        if 2 * (few[1].sum() - few[1].max()) < _GLANCE_CARRIERS:  # The carriers sit together.
            glance = glance[:0]
        r2 = np.zeros(len(rows))
        _fill_r2(
            self._packed, self._whole, rows, words, buffer, groups, sizes, step, glance, *few, r2
        )
        close = np.flatnonzero(r2 >= PARTNER_R2)
        return close, r2[close]


def merge_intervals(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Number intervals from 0 along a chromosome, alike where they lie within 250 kb.

    >>> merge_intervals(np.array([900_000, 1, 300_000]), np.array([950_000, 50_000, 310_000]))
    array([1, 0, 0])
    """
    order = np.argsort(start, kind="stable")
    gaps = start[order][1:] - np.maximum.accumulate(end[order])[:-1]
    numbers = np.zeros(len(start), np.int64)
    numbers[order[1:]] = np.cumsum(gaps > MERGE_BASES)
    return numbers
