"""The CAR model beside JAGS, and how `cladescan haplotypes` scales."""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.measure import CLADESCAN, Cost, measure
from validation.checks import Check, main
from validation.haplotype_peers import jags, least_ess
from validation.haplotype_studies import GridStudy, grid_study
from validation.haplotypes import car_levels

TWO_HUNDRED = ((1,) * 10, (1,) * 20)


def _command(study: GridStudy, *options: str) -> tuple[Cost, dict]:
    with tempfile.TemporaryDirectory() as scratch:
        table, out = Path(scratch) / "study.tsv", Path(scratch) / "out"
        study.table().write_csv(table, separator="\t")
        given = ("--pheno-name", "y", "--threads", 2, "--no-report", "--out", out, *options)
        cost = measure(*CLADESCAN, "haplotypes", table, *given)
        return cost, json.loads((out / "summary.json").read_text())


def beside_jags(quick: bool) -> list[Check]:
    """Least effective samples of effect + alpha/2 in a CPU second, on the Table 1 scenario."""
    study = grid_study(700, -2, 7)
    theirs = jags(study, "paper", 500 if quick else 5000)
    their_rate = least_ess(theirs.levels) / theirs.sampling_cpu
    car_levels(study, "paper", 10)  # Loads the kernels.
    started = time.process_time()
    ours = car_levels(study, "paper", 5000)  # Our set-up and warm-up count; those of JAGS do not.
    spent = time.process_time() - started
    rate = least_ess(ours) / spent
    return [
        Check("car: effective samples a CPU second", rate, beside=f"JAGS: {their_rate:,.0f}"),
        Check("car: times JAGS's rate", rate / their_rate, 10),
    ]


def scaling(quick: bool) -> list[Check]:
    """Whole commands, which fit both models."""
    _command(grid_study(100, -1, 7))  # Warms the compile cache.
    small, _ = _command(grid_study(700, -2, 7), "--phased")
    checks = [Check("Table 1 scenario: CPU s", small.cpu, beside=str(small))]
    if quick:
        return checks
    for name, study, options in (
        (
            "200 haplotypes, 20,000 people",
            grid_study(20_000, -0.5, 7, TWO_HUNDRED, (3, 8)),
            ["--phased"],
        ),
        (
            "4,000 unphased people, 5 covariates",
            grid_study(4000, -0.5, 7, covariates=5),
            ["--covar-name", "x1,x2,x3,x4,x5"],
        ),
    ):
        cost, summary = _command(study, *options)
        checks.append(Check(f"{name}: CPU s", cost.cpu, beside=str(cost)))
        checks.append(
            Check(
                f"{name}: converged",
                summary["converged"],
                1,
                beside=f"R-hat {summary['max_rhat']:.3f}, ESS {summary['min_ess']:.0f}",
            )
        )
    # The same 136 diplotypes, and the same strength of evidence.
    few, many = (_command(grid_study(n, -40 / n**0.5, 7), "--phased")[0] for n in (20_000, 200_000))
    name = "16 haplotypes, ten times the people (200,000): ratio of CPU s"
    return [*checks, Check(name, many.cpu / few.cpu, high=1.5, beside=f"{few}; {many}")]


def run(data: Path, quick: bool) -> list[Check]:
    """Every check. The studies are simulated, so `data` is not read."""
    return [*beside_jags(quick), *scaling(quick)]


if __name__ == "__main__":
    main(run)
