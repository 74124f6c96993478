"""What every genotype file looks like to the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.core.chromosomes import autosomes
from cladescan.core.errors import InputError
from cladescan.core.genotypes import Samples, Study, Variants
from cladescan.core.region import Region, contig_key
from cladescan.core.stacking import no_genotypes, stack_studies, stack_variants
from cladescan.io.codes import NOT_DIPLOID, UNPHASED, Block
from cladescan.io.patterns import UNNAMED
from cladescan.io.sample_files import SampleFile
from cladescan.io.table import listing

CHUNK_GENOTYPES = 1 << 22
SITE_COLUMNS = ("pos", "id", "ref", "alt")
_LARGE_BYTES = 64 << 20


class GenotypeSource(ABC):
    """Biallelic variants, read by region. It can be pickled, and used by many threads at once.

    A format supplies `chromosomes`, `span`, `batches` and `load`.
    """

    name: str  # For messages.
    files: list[Path]  # The genotypes first.
    samples: Samples
    sample_file: SampleFile | None = None
    holds_phase = True  # Whether the format can.
    names_ref = True  # Whether the format says which allele is REF.

    @abstractmethod
    def chromosomes(self) -> list[str]:
        """The chromosomes that have variants, as the file spells them."""

    @abstractmethod
    def span(self, chrom: str) -> Region:
        """From a chromosome's first site to its last."""

    @abstractmethod
    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        """The region's sites in order: pos, id, ref, alt and whatever `load` needs to find them."""

    @abstractmethod
    def load(self, sites: pl.DataFrame) -> Block:
        """Everyone's genotypes at one or more rows of a batch."""

    @property
    def large(self) -> bool:
        """Whether reading all of it would take more than a few seconds."""
        return sum(path.stat().st_size for path in self.files) > _LARGE_BYTES

    @property
    def unnamed(self) -> bool:
        """Whether it names no chromosome, and so stands for whichever is asked for."""
        return self.chromosomes() == [UNNAMED]

    def files_of(self, chrom: str) -> list[Path]:
        """Every file that reading a chromosome depends on."""
        return self.files

    def use_sample_file(self, listed: SampleFile) -> None:
        """Describe the people by a sample file that is in their order."""
        self.sample_file, self.samples = listed, listed.samples
        self.files.append(listed.table.path)

    def holds(self, chrom: str) -> bool:
        """Whether it has this chromosome, however that is spelled."""
        return self.unnamed or contig_key(chrom) in map(contig_key, self.chromosomes())

    def spelling(self, chrom: str) -> str:
        """The file's own name for a chromosome."""
        if self.unnamed:
            return chrom
        names, key = self.chromosomes(), contig_key(chrom)
        for name in names:
            if contig_key(name) == key:
                return name
        raise InputError(f"{self.name} has no chromosome {chrom}; it has {listing(names, 30)}.")

    def variants(self, region: Region, limit: int | None = None) -> Variants:
        """The variants in a region, or the first `limit` of them."""
        chrom = self.spelling(region.chrom)
        return stack_variants(chrom, [variants_in(chrom, s) for s in self._sites(region, limit)])

    def chunks(
        self,
        region: Region,
        people: np.ndarray | None = None,
        *,
        size: int | None = None,
        phase: bool = True,
        limit: int | None = None,
    ) -> Iterator[Study]:
        """A region in order, at most `size` variants at a time and `limit` in all.

        A chunk has `haplotypes` if `phase` is asked for and none of its heterozygotes is unphased.
        """
        chrom = self.spelling(region.chrom)
        size = size or max(1, CHUNK_GENOTYPES // len(self.samples))
        people = None if self._is_everyone(people) else people
        samples = self.samples if people is None else self.samples.take(people)
        for batch in self._sites(region, limit):
            for sites in batch.iter_slices(size):
                block = self.load(sites)
                block = block if people is None else block.take(people, 1)
                flags = np.bitwise_or.reduce(block.codes, axis=1)
                if (flags & NOT_DIPLOID).any():
                    raise InputError(
                        f"{self.name}: the genotypes at {chrom}:"
                        f"{sites['pos'][int((flags & NOT_DIPLOID).argmax())]} are not diploid. "
                        "Remove such sites, or set their calls to missing."
                    )
                phased = phase and self.holds_phase and not (flags & UNPHASED).any()
                haplotypes = block.haplotypes() if phased else None
                variants = variants_in(chrom, sites)
                yield Study(variants, samples, block.calls(), haplotypes, *block.matrices[1:])

    def read(
        self,
        region: Region,
        people: np.ndarray | None = None,
        *,
        phase: bool = True,
        limit: int | None = None,
    ) -> Study:
        """A region at once; see `chunks`."""
        if chunks := list(self.chunks(region, people, phase=phase, limit=limit)):
            return stack_studies(chunks)
        samples = self.samples if people is None else self.samples.take(people)
        return no_genotypes(self.spelling(region.chrom), samples, phase and self.holds_phase)

    def _is_everyone(self, people: np.ndarray | None) -> bool:
        return people is None or np.array_equal(people, np.arange(len(self.samples)))

    def _sites(self, region: Region, limit: int | None) -> Iterator[pl.DataFrame]:
        for batch in self.batches(region):
            yield batch[:limit]
            if limit is not None and (limit := limit - len(batch)) <= 0:
                return


def variants_in(chrom: str, sites: pl.DataFrame) -> Variants:
    """The variants that a table of sites lists."""
    return Variants(chrom, *(sites[name].to_numpy() for name in SITE_COLUMNS))


def variant_table(variants: Variants) -> pl.DataFrame:
    """The `SITE_COLUMNS`."""
    text = (pl.Series(n, getattr(variants, n).tolist(), pl.String) for n in SITE_COLUMNS[1:])
    return pl.DataFrame([pl.Series("pos", variants.pos, pl.Int64), *text])


def inside(sites: pl.DataFrame, region: Region) -> pl.DataFrame:
    """The rows of a sorted table that lie in a region. Position 0, for unknown, counts as 1."""
    first, stop = np.searchsorted(sites["pos"].to_numpy(), [first_position(region), region.end + 1])
    return sites[int(first) : int(stop)]


def first_position(region: Region) -> int:
    """The least position that belongs to a region."""
    return 0 if region.start <= 1 else int(region.start)


def split_alleles(sites: pl.DataFrame) -> pl.DataFrame:
    """A row for each ALT, with its `record`, its `allele` number and the record's `alts`."""
    sites = sites.with_row_index("record").cast({"record": pl.Int64})
    if not sites["alt"].str.contains(",", literal=True).any():
        return sites.with_columns(allele=pl.lit(1, pl.Int64), alts=pl.lit(1, pl.Int64))
    lists = sites["alt"].str.split(",")
    counts = lists.list.len().to_numpy().astype(np.int64)
    records = np.repeat(np.arange(len(sites)), counts)
    return sites[records].with_columns(
        alt=lists.explode(),
        allele=np.arange(1, len(records) + 1) - (counts.cumsum() - counts)[records],
        alts=counts[records],
    )


class ListedSource(GenotypeSource):
    """A source that holds the list of all its sites."""

    any_order = False  # Whether the format is commonly written unsorted.

    @abstractmethod
    def list_sites(self) -> pl.DataFrame:
        """Every site in the file's order: chrom and the columns of `batches`."""

    @cached_property
    def _by_chromosome(self) -> dict[str, pl.DataFrame]:
        sites = self.list_sites()
        if (left_out := sites["pos"] < 0).any():  # PLINK's mark.
            sites = sites.filter(~left_out)
        if sites.is_empty():
            raise InputError(f"{self.name} has no genotypes: it lists no variants.")
        stretches: dict[str, list[pl.DataFrame]] = {}
        start = 0
        for length, name in sites["chrom"].rle().struct.unnest().iter_rows():
            stretches.setdefault(contig_key(name), []).append(sites.slice(start, length))
            start += length
        return {parts[0]["chrom"][0]: self._sorted(parts) for parts in stretches.values()}

    def _sorted(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        sites = pl.concat(parts, rechunk=False)
        sites = sites.with_columns(pos=sites["pos"].rechunk())
        chrom, pos = sites["chrom"][0], sites["pos"].to_numpy()
        if (pos[1:] >= pos[:-1]).all():
            return sites
        if not self.any_order and autosomes([chrom]):
            require_sorted(self.name, chrom, pos[pos > 0])
        return sites.sort("pos", maintain_order=True)

    def chromosomes(self) -> list[str]:
        return list(self._by_chromosome)

    def span(self, chrom: str) -> Region:
        pos = self._listed_on(chrom)["pos"]
        return Region(self.spelling(chrom), max(1, pos[0]), max(1, pos[-1]))

    def batches(self, region: Region) -> Iterator[pl.DataFrame]:
        yield inside(self._listed_on(region.chrom), region)

    def _listed_on(self, chrom: str) -> pl.DataFrame:
        return self._by_chromosome[UNNAMED if self.unnamed else self.spelling(chrom)]


def require_sorted(name: str, chrom: str, pos: np.ndarray) -> None:
    """Refuse positions that go backwards."""
    if len(back := np.flatnonzero(pos[1:] < pos[:-1])):
        raise InputError(
            f"{name} is not sorted: {chrom}:{pos[back[0] + 1]} comes after {chrom}:{pos[back[0]]}. "
            "Sort it with `bcftools sort` or `plink2 --make-pgen --sort-vars`."
        )
