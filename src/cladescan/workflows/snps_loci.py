"""The tables of risk loci and of the overlap between the tests."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cladescan.core.region import Region
from cladescan.mixture import ld
from cladescan.results.snps import LOCUS_TESTS, SNP, features_in, is_significant


def _merged(rows: pl.DataFrame, within: list[str], name: str) -> pl.DataFrame:
    """Number each set of intervals that lie within 250 kb, from 1 along the genome."""
    parts = [
        part.with_columns(
            merged=ld.merge_intervals(part["start"].to_numpy(), part["end"].to_numpy())
        )
        for part in rows.partition_by(*within, "chrom") or [rows]
    ]
    rows = pl.concat(parts).sort("order", "merged", maintain_order=True)
    number = pl.struct("order", "merged").rle_id().over(within) + 1
    return rows.with_columns(number.alias(name)).drop("merged")


def risk_loci(
    indexes: pl.DataFrame,
    partners: pl.DataFrame,
    significant: pl.DataFrame,
    known: pl.DataFrame | None,
    chromosomes: Sequence[str],
) -> pl.DataFrame:
    """The table of `loci.tsv`. `significant` has a row for each test's hits that pass."""
    pos = pl.col("pos").filter(pl.col("r2") > ld.LOCUS_R2)
    spans = partners.group_by("number").agg(start=pos.min(), end=pos.max())
    rows = indexes.join(spans, "number").drop("number")
    rows = rows.with_columns(order=pl.col("chrom").cast(pl.Enum(chromosomes)).to_physical())
    rows = rows.sort("trait", "order", "pos", pl.col("test").cast(pl.Enum(list(LOCUS_TESTS))))
    rows = _merged(_merged(rows, ["trait", "test"], "locus"), ["trait"], "region")
    locus = "trait", "test", "locus"
    rows = rows.with_columns(
        start=pl.min("start").over(locus),
        end=pl.max("end").over(locus),
        lead=pl.col("mlog10p").rank("ordinal", descending=True).over(locus) == 1,
        found_by=_test_names().over("trait", "region"),
    )
    groups = significant.partition_by("trait", "test", "chrom", as_dict=True)
    positions = {key: group["pos"].to_numpy() for key, group in groups.items()}
    sizes, names = [], []
    for trait, test, chrom, start, end in rows.select(*locus[:2], "chrom", "start", "end").rows():
        first, stop = np.searchsorted(positions[trait, test, chrom], [start, end + 1])
        sizes.append(int(stop - first))
        names.append(None if known is None else _known_near(known, Region(chrom, start, end)))
    rows = rows.with_columns(
        significant_snps=pl.Series(sizes, dtype=pl.Int64), known=pl.Series(names, dtype=pl.String)
    )
    leading = [*SNP, "test", "mlog10p", "locus", "start", "end", "lead", "significant_snps"]
    leading += ["region", "found_by", "known"]
    rows = rows.sort("order", "pos", maintain_order=True)
    return rows.select(*leading, pl.exclude(*leading, "order"))


def _test_names() -> pl.Expr:
    """The tests in a group of rows, in their usual order."""
    tests = pl.col("test").cast(pl.Enum(list(LOCUS_TESTS))).unique().sort()
    return tests.cast(pl.String).str.join(",")


def _known_near(known: pl.DataFrame, locus: Region) -> str | None:
    near = features_in(known, locus.widened(ld.MERGE_BASES))
    names = near.select(pl.coalesce("name", pl.format("{}:{}", "chrom", "start"))).to_series()
    return ",".join(names.unique(maintain_order=True)) or None


def significant_snps(hits: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """A row for each test and each of its hits that passes quality control."""
    hits = hits.with_row_index("hit")
    return pl.concat(
        hits.filter(is_significant(test, threshold)).select("hit", *SNP, test=pl.lit(test))
        for test in LOCUS_TESTS
    )


def overlap(significant: pl.DataFrame, loci: pl.DataFrame) -> pl.DataFrame:
    """For each set of tests, how many SNPs and loci they found and no other test did."""
    snps = significant.group_by("trait", "hit").agg(tests=_test_names())
    regions = loci.unique(["trait", "region"]).select("trait", tests="found_by")
    counts = [
        rows.group_by("trait", "tests").len(name)
        for name, rows in (("snps", snps), ("loci", regions))
    ]
    both = counts[0].join(counts[1], ["trait", "tests"], "full", coalesce=True).fill_null(0)
    return both.sort("trait", -pl.col("snps").cast(pl.Int64), "tests")
