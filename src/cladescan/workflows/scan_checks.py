"""The table of checks that reveal confounding, a row a trait."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cladescan.association.confounding import inflation_factor, panel_fit
from cladescan.association.null_model import NullModel

_INFLATED = 1.1
_SNPS_TO_JUDGE_INFLATION = 20_000  # In fewer, linked SNPs make the median too noisy.
_UNEVEN_FIT_MLOG10P = 6.0
_SCHEMA = {
    "trait": pl.String,
    "inflation": pl.Float64,
    **dict.fromkeys(("fit", "fit_cases", "fit_controls", "fit_mlog10p"), pl.Float64),
    "warning": pl.String,
}


def _typed_medians(snps: pl.LazyFrame) -> dict[str, tuple[float, int]]:
    """Each trait's median -log10 p and number of tests, from a tally that stays small."""
    value, count = pl.col("mlog10p"), pl.col("len")
    tallies = snps.filter("typed", value.is_not_null()).group_by("trait", value.round(4)).len()
    lower, upper = 2 * count.cum_sum() >= count.sum(), 2 * count.cum_sum() > count.sum()
    median = (value.filter(lower).first() + value.filter(upper).first()) / 2
    found = (
        tallies.collect(engine="streaming").sort(value).group_by("trait").agg(median, count.sum())
    )
    return {trait: (middle, tests) for trait, middle, tests in found.rows()}


def check_table(models: Sequence[NullModel], snps: pl.LazyFrame, fit: pl.DataFrame) -> pl.DataFrame:
    """`fit` has each person's log likelihood and number of calls, summed over the windows."""
    typed = _typed_medians(snps)
    rows = []
    for model in models:
        name, signs = model.trait.name, []
        median, count = typed.get(name, (None, 0))
        row: dict[str, Any] = panel_fit(
            model, *(fit[c].to_numpy() for c in ("log_likelihood", "called"))
        )
        if median is not None:
            row["inflation"] = inflation_factor(median)
            if row["inflation"] > _INFLATED and count >= _SNPS_TO_JUDGE_INFLATION:
                signs.append(f"test statistics are inflated (λ = {row['inflation']:.2f})")
        if row.get("fit_mlog10p", 0) > _UNEVEN_FIT_MLOG10P:
            signs.append("how well the panel fits a person goes with the trait")
        if signs:
            row["warning"] = (
                f"For {name}, {' and '.join(signs)}. Unless a strong signal explains it, suspect "
                "ancestry or batch: add principal components with --covar, or use --batch."
            )
        rows.append({"trait": name, **row})
    return pl.DataFrame(rows, schema=_SCHEMA)
