"""Whether the evidence for two alleles rests on one typed SNP, which may be miscalled."""

import numpy as np

from cladescan.association.terms import Terms

_STRONG_CHI2 = 50
_VANISHED_SHARE = 0.15
_VANISHED_CHI2 = 2.7  # One-sided p of 0.05.


def unexplained_chi2(terms: Terms) -> np.ndarray:
    """Each SNP's association, given all the others: high where it alone carries a signal."""
    precision = np.linalg.inv(terms.correlation(np.arange(len(terms))) + 0.01 * np.eye(len(terms)))
    return np.asarray((precision @ (terms.u * terms.variance**-0.5)) ** 2 / np.diagonal(precision))


def pair_strength(terms: Terms, split: int) -> float:
    """The best χ² of the weaker allele given the other, over terms before and from `split`."""
    z = terms.u / np.sqrt(terms.variance)
    first, second, r = z[:split, None], z[split:], terms.correlation(np.arange(split))[:, split:]
    gaps = np.minimum((first - r * second) ** 2, (second - r * first) ** 2)
    return float((gaps / np.maximum(1 - r * r, 0.02)).max())


def vanishes(before: float, after: float) -> bool:
    """Whether a strength has fallen to about what noise gives."""
    return after < min(max(_VANISHED_SHARE * before, _VANISHED_CHI2), before / 2)


def halves(before: float, after: float) -> bool:
    """Whether a strong pair has lost so much that it may now only tag one allele."""
    return before > _STRONG_CHI2 and after < before / 2
