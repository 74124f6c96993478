"""The global score test of haplotype association (Schaid et al. 2002)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import gammaln, log_ndtr

from cladescan.potts.diplotypes import Diplotypes


@dataclass(frozen=True)
class ScoreTest:
    """A chi-square statistic, its degrees of freedom and -log10 p."""

    statistic: float
    df: int
    mlog10p: float


def score_test(data: Diplotypes, least_copies: float = 5) -> ScoreTest:
    """Test all haplotypes at once, on expected copies.

    Haplotypes too rare for the chi-square law are pooled, with the commonest if still too rare.
    """
    common = data.counts >= least_copies
    pools = np.eye(data.num_haplotypes)[:, common]
    if data.counts[~common].sum() >= least_copies:
        pools = np.column_stack([pools, ~common])
    copies = data.dosage @ sparse.csr_array(pools[:, 1:])
    risk = data.null_risk()
    variance, residual = data.sizes * risk * (1 - risk), data.groups.cases - data.sizes * risk
    nuisance = np.column_stack([np.ones(len(risk)), data.groups.covariates])
    cross = copies.T @ (nuisance * variance[:, None])
    projection = cross @ np.linalg.pinv(nuisance.T * variance @ nuisance)
    score = copies.T @ residual - projection @ (residual @ nuisance)
    information = (copies.T @ (copies * variance[:, None])).toarray() - projection @ cross.T
    sizes, directions = np.linalg.eigh(information)
    kept = sizes > 1e-9 * variance.sum()
    statistic, df = float(np.sum((score @ directions[:, kept]) ** 2 / sizes[kept])), int(kept.sum())
    return ScoreTest(statistic, df, mlog10p_chi2(statistic, df))


def mlog10p_chi2(statistic: float, df: int) -> float:
    """-log10 of the upper tail, by its finite series, so that it cannot underflow.

    With h half the statistic, the tail sums e^-h h^a / a! over a = df/2 - 1, df/2 - 2, ... >= 0,
    plus the tail on one degree of freedom if df is odd.
    """
    if df == 0 or statistic <= 0:
        return 0.0
    powers = np.arange(df / 2 - 1, -0.25, -1)
    terms = powers * np.log(statistic / 2) - statistic / 2 - gammaln(powers + 1)
    odd = np.log(2) + log_ndtr(-np.sqrt(statistic)) if df % 2 else -np.inf
    return max(0.0, float(-np.logaddexp.reduce(np.r_[terms, odd]) / np.log(10)))
