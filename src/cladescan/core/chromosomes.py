"""Which chromosomes are diploid in everyone."""

from collections.abc import Sequence

from cladescan.core.region import contig_key

_OTHERS = {"X", "Y", "XY", "MT", "PAR1", "PAR2", "Z", "W", "0"}


def autosomes(names: Sequence[str], count: int = 22) -> list[str]:
    """The autosomes among a file's chromosomes, in a species that has `count`.

    PLINK numbers X, Y, XY and MT after the autosomes, so a file with a still higher number
    comes from a species with more.

    >>> autosomes(["chr1", "22", "23", "chrY", "0", "2L"]), autosomes(["23", "29", "X"])
    (['chr1', '22', '2L'], ['23', '29'])
    """
    bare = {name: name.upper().removeprefix("CHR") for name in names}
    numbers = {name: int(text) for name, text in bare.items() if text.isdecimal()}
    highest = max(numbers.values(), default=0)
    last = highest if highest > count + 4 else count
    return [
        name
        for name in names
        if (0 < numbers[name] <= last if name in numbers else contig_key(name) not in _OTHERS)
    ]
