"""The rows of `snps.tsv`, a chunk of variants at a time."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.fisher import fisher_mlog10p
from cladescan.core.genotypes import Study
from cladescan.core.traits import Trait
from cladescan.io.genotypes import SITE_COLUMNS
from cladescan.io.table import listing
from cladescan.mixture import inflation
from cladescan.mixture.count_tests import TESTS, count_tests
from cladescan.mixture.counts import count_genotypes, count_packed, uncertainty
from cladescan.mixture.exact import log_tables
from cladescan.mixture.flags import (
    QC_MLOG10P,
    Flag,
    control_group_failures,
    describe,
    flag_snps,
    inbreeding,
)
from cladescan.mixture.regression_tests import RegressionTests
from cladescan.mixture.two_component import estimate_mixture
from cladescan.options.snps import SnpsOptions
from cladescan.prepare.cohort import Cohort
from cladescan.prepare.quality import Batches
from cladescan.prepare.survey import missing_data
from cladescan.results.snps import ADJUSTABLE, COUNTS, LOCUS_TESTS
from cladescan.workflows.snps_reading import Chunk

_MOST_GROUPS = 8
_FEW_PEOPLE = 1000  # Up to here every SNP is refitted: it is quick, and score tests are rough.
_NEARLY_WHOLE = 0.005  # Bare dosages this close to whole numbers, on average, can show HWE.
_UNADJUSTED = ",".join(test for test in TESTS if test not in ADJUSTABLE)


@dataclass(frozen=True, eq=False)
class Tested:
    """One trait's results in one chunk."""

    rows: pl.DataFrame
    hits: pl.DataFrame
    histograms: np.ndarray
    flag_counts: np.ndarray  # For each `Flag`.


def _control_groups(cohort: Cohort, column: str, controls: np.ndarray) -> list[np.ndarray]:
    labels = cohort.column(column, "--control-groups")
    names = sorted(set(labels[controls]) - {""})
    if not 2 <= len(names) <= _MOST_GROUPS:
        raise InputError(
            f"--control-groups needs 2 to {_MOST_GROUPS} groups of controls, but {column!r} "
            f"splits them into {len(names):,}" + (f": {listing(names)}." if names else ".")
        )
    return [controls & (labels == name) for name in names]


def _mixture_estimates(
    counts: np.ndarray, tests: dict[str, np.ndarray], hits: np.ndarray, threshold: float
) -> pl.DataFrame:
    """A row a hit; null where all it shows is disequilibrium that the model cannot produce."""
    at = {test: tests[f"mlog10p_{test}"][hits] for test in TESTS}
    fits = (at["lrth"] > threshold) & ~(at["hwe_control"] > QC_MLOG10P)
    fits |= np.fmax.reduce([at["robust"], at["trend"], at["genotypic"]]) > threshold
    columns = []
    for name, values in estimate_mixture(counts[hits[fits]]).items():
        column = np.full(len(hits), np.nan, np.float32)
        column[fits] = values
        columns.append(pl.Series(name, column, nan_to_null=True))
    return pl.DataFrame(columns)


class TraitTester:
    """Every test and flag for one trait. Threads may share it."""

    def __init__(self, cohort: Cohort, trait: Trait, options: SnpsOptions) -> None:
        self._trait, self._options = trait, options
        groups = [trait.values == 1, trait.values == 0]
        if options.control_groups:
            groups += _control_groups(cohort, options.control_groups, groups[1])
        self._batches = Batches.of(cohort, options.batch) if options.batch else None
        self._members = np.array(groups)
        self._sizes = self._members[:2].sum(axis=1)
        self._tables = log_tables(int(self._sizes.sum()))
        self._refit_p = options.refit_p or (1 if self._sizes.sum() <= _FEW_PEOPLE else 0.01)
        self._regression = cache(lambda: RegressionTests(trait))
        if trait.adjusted:
            self._regression()  # Refuses unusable covariates before any genotype is read.

    def test(self, chunk: Chunk) -> Tested:
        """The chunk's rows, and what they add to the totals."""
        genotypes, options = chunk.genotypes, self._options
        study, doubt = None, np.zeros(len(chunk.sites))
        if isinstance(genotypes, Study):
            study, groups = genotypes, count_genotypes(genotypes, self._members)
            doubt = doubt if study.dosages is None else uncertainty(study)
        else:
            records, members = chunk.sites["record"].to_numpy(), genotypes.members(self._members)
            groups = count_packed(genotypes.source.packed(), records, members)
        counts, hard = np.ascontiguousarray(groups[:, :2]), doubt == 0
        tests = self._run_tests(counts, study, doubt)

        table = np.ascontiguousarray(counts.reshape(-1, 6).T)
        called = table[::3] + table[1::3] + table[2::3]
        people = called[0] + called[1]
        frequency = np.tile([0, 0.5, 1], 2) @ table / np.where(people, people, np.nan)
        minor = np.minimum(frequency, 1 - frequency)
        missing = np.rint(self._sizes[:, None] - called).astype(np.int64)
        unequal = fisher_mlog10p(missing[0], missing[1], *self._sizes.tolist())
        failures = {
            Flag.CALL_RATE: missing[0] + missing[1] > options.geno * self._sizes.sum(),
            Flag.DIFFERENTIAL_MISSINGNESS: 10**-unequal < options.missing_p,
            Flag.RARE: minor < options.maf - 1e-12,
        }
        if options.control_groups:
            exact = hard & (options.p_values == "calibrated")
            failures |= control_group_failures(groups[:, 2:], exact, self._tables)
        if self._batches and study:
            failures[Flag.BATCH] = self._batches.differ(study, missing_data(study), options.batch_p)
        bits = flag_snps(counts, tests, failures, options.threshold)
        sizes = np.bincount(bits)
        kinds = np.flatnonzero(sizes)
        kind, sizes = np.cumsum(sizes > 0, dtype=np.uint32)[bits] - 1, sizes[kinds]

        shown = table.astype(np.int32 if hard.all() else np.float32)
        numbers = ("beta", "se", *(f"mlog10p_{test}" for test in TESTS))
        values = {"alt_freq": frequency, **{name: tests[name] for name in numbers}}
        rows = pl.DataFrame(
            [
                pl.repeat(self._trait.name, len(counts), eager=True).alias("trait"),
                pl.repeat(chunk.chrom, len(counts), eager=True).alias("chrom"),
                *chunk.sites[list(SITE_COLUMNS)],
                *map(pl.Series, COUNTS, shown),
                *(pl.Series(k, v.astype(np.float32), nan_to_null=True) for k, v in values.items()),
                pl.Series("flags", map(describe, kinds.tolist()))[kind],
            ]
        )
        if self._trait.adjusted:
            rows = rows.with_columns(unadjusted=pl.lit(_UNADJUSTED))
        strongest = np.fmax.reduce([tests[f"mlog10p_{test}"] for test in LOCUS_TESTS])
        hits = np.flatnonzero(strongest > options.threshold)
        estimates = _mixture_estimates(counts, tests, hits, options.threshold)
        common = (minor >= inflation.COMMON) & ~failures[Flag.CALL_RATE]
        return Tested(
            rows,
            rows[hits].hstack(estimates),
            inflation.histograms(tests, common),
            np.array([sizes[kinds & flag > 0].sum() for flag in Flag]),
        )

    def _run_tests(
        self, counts: np.ndarray, study: Study | None, doubt: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each variant is tested by what is known of it alone, whatever shares its chunk."""
        hard, adjusted = doubt == 0, self._trait.adjusted
        tests = count_tests(
            counts,
            calibrated=self._options.p_values == "calibrated",
            exact_lrth=hard,
            exact_others=hard & (not adjusted),
            tables=self._tables,
        )
        if study is None:
            return tests
        if adjusted or not hard.all():
            rows = slice(None) if adjusted else np.flatnonzero(~hard)
            for name, values in self._regression().test(study.take(rows), self._refit_p).items():
                tests[name][rows] = values
        if study.dosages is not None and study.prob_hom is None:
            # Reading a bare dosage as its two nearest genotypes can only add heterozygotes.
            blurred = (doubt > _NEARLY_WHOLE) & (inbreeding(counts).T < 0)
            for group, rows in zip(("case", "control"), blurred, strict=True):
                tests[f"mlog10p_hwe_{group}"][rows] = np.nan
        return tests
