"""What `--causal SITE:RR` and `--causal SITE:HET:HOM` mean for a panel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Variants
from cladescan.core.site_names import matching_rows, spelled

MAX_RISK = 1e6
_NUMBER = re.compile(r"\s*\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")


@dataclass(frozen=True)
class Reading:
    """One way to read a request. `1:500:2` has two, and the panel tells them apart."""

    site: str
    het_risk: float
    hom_risk: float

    def rows(self, variants: Variants) -> np.ndarray:
        """The variants that the site could be."""
        bare = self.site.replace(",", "")
        found = matching_rows(variants, self.site)
        if bare.isdecimal() and not len(found):
            return np.flatnonzero(variants.pos == int(bare))
        return found if len(found) or bare == self.site else matching_rows(variants, bare)


def readings(text: str) -> list[Reading]:
    """The possible meanings of one request, that with one risk first.

    >>> [(each.site, each.het_risk, each.hom_risk) for each in readings("1:500:2")]
    [('1:500', 2.0, 4.0), ('1', 500.0, 2.0)]
    """
    parts, found = text.strip().split(":"), []
    for count in (1, 2):
        site, numbers = ":".join(parts[:-count]).strip(), parts[-count:]
        if site and all(map(_NUMBER.fullmatch, numbers)):
            risks = [float(number) for number in numbers]
            if max(risks) <= MAX_RISK:
                found.append(Reading(site, risks[0], risks[1] if count == 2 else risks[0] ** 2))
    if not found:
        raise InputError(
            f"--causal {text} is not like rs123:1.5 or rs123:1.5:4. Each risk is a number from 0 "
            f"to {MAX_RISK:,.0f}, with a decimal point."
        )
    return found


def locate(text: str, chromosomes: Sequence[Variants]) -> tuple[int, int, Reading]:
    """The index of the chromosome and the row that a request names, and its risks."""
    for reading in readings(text):
        hits = [(i, int(row)) for i, each in enumerate(chromosomes) for row in reading.rows(each)]
        if len(hits) > 1:
            names = " or ".join(spelled(chromosomes[index], row) for index, row in hits[:10])
            raise InputError(f"--causal {text} could be {names}. Name one of those.")
        if hits:
            return *hits[0], reading
    raise InputError(
        f"--causal {text}: the panel has no such site in the region simulated. Give an ID, a "
        "position or CHROM:POS, then a colon and the risk."
    )
