"""From significant SNPs to index SNPs, risk loci and the overlap between the tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.core.region import Region, contig_key
from cladescan.core.threads import thread_map
from cladescan.mixture import ld
from cladescan.mixture.flags import UNSUPPORTED_BY_LD, describe
from cladescan.prepare.cohort import Cohort
from cladescan.results.snps import HEADLINE, KEY, LOCUS_TESTS, features_in, has_flag, passes_quality
from cladescan.workflows.snps_chunks import read_studies, site_table

SNP = ["trait", *KEY]
_TILE = 2_000_000  # Only the hits in and around so many bases have their genotypes in memory.
_DRAWN_R2 = 0.2
_PROXY_R2 = 0.8
# A proxy of a real signal this strong all but never falls short of p = 0.05.
_NEEDS_SUPPORT, _SUPPORT = 7.0, 1.3
_LD_SCHEMA = {
    **dict.fromkeys(SNP, pl.String),
    **{"pos": pl.Int64, "number": pl.UInt32, "lead": pl.Boolean, "r2": pl.Float64},
}


@dataclass(frozen=True, eq=False)
class Linkage:
    """Finds index SNPs and their partners by reading genotypes again, around the hits only."""

    cohort: Cohort
    regions: Sequence[Region]
    threshold: float
    threads: int

    def _read(self, snps: pl.DataFrame, flank: int) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """Sites and dosages from the first of these SNPs to the last, for their trait's people."""
        name, chrom, pos = snps["trait"][0], snps["chrom"][0], snps["pos"].to_numpy()
        trait = next(trait for trait in self.cohort.traits if trait.name == name)
        tested = next(r for r in self.regions if contig_key(r.chrom) == contig_key(chrom))
        people = self.cohort.people[trait.observed]
        people = people[:: -(-len(people) // ld.MAX_PEOPLE)]
        for run in np.split(pos, np.flatnonzero(np.diff(pos) > 2 * flank + 20_000) + 1):
            start, end = max(run[0] - flank, tested.start), min(run[-1] + flank, tested.end)
            region = Region(chrom, int(start), int(end))
            for study in read_studies(self.cohort, region, people):
                yield site_table(study.variants), ld.as_bytes(study)

    def _dosages(self, snps: pl.DataFrame) -> np.ndarray:
        wanted = snps.select(KEY[1:]).with_row_index("row")
        found = {}
        for sites, dosages in self._read(snps, 0):
            pairs = sites.with_row_index("site").join(wanted, KEY[1:]).select("row", "site")
            found |= {row: dosages[site].copy() for row, site in pairs.iter_rows()}
        return np.array([found[row] for row in range(len(snps))])

    def index_snps(self, hits: pl.DataFrame) -> pl.DataFrame:
        """For each test, the rows of `hits` that are LD-independent, with `test` and `mlog10p`."""
        hits = hits.filter(
            pl.any_horizontal(_qualifies(test, self.threshold) for test in LOCUS_TESTS)
        )

        def in_tile(tile: pl.DataFrame) -> pl.DataFrame:
            first, last = tile["pos"][0], tile["pos"][-1]
            near = pl.col("pos").is_between(first - ld.WINDOW, last + ld.WINDOW)
            snps = hits.filter(near, trait=tile["trait"][0], chrom=tile["chrom"][0])
            dosages, pos = self._dosages(snps), snps["pos"].to_numpy(writable=True)
            parts = []
            for test in LOCUS_TESTS:
                strength = pl.when(_qualifies(test, self.threshold)).then(f"mlog10p_{test}")
                rows = snps.with_columns(test=pl.lit(test), mlog10p=strength)
                chosen = ld.independent(dosages, pos, rows["mlog10p"].to_numpy(writable=True))
                parts.append(rows.filter(chosen & (pos >= first) & (pos <= last)))
            return pl.concat(parts)

        none = hits[:0].with_columns(test=pl.lit(""), mlog10p=pl.lit(0, pl.Float32))
        return pl.concat([none, *thread_map(in_tile, _tiles(hits), self.threads)])

    def partners(self, snps: pl.DataFrame) -> pl.DataFrame:
        """The SNPs within 500 kb that have r2 >= 0.2 with each of these, its `number`'s `lead`."""
        snps = snps.select(SNP).unique().sort(SNP).with_row_index("number")

        def in_tile(tile: pl.DataFrame) -> pl.DataFrame:
            targets, parts = self._dosages(tile), []
            for sites, dosages in self._read(tile, ld.WINDOW):
                pos = sites["pos"].to_numpy()
                for number, centre, target in zip(
                    tile["number"], tile["pos"], targets, strict=True
                ):
                    first, stop = np.searchsorted(pos, [centre - ld.WINDOW, centre + ld.WINDOW + 1])
                    r2 = ld.r2_with(target, dosages[first:stop])
                    if len(rows := np.flatnonzero(r2 >= _DRAWN_R2)):
                        parts.append(sites[first + rows].with_columns(number=number, r2=r2[rows]))
            others = [
                part.with_columns(pl.col("number").cast(pl.UInt32), lead=False) for part in parts
            ]
            both = pl.concat([tile.with_columns(lead=True, r2=1.0), *others], how="diagonal")
            both = both.with_columns(pl.col("trait", "chrom").first()).select(*_LD_SCHEMA)
            return both.unique(["number", *KEY], keep="first", maintain_order=True)

        tiles = thread_map(in_tile, _tiles(snps), self.threads)
        return pl.concat([pl.DataFrame(schema=_LD_SCHEMA), *tiles])


def _qualifies(test: str, threshold: float) -> pl.Expr:
    return (pl.col(f"mlog10p_{test}") > threshold) & passes_quality(test)


def _tiles(snps: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for _, tile in snps.group_by("trait", "chrom", pl.col("pos") // _TILE, maintain_order=True):
        yield tile


def _with_tests(partners: pl.DataFrame, table: pl.LazyFrame) -> pl.DataFrame:
    """The partners that show no sign of error, with the headline test's p-value."""
    if partners.is_empty():
        table = table.head(0)
    sound = table.filter(
        pl.col("pos").is_in(partners["pos"].implode()), ~has_flag("suspect_genotyping")
    )
    rows = sound.select(*SNP, f"mlog10p_{HEADLINE}").collect(engine="streaming")
    return partners.join(rows.unique(SNP), SNP, maintain_order="left")


def _without_ld_support(indexes: pl.DataFrame, partners: pl.DataFrame) -> pl.DataFrame:
    """The strong index SNPs whose close proxies show nothing, as when one SNP is miscalled."""
    strength = pl.col(f"mlog10p_{HEADLINE}")
    best_proxy = strength.filter(~pl.col("lead"), pl.col("r2") >= _PROXY_R2).max().over("number")
    lonely = partners.filter("lead", strength > _NEEDS_SUPPORT, best_proxy < _SUPPORT)
    return lonely.select(SNP).join(indexes.filter(test=HEADLINE), SNP, "semi")


def mark_unsupported(rows: pl.DataFrame, doubted: pl.DataFrame) -> pl.DataFrame:
    """Add the flags of no LD support to the rows of these SNPs."""
    added = pl.concat_str(pl.lit(describe(UNSUPPORTED_BY_LD)), "flags", separator=",")
    marked = rows.join(doubted.with_columns(doubted=True), SNP, "left", maintain_order="left")
    flags = pl.when("doubted").then(added.str.strip_suffix(",pass")).otherwise("flags")
    return marked.with_columns(flags=flags).drop("doubted")


def follow_up(
    linkage: Linkage, hits: pl.DataFrame, table: pl.LazyFrame, one_region: bool
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The hits, index SNPs and their partners, once those that lack LD support are set aside.

    Those come last. In `one_region` each trait's strongest SNP gets partners too, for its plot.
    """
    doubted = hits.select(SNP)[:0]
    while True:
        indexes = linkage.index_snps(hits)
        leads = [indexes.select(SNP)]
        if one_region:
            passing = table.filter(passes_quality()).drop_nulls(f"mlog10p_{HEADLINE}")
            ranked = passing.sort(f"mlog10p_{HEADLINE}", descending=True, maintain_order=True)
            leads.append(ranked.select(SNP).unique("trait", keep="first").collect())
        partners = _with_tests(linkage.partners(pl.concat(leads)), table)
        lonely = _without_ld_support(indexes, partners)
        if lonely.is_empty():
            return hits, indexes, partners, doubted
        hits, doubted = mark_unsupported(hits, lonely), pl.concat([doubted, lonely])
        table = table.join(lonely.lazy(), SNP, "anti", maintain_order="left")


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
    spans = partners.with_columns(start=pos.min().over("number"), end=pos.max().over("number"))
    rows = indexes.join(spans.filter("lead").select(*SNP, "start", "end"), SNP)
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
    positions = significant.partition_by("trait", "test", "chrom", as_dict=True)
    sizes, names = [], []
    for trait, test, chrom, start, end in rows.select(*locus[:2], "chrom", "start", "end").rows():
        sizes.append(positions[trait, test, chrom]["pos"].is_between(start, end).sum())
        names.append(None if known is None else _known_near(known, Region(chrom, start, end)))
    rows = rows.with_columns(
        significant_snps=pl.Series(sizes, dtype=pl.Int64), known=pl.Series(names, dtype=pl.String)
    )
    first = [*SNP, "test", "mlog10p", "locus", "start", "end", "lead", "significant_snps"]
    first += ["region", "found_by", "known"]
    rows = rows.sort("order", "pos", maintain_order=True)
    return rows.select(*first, pl.exclude(*first, "order"))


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
        hits.filter(_qualifies(test, threshold)).select("hit", *SNP, test=pl.lit(test))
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
