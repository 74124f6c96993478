"""The report of `snps`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cladescan.mixture.flags import SUPPORT_MLOG10P
from cladescan.report.page import write_page
from cladescan.results.snps import ADJUSTABLE, HEADLINE, LOCUS_TESTS, SnpsResult, format_p

MOST_PLOTS = 100  # Regional plots in one report.
MOST_DOUBTFUL_PLOTS = 5  # Of a trait's loci that only the tests which assume HWE point to.
MOST_ROWS = 100

_PART_NAMES = {
    "allelic_lrt": "Paper's LRT-H: additive part (allelic LRT)",
    "lrth_excess": "Paper's LRT-H: homozygote-excess part",
    "robust_excess": "Robust LRT-H: homozygote-excess part",
    "allelic_wald": "Allelic Wald",
    "mixture": "Two-component mixture",
    "hwe_control": "HWE in controls",
}
_FLAG_MEANINGS = {
    "suspect_genotyping": "Any of the signs of genotyping error. Starts no locus.",
    "call_rate": "Sign of error: too many missing calls.",
    "differential_missingness": "Sign of error: cases and controls differ in missing calls.",
    "batch": "Sign of error: batches differ in missing calls or allele frequency.",
    "control_groups": "Control groups differ by LRT-H: an error if the robust test agrees.",
    "control_only_disequilibrium": "Sign of error: controls are out of HWE and cases are not.",
    "case_het_excess": "Sign of error: more heterozygous cases than dominance can explain.",
    "no_ld_support": "Sign of error: a strong hit whose close proxies show nothing.",
    "rare": "Below the frequency limit. Starts no locus.",
    "monomorphic": "Only one genotype was seen.",
    "hwe_control": "Controls are out of HWE. Starts no locus for the tests that assume HWE.",
    "separation": "Genotype separates cases from controls: a p-value, but no finite effect.",
    "collinear": "The covariates determine the genotype: no adjusted test.",
    "supported": "Significant by the paper's LRT-H, with robust p < 1e-4.",
    "unsupported": "Significant by the paper's LRT-H only: likely structure or dropout.",
}


def _interval(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return "NA"
    return "{:.2g} ({:.2g}–{:.2g})".format(
        *(round(row[name + end], 4) for end in ("", "_low", "_high"))
    )


def _snp_rows(result: SnpsResult, trait: str, snps: pl.DataFrame) -> pl.DataFrame:
    """Rows of `loci` or `hits` as a reader wants them."""
    rows = []
    for row in snps[:MOST_ROWS].iter_rows(named=True):
        is_locus = "start" in row
        place = "{chrom}:{start}-{end}" if is_locus else "{chrom}:{pos}"
        shown = {"Position": place.format(**row), "SNP": row["id"]}
        for test in ("robust", "lrth", "trend"):
            shown[f"{result.label(test, trait)} p"] = format_p(row[f"mlog10p_{test}"])
        if is_locus:
            shown["Index SNPs"] = len(
                result.loci.filter(trait=trait, test=row["test"], locus=row["locus"])
            )
            shown |= {"π (95%)": _interval(row, "pi"), "θ (95%)": _interval(row, "theta")}
            shown |= {"θ₀": row["theta0"], "Found by": row["found_by"].replace(",", ", ")}
            if result.run["options"]["known"]:
                shown["Known nearby"] = (row["known"] or "none").replace(",", ", ")
        rows.append(shown | {"Flags": row["flags"].replace(",", ", ")})
    return pl.DataFrame(rows, infer_schema_length=None)


def _regional_plots(result: SnpsResult, trait: str, loci: pl.DataFrame) -> list[tuple[str, Any]]:
    """Captions and figures: of each locus, or else of the region that was asked for."""
    if loci.is_empty():
        asked = result.run["options"]["region"]
        return [("The region tested", result.plot_region(trait=trait))] if asked else []
    regions = [result.locus_region(locus) for locus in loci.iter_rows(named=True)]
    drawn = (
        (pl.col("chrom") == r.chrom) & pl.col("pos").is_between(r.start, r.end) for r in regions
    )
    rows = result.table.filter(pl.any_horizontal(drawn), trait=trait).collect(engine="streaming")
    near = replace(result, table=rows.lazy())  # A saved table is read once for all the plots.
    return [
        (
            "{chrom}:{start}-{end}, lead SNP {id}".format(**locus),
            near.plot_region(region, trait, _panels(locus["test"])),
        )
        for locus, region in zip(loci.iter_rows(named=True), regions, strict=True)
    ]


def _section(result: SnpsResult, facts: dict[str, Any], plots: int) -> dict[str, Any]:
    trait = facts["trait"]
    headline, aside = result.headline(trait), result.set_aside(trait)
    others = (
        result.loci.filter("lead", ~pl.col("found_by").str.contains(HEADLINE), trait=trait)
        .sort("mlog10p", descending=True, maintain_order=True)
        .unique("region", keep="first", maintain_order=True)
        .sort(f"mlog10p_{HEADLINE}", descending=True, nulls_last=True, maintain_order=True)
    )
    loci = pl.concat([headline, others])
    backed = pl.col("test").is_in(ADJUSTABLE) | (
        pl.col(f"mlog10p_{HEADLINE}") > SUPPORT_MLOG10P
    ).fill_null(False)
    drawn = pl.concat([loci.filter(backed), loci.filter(~backed)[:MOST_DOUBTFUL_PLOTS]])
    regions = _regional_plots(result, trait, drawn[:plots])
    factors = dict(result.inflation.filter(trait=trait).select("test", "lambda").rows())
    names = LOCUS_TESTS | _PART_NAMES
    inflation = [(names[t] + result.unadjusted(t, trait), factors[t]) for t in names]
    flags = result.quality.filter(pl.col("snps") > 0, trait=trait)
    return facts | {
        "warnings": result.warnings(trait),
        "counts": {"headline": len(headline), "others": len(others), "aside": len(aside)},
        "headline": _snp_rows(result, trait, headline),
        "others": _snp_rows(result, trait, others),
        "aside": _snp_rows(result, trait, aside),
        "genome": result.plot(trait),
        "overlap": result.plot_overlap(trait) if len(headline) + len(others) else None,
        "regions": regions,
        "common": result.inflation.filter(trait=trait)["snps"][0],
        "inflation": pl.DataFrame(inflation, {"Test": pl.String, "λ": pl.Float64}, orient="row"),
        "quality": flags.select(
            Flag="flag", SNPs="snps", Meaning=pl.col("flag").replace_strict(_FLAG_MEANINGS)
        ),
    }


def _panels(test: str) -> tuple[str, ...]:
    """The test that found the locus, then the two forms of LRT-H and the trend test."""
    return tuple(dict.fromkeys((test, "robust", "lrth", "trend")))


def write_report(result: SnpsResult, path: Path) -> None:
    """One page, with a section for each trait."""
    plots = max(MOST_PLOTS // len(result.traits), 2)
    write_page(
        "snps.html",
        path,
        run=result.run,
        level=format_p(result.threshold),
        most_rows=MOST_ROWS,
        sections=(_section(result, facts, plots) for facts in result.traits.iter_rows(named=True)),
    )
