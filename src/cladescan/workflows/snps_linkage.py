"""Index SNPs and their partners in LD, from a second look at the genotypes around the hits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cladescan.core.region import Region
from cladescan.core.threads import thread_map
from cladescan.io.genotypes import variant_table
from cladescan.mixture.flags import UNSUPPORTED_BY_LD, describe
from cladescan.mixture.ld import WINDOW, PackedLd, pack
from cladescan.prepare.cohort import Cohort
from cladescan.results.snps import HEADLINE, KEY, LOCUS_TESTS, SNP, is_significant, passes_quality
from cladescan.workflows.snps_reading import find_bed, packed_sites, read_studies

_TILE, _BED_TILE = 2_000_000, 50_000_000  # Bases whose hits are followed up together.
_MOST_PEOPLE = 20_000  # Of those whose genotypes are decoded; r2 is then good to 0.01.
_PROXY_R2 = 0.8
# A proxy of a real signal with p < 1e-7 all but never falls short of p = 0.05.
_NEEDS_SUPPORT, _SUPPORT = 7.0, 1.3
_STRENGTH = f"mlog10p_{HEADLINE}"
_PARTNERS = pl.Schema(
    dict.fromkeys(SNP, pl.String)
    | {"pos": pl.Int64, "number": pl.UInt32, "lead": pl.Boolean, "r2": pl.Float64}
)


@dataclass(frozen=True, eq=False)
class Linkage:
    """LD in the regions tested, among each trait's people."""

    cohort: Cohort
    regions: Sequence[Region]
    threshold: float
    threads: int

    def _read(self, trait: str, region: Region) -> tuple[pl.DataFrame, PackedLd]:
        """The region's sites, whose `record` is their row in the genotypes."""
        cohort = self.cohort
        observed = next(one.observed for one in cohort.traits if one.name == trait)
        if bed := find_bed(cohort, region.chrom):
            genotypes = PackedLd(bed.source.packed(), bed.members(observed[None])[0])
            return pl.concat(packed_sites(cohort, region)), genotypes
        people = cohort.people[observed]
        people = people[:: -(-len(people) // _MOST_PEOPLE)]
        parts = [(variant_table(s.variants), pack(s)) for s in read_studies(cohort, region, people)]
        sites, packed = zip(*parts, strict=True)
        genotypes = PackedLd(np.concatenate(packed), np.ones(len(people), bool))
        return pl.concat(sites).with_row_index("record"), genotypes

    def _in_tile(self, snps: pl.DataFrame, tile: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        trait, chrom, first, last = tile["trait"][0], tile["chrom"][0], *tile["pos"][[0, -1]]
        tested = next(region for region in self.regions if region.chrom == chrom)
        region = Region(chrom, max(first - WINDOW, tested.start), min(last + WINDOW, tested.end))
        sites, genotypes = self._read(trait, region)
        records, pos = (sites[name].to_numpy().astype(np.int64) for name in ("record", "pos"))
        snps = snps.filter(
            pl.col("pos").is_between(region.start, region.end), trait=trait, chrom=chrom
        )
        places = sites.with_row_index("site")[np.flatnonzero(np.isin(pos, snps["pos"]))]
        places = places.select(*KEY[1:], "site").unique(KEY[1:], keep="first")
        at = snps.join(places, KEY[1:], "left", maintain_order="left")["site"].to_numpy()
        inside = (pos[at] >= first) & (pos[at] <= last)

        indexes, wanted = [], inside & snps["drawn"].to_numpy()
        for test in LOCUS_TESTS:
            strength = snps[test].to_numpy().astype(np.float64)
            chosen = inside & genotypes.independent(records[at], pos[at], strength)
            indexes.append(
                snps[np.flatnonzero(chosen)].select("number", test=pl.lit(test), mlog10p=test)
            )
            wanted |= chosen

        found = [(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, bool), np.empty(0))]
        for number, site in zip(snps["number"].to_numpy()[wanted], at[wanted], strict=True):
            start, stop = np.searchsorted(pos, [pos[site] - WINDOW, pos[site] + WINDOW + 1])
            rows, r2 = genotypes.partners(records[site], records[start:stop])
            others = rows + start != site
            rows, r2 = np.append(site, rows[others] + start), np.append(1.0, r2[others])
            found.append((rows, np.full(len(rows), number), rows == site, r2))
        rows, number, lead, r2 = map(np.concatenate, zip(*found, strict=True))
        partners = sites[rows].with_columns(
            trait=pl.lit(trait), chrom=pl.lit(chrom), number=number, lead=lead, r2=r2
        )
        return pl.concat(indexes), partners.select(list(_PARTNERS))

    def around(self, hits: pl.DataFrame, drawn: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each test's LD-independent hits, with `test` and `mlog10p`; then the SNPs with r2 >= 0.2
        to each of those or of `drawn`, which is the `lead` of its `number`.
        """
        strengths = {
            test: pl.when(is_significant(test, self.threshold)).then(f"mlog10p_{test}")
            for test in LOCUS_TESTS
        }
        passing = hits.with_row_index("number").select("number", *SNP, **strengths, drawn=False)
        passing = passing.filter(pl.any_horizontal(pl.col(*LOCUS_TESTS).is_not_null()))
        drawn = drawn.with_row_index("number", len(hits)).with_columns(drawn=True)
        snps = pl.concat([passing, drawn], how="diagonal").sort("pos", maintain_order=True)
        size = _BED_TILE if find_bed(self.cohort, self.regions[0].chrom) else _TILE
        groups = snps.group_by("trait", "chrom", pl.col("pos") // size, maintain_order=True)
        indexes = [passing[:0].select("number", test=pl.lit(""), mlog10p=HEADLINE)]
        partners = [_PARTNERS.to_frame()]
        for found in thread_map(lambda g: self._in_tile(snps, g[1]), groups, self.threads):
            indexes.append(found[0])
            partners.append(found[1])
        chosen = pl.concat(indexes)
        return hits[chosen["number"]].hstack(chosen), pl.concat(partners)


def _without_ld_support(
    indexes: pl.DataFrame, partners: pl.DataFrame, table: pl.LazyFrame
) -> pl.DataFrame:
    """The strong index SNPs whose close proxies show nothing, as when one SNP is miscalled."""
    strong = indexes.filter(pl.col("mlog10p") > _NEEDS_SUPPORT, test=HEADLINE)
    proxies = partners.filter(~pl.col("lead"), pl.col("r2") >= _PROXY_R2).join(
        strong, "number", "semi"
    )
    if proxies.is_empty():
        return strong[:0].select(SNP)
    rows = table.filter(pl.col("pos").is_in(proxies["pos"].implode()), passes_quality())
    proxies = proxies.join(rows.select(*SNP, _STRENGTH).collect(engine="streaming"), SNP)
    best = proxies.group_by("number").agg(pl.max(_STRENGTH))
    return (
        strong.join(best.filter(pl.col(_STRENGTH) < _SUPPORT), "number", "semi")
        .select(SNP)
        .unique()
    )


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
    doubted = drawn = hits.select(SNP)[:0]
    while True:
        if one_region:
            passing = table.filter(passes_quality()).drop_nulls(_STRENGTH)
            ranked = passing.sort(_STRENGTH, descending=True, maintain_order=True)
            drawn = ranked.select(SNP).unique("trait", keep="first", maintain_order=True).collect()
        indexes, partners = linkage.around(hits, drawn)
        lonely = _without_ld_support(indexes, partners, table)
        if lonely.is_empty():
            return hits, indexes, partners, doubted
        hits, doubted = mark_unsupported(hits, lonely), pl.concat([doubted, lonely])
        table = table.join(lonely.lazy(), SNP, "anti", maintain_order="left")
