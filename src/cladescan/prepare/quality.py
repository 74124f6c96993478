"""Quality control of sites: call rate, missingness by status, and batches."""

from dataclasses import dataclass

import numpy as np

from cladescan.core.errors import InputError
from cladescan.core.fisher import fisher_mlog10p
from cladescan.core.genotypes import Study
from cladescan.options.study import StudyOptions
from cladescan.prepare.alleles import Status
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.survey import missing_data

MAX_BATCHES = 1000
PASSED = 0


@dataclass(frozen=True, eq=False)
class Batches:
    """Cells of people who have the same batch and the same status for every binary trait."""

    order: np.ndarray  # The people who have a batch, cell by cell.
    starts: np.ndarray  # Where each cell starts in `order`.
    strata: np.ndarray  # The first cell of each status.

    @classmethod
    def of(cls, cohort: Cohort, column: str) -> "Batches":
        """Read each person's batch from a column."""
        labels = cohort.column(column, "--batch").astype(str)
        known = np.flatnonzero(labels != "")
        names, batch = np.unique(labels[known], return_inverse=True)
        if not 2 <= len(names) <= MAX_BATCHES:
            raise InputError(
                f"--batch {column} names {len(names):,} batches; expected 2 to {MAX_BATCHES:,}."
            )
        status = [np.nan_to_num(t.values[known], nan=2) for t in cohort.traits if t.binary]
        keys = np.column_stack((np.zeros(len(known)), *status, batch))
        cells, cell = np.unique(keys, axis=0, return_inverse=True)
        strata = np.unique(cells[:, :-1], axis=0, return_index=True)[1]
        if len(strata) == len(cells):
            raise InputError(
                f"--batch {column} is confounded with status: no two batches hold people of the "
                "same status, so they cannot be compared. Leave --batch out."
            )
        order = np.argsort(cell, kind="stable")
        return cls(known[order], np.searchsorted(cell[order], np.arange(len(cells))), strata)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(sites, cells) from (sites, people)."""
        return np.add.reduceat(values.take(self.order, 1), self.starts, axis=1, dtype=np.float64)

    def p_values(self, hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """The likelihood-ratio test that, within each status, every batch has the same rate."""
        from scipy.special import chdtrc, xlogy

        def fit(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
            misses = np.maximum(trials - hits, 0)
            return (xlogy(hits, hits) + xlogy(misses, misses) - xlogy(trials, trials)).sum(axis=1)

        pooled = (np.add.reduceat(counts, self.strata, axis=1) for counts in (hits, trials))
        statistic = np.maximum(2 * (fit(hits, trials) - fit(*pooled)), 0)
        return chdtrc(len(self.starts) - len(self.strata), statistic)

    def differ(self, study: Study, missing: np.ndarray, level: float) -> np.ndarray:
        """Whether each site's missingness or allele frequency differs between batches."""
        lacking = self.sums(missing)
        sizes = np.broadcast_to(np.diff(self.starts, append=len(self.order)), lacking.shape)
        alleles = self.sums(np.where(missing, 0, study.expected_counts()))
        by_frequency = self.p_values(alleles, 2 * (sizes - lacking))
        return np.minimum(by_frequency, self.p_values(lacking, sizes)) < level


class SiteChecks:
    """The checks that a cohort's sites must pass."""

    def __init__(self, cohort: Cohort, options: StudyOptions) -> None:
        self._cohort, self._options = cohort, options
        groups = [t.values == code for t in cohort.traits if t.binary for code in (1, 0)]
        self._groups = np.array(groups, np.float32).reshape(-1, len(cohort.people))
        self._batches = Batches.of(cohort, options.batch) if options.batch else None

    def _differs_by_status(self, missing: np.ndarray) -> np.ndarray:
        counts = np.rint(self._groups @ missing.T.astype(np.float32)).astype(np.int64)
        sizes = self._groups.sum(axis=1, dtype=np.int64).tolist()
        strongest = np.zeros(len(missing))
        for case in range(0, len(sizes), 2):
            found = fisher_mlog10p(counts[case], counts[case + 1], sizes[case], sizes[case + 1])
            strongest = np.maximum(strongest, found)
        return 10**-strongest < self._options.missing_p

    def failures(self, study: Study) -> np.ndarray:
        """For each site, PASSED or the Status of the first check that it fails."""
        missing, status = missing_data(study), np.full(len(study.variants), PASSED, np.int8)
        if self._batches:
            status[self._batches.differ(study, missing, self._options.batch_p)] = (
                Status.FAILED_BATCH
            )
        rows = np.flatnonzero(missing.any(axis=1))
        missing = missing[rows]
        status[rows[self._differs_by_status(missing)]] = Status.FAILED_MISSINGNESS
        share = missing.sum(axis=1, dtype=np.int32) / missing.shape[1]
        status[rows[(share > self._options.geno) | (share == 1)]] = Status.FAILED_GENO
        status[~self._cohort.selects(study.variants)] = Status.EXCLUDED
        return status
