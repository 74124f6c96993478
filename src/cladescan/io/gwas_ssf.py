"""Summary statistics in the GWAS Catalog's format, GWAS-SSF 1.1."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import polars as pl


def file_names(traits: Sequence[str]) -> list[str]:
    """A file for each trait, whatever the traits are called.

    >>> file_names(["T2D"]), file_names(["T2D", "../a b"])
    (['gwas_ssf.tsv'], ['gwas_ssf_1_T2D.tsv', 'gwas_ssf_2_a_b.tsv'])
    """
    if len(traits) == 1:
        return ["gwas_ssf.tsv"]
    labels = (
        re.sub(r"\W+", "_", f"{n}_{name}_", flags=re.ASCII) for n, name in enumerate(traits, 1)
    )
    return [f"gwas_ssf_{re.sub('_+', '_', label)[:60].rstrip('_')}.tsv" for label in labels]


def append_gwas_ssf(file: BinaryIO, chromosome: str, snps: pl.DataFrame, wanted: pl.Expr) -> None:
    """Add the additive test of the wanted rows of `snps.tsv`, and the header to an empty file."""
    table = snps.select(
        chromosome=pl.lit(int(chromosome) if chromosome.isdecimal() else chromosome),
        base_pair_location="pos",
        effect_allele="alt",
        other_allele="ref",
        beta="beta",
        standard_error="se",
        effect_allele_frequency="alt_freq",
        neg_log_10_p_value="mlog10p_trend",
        rsid=pl.when(pl.col("id").str.contains(r"^rs[0-9]+$")).then("id"),
        n=pl.sum_horizontal(pl.col("^(case|control)_[012]$")).round().cast(pl.Int32),
        wanted=wanted,
    )
    table = table.filter(table["wanted"]).drop("wanted")
    table.write_csv(file, separator="\t", null_value="#NA", include_header=not file.tell())
