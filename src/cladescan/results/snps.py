"""The result of `snps`."""

import math
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import polars as pl

from cladescan.core.errors import InputError
from cladescan.core.region import LAST_POSITION, Region, contig_key
from cladescan.results.folder import where_written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEY = ["chrom", "pos", "id", "ref", "alt"]
SNP = ["trait", *KEY]
COUNTS = [f"{group}_{copies}" for group in ("case", "control") for copies in range(3)]
HEADLINE = "robust"
LOCUS_TESTS = {
    "robust": "Robust LRT-H",
    "lrth": "Paper's LRT-H",
    "trend": "Trend",
    "genotypic": "Genotypic",
    "hwe_case": "HWE in cases",
}
ADJUSTABLE = "robust", "trend", "genotypic", "robust_excess"
_FLANK = 250_000
_LISTED = 10


def has_flag(*names: str) -> pl.Expr:
    """Whether a row has any of these flags."""
    return pl.any_horizontal(pl.col("flags").str.contains(name, literal=True) for name in names)


def features_in(features: pl.DataFrame, region: Region) -> pl.DataFrame:
    """The rows of a track, or of a list of known loci, that overlap a region."""
    overlaps = (pl.col("end") >= region.start) & (pl.col("start") <= region.end)
    return features.filter(overlaps, chrom=contig_key(region.chrom))


def passes_quality(test: str = HEADLINE) -> pl.Expr:
    """Whether a row may start a locus. Tests that assume equilibrium need it in the controls."""
    disequilibrium = () if test in ADJUSTABLE else ("hwe_control", "control_groups")
    return ~has_flag("suspect_genotyping", "rare", *disequilibrium)


def is_significant(test: str, threshold: float) -> pl.Expr:
    """Whether a row is significant by this test and may start a locus."""
    return (pl.col(f"mlog10p_{test}") > threshold) & passes_quality(test)


def format_p(mlog10p: float | None) -> str:
    """A p-value from its -log10, however small.

    >>> format_p(7.30103), format_p(1962.9), format_p(0.5)
    ('5.0e-8', '1.3e-1963', '0.32')
    """
    if mlog10p is None or math.isnan(mlog10p):
        return "NA"
    if mlog10p < 3:
        return f"{10**-mlog10p:.2g}"
    digits, carry = f"{10 ** (math.ceil(mlog10p) - mlog10p):.1e}".split("e")
    return f"{digits}e{int(carry) - math.ceil(mlog10p)}"


@dataclass(frozen=True, eq=False)
class SnpsResult:
    """Single-SNP tests of one or more case-control traits. docs/snps.md explains each column."""

    table: pl.LazyFrame  # A row a trait and SNP. Past a million rows it reads the saved snps.tsv.
    hits: pl.DataFrame  # The SNPs that any test finds significant, with the mixture's estimates.
    loci: pl.DataFrame  # A row for each test's index SNPs, with their merged risk loci.
    ld: pl.DataFrame  # The SNPs that have r2 of 0.2 or more with the lead SNP of a locus.
    overlap: pl.DataFrame  # How many SNPs and loci each set of tests found.
    inflation: pl.DataFrame  # Each test's inflation factor.
    quality: pl.DataFrame  # How many SNPs have each flag.
    traits: pl.DataFrame  # trait, cases, controls, covariates, adjusted, snps.
    track: pl.DataFrame | None  # The user's scores or genes: chrom, start, end, name, score.
    threshold: float  # -log10 of the significance level.
    run: dict[str, Any]

    @cached_property
    def snps(self) -> pl.DataFrame:
        """The whole table in memory."""
        return self.table.collect()

    def headline(self, trait: str | None = None) -> pl.DataFrame:
        """The lead SNP of each of the robust test's loci, strongest first."""
        leads = self.loci.filter("lead", test=HEADLINE, trait=self._trait(trait))
        return leads.sort("mlog10p", descending=True, maintain_order=True)

    def set_aside(self, trait: str | None = None) -> pl.DataFrame:
        """The robust test's significant SNPs that quality control keeps out of the headline."""
        significant = pl.col(f"mlog10p_{HEADLINE}") > self.threshold
        rows = self.hits.filter(significant, ~passes_quality(), trait=self._trait(trait))
        return rows.sort(f"mlog10p_{HEADLINE}", descending=True, maintain_order=True)

    def unadjusted(self, test: str, trait: str) -> str:
        """What follows a test's name if the trait has covariates that the test cannot take."""
        adjusted = self.traits.filter(trait=trait)["adjusted"][0]
        return " (unadjusted)" if adjusted and test not in ADJUSTABLE else ""

    def label(self, test: str, trait: str) -> str:
        """A test's name in figures and tables."""
        return LOCUS_TESTS.get(test, test) + self.unadjusted(test, trait)

    def _trait(self, trait: str | None) -> str:
        names = self.traits["trait"].to_list()
        if trait is not None and trait not in names:
            raise InputError(f"No trait {trait!r} was tested; the traits are {', '.join(names)}.")
        return names[0] if trait is None else trait

    def _spelled(self, chrom: str) -> str:
        for name in self.run["chromosomes"]:
            if contig_key(name) == contig_key(chrom):
                return str(name)
        tested = ", ".join(self.run["chromosomes"])
        raise InputError(f"Chromosome {chrom} was not tested; these were: {tested}.")

    def region_table(self, trait: str, region: Region, test: str = HEADLINE) -> pl.DataFrame:
        """A region's SNPs, with `lead` and each one's `r2` with it (null under 0.2).

        The lead is the strongest, by this test, of those whose LD was measured.
        """
        chrom = self._spelled(region.chrom)
        inside = pl.col("pos").is_between(region.start, region.end)
        snps = self.table.filter(inside, trait=trait, chrom=chrom).collect()
        ld = self.ld.filter(trait=trait, chrom=chrom)
        leads = ld.filter("lead").join(snps, on=KEY)
        number = leads.sort(f"mlog10p_{test}", descending=True, nulls_last=True)["number"][:1]
        partners = ld.filter(pl.col("number").is_in(number.to_list())).unique(KEY)
        snps = snps.join(partners.select(*KEY, "lead", "r2"), KEY, "left", maintain_order="left")
        return snps.with_columns(pl.col("lead").fill_null(False))

    def locus_region(self, locus: dict[str, Any]) -> Region:
        """What to draw for one row of `loci`."""
        return Region(locus["chrom"], locus["start"], locus["end"]).widened(_FLANK)

    def plot(self, trait: str | None = None) -> "Figure":
        """Manhattan and Q-Q plots of the first trait, or of this one."""
        figures = import_module("cladescan.report.snps_figures")
        return figures.genome_figure(self, self._trait(trait))

    def plot_overlap(self, trait: str | None = None) -> "Figure":
        """Which tests found the same SNPs and loci."""
        figures = import_module("cladescan.report.snps_figures")
        return figures.overlap_figure(self, self._trait(trait))

    def plot_region(
        self,
        region: str | Region | None = None,
        trait: str | None = None,
        tests: tuple[str, ...] = ("robust", "lrth", "trend"),
    ) -> "Figure":
        """A panel a test, coloured by LD. Default: the region tested, else the strongest SNP's."""
        trait = self._trait(trait)
        region = region or self.run["options"]["region"]
        if region is None:
            strongest = self.table.filter(trait=trait).top_k(1, by=f"mlog10p_{tests[0]}").collect()
            chrom, pos = strongest.select("chrom", "pos").row(0)
            region = Region(chrom, pos, pos).widened(_FLANK)
        region = Region.parse(region)
        if region.end == LAST_POSITION:
            positions = self.table.filter(chrom=self._spelled(region.chrom)).select("pos").collect()
            region = Region(region.chrom, positions["pos"][0], positions["pos"][-1])
        figures = import_module("cladescan.report.snps_figures")
        return figures.regional_figure(self, trait, region, tests)

    def warnings(self, trait: str) -> list[str]:
        """What a reader should know before trusting this trait's hits."""
        factors = dict(self.inflation.filter(trait=trait).select("test", "lambda").rows())
        enough = self.inflation.filter(trait=trait)["snps"][0] >= 20_000  # Else one locus is it.
        notes = []
        if enough and (factors[HEADLINE] or 0) > 1.1:
            notes.append(
                f"The robust test is inflated (lambda {factors[HEADLINE]:.2f}). Unless the trait "
                "is highly polygenic, add principal components as covariates."
            )
        if enough and (factors["lrth"] or 0) > 1.1 * (factors[HEADLINE] or 1):
            notes.append(
                f"The paper's LRT-H is inflated (lambda {factors['lrth']:.2f}), as population "
                "structure or lost heterozygotes make it. Trust only its supported hits."
            )
        tested = self.traits.filter(trait=trait)["snps"][0]
        poor = self.quality.filter(trait=trait, flag="call_rate")["snps"].sum()
        if poor > tested / 5:
            notes.append(
                f"{poor:,} of {tested:,} SNPs miss too many calls to start a locus. "
                "To admit them, raise --geno."
            )
        return notes

    def summary(self) -> str:
        """What the command prints."""
        lines = []
        for row in self.traits.iter_rows(named=True):
            trait = row["trait"]
            leads, aside = self.headline(trait), len(self.set_aside(trait))
            papers = self.loci.filter("lead", trait=trait, test="lrth")
            supported = papers.filter(~has_flag("unsupported"))
            lines += [
                "{trait}: {snps:,} SNPs, {cases:,} cases, {controls:,} controls.".format(**row),
                f"Loci at p < {format_p(self.threshold)}: {len(leads)} by robust LRT-H; "
                f"{len(papers)} by the paper's LRT-H{self.unadjusted('lrth', trait)}, "
                f"{len(supported)} of them supported.",
            ]
            lines += [
                f"  {lead['chrom']}:{lead['start']}-{lead['end']}  {lead['id']}  "
                f"robust p {format_p(lead['mlog10p'])}  LRT-H p {format_p(lead['mlog10p_lrth'])}"
                for lead in leads[:_LISTED].iter_rows(named=True)
            ]
            if len(leads) > _LISTED:
                lines.append(f"  and {len(leads) - _LISTED} more in loci.tsv")
            if aside:
                lines.append(f"Significant SNPs set aside by quality control: {aside} (hits.tsv).")
            lines += self.warnings(trait)
        return "\n".join(lines + where_written(self.run))
