"""Small simulated panels and studies, and ways to spoil them."""

from dataclasses import replace
from functools import cache

import numpy as np

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Samples, Study, Variants
from cladescan.core.region import Region
from cladescan.core.stacking import stack_studies
from cladescan.core.traits import Trait
from cladescan.options.scan import ScanOptions
from cladescan.prepare.cohort import open_cohort
from cladescan.prepare.reference import open_reference
from cladescan.prepare.window import prepare_window

MAP = GeneticMap.constant(1.0)
WHOLE = Region("1")
PEOPLE = 400
STATUS = Trait("status", (np.arange(PEOPLE) % 2).astype(float), True)
PAIRS = np.array([list(pair) for pair in ("AG", "CT", "GA", "TG", "AC", "AT", "GC")], object)
COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))


def named(prefix, count):
    return Samples(np.array([f"{prefix}{number}" for number in range(count)], object))


def mosaics(founders, count, rng, block=12):
    """Haplotypes that copy a new founder every `block` sites."""
    chosen = rng.integers(founders.shape[1], size=(-(-len(founders) // block), count))
    return np.take_along_axis(founders, chosen.repeat(block, 0)[: len(founders)], 1)


@cache
def simulated(sites=300, spacing=2000, seed=1):
    """A panel and a phased study from six founders, polymorphic at every site."""
    rng = np.random.default_rng(seed)
    founders = rng.permuted(np.arange(6) < rng.integers(1, 6, (sites, 1)), axis=1).astype(np.uint8)
    ref, alt = PAIRS[np.arange(sites) % len(PAIRS)].T
    pos = 10_000 + spacing * np.arange(sites)
    variants = Variants("1", pos, named("rs", sites).iid, ref.copy(), alt.copy())
    phase = mosaics(founders, 2 * PEOPLE, rng).astype(np.int8).reshape(sites, PEOPLE, 2)
    study = Study(variants, named("p", PEOPLE), phase.sum(axis=2, dtype=np.int8), phase)
    return Panel(variants, mosaics(founders, 200, rng), named("r", 100)), study


def unphased(study):
    return replace(study, calls=study.calls.copy(), haplotypes=None)


def respelled(study, flip=(), swap=()):
    """The same genotypes on the other strand at `flip`, and counting REF at `swap`."""
    study, variants = unphased(study), study.variants
    ref, alt, flip, swap = variants.ref.copy(), variants.alt.copy(), list(flip), list(swap)
    ref[flip], alt[flip] = ([COMPLEMENT[base] for base in side[flip]] for side in (ref, alt))
    ref[swap], alt[swap] = alt[swap], ref[swap]
    study.calls[swap] = 2 - study.calls[swap]
    return replace(study, variants=replace(variants, ref=ref, alt=alt))


def with_alleles(held, row, ref, alt):
    variants = replace(held.variants, ref=held.variants.ref.copy(), alt=held.variants.alt.copy())
    variants.ref[row], variants.alt[row] = ref, alt
    return replace(held, variants=variants)


def opened(study, panel, traits=(STATUS,), map=MAP, **options):
    chosen = ScanOptions(**options)
    cohort = open_cohort(study, chosen, traits)
    return cohort, open_reference(panel, map, chosen, cohort, chosen.seed), chosen


def window_of(study, panel, core=WHOLE, **options):
    cohort, reference, chosen = opened(study, panel, **options)
    return prepare_window(cohort, reference, core, chosen)


def statuses(window):
    return window.sites["status"].to_list()


def all_tested(window):
    return stack_studies(list(window.tested()))


def write_vcf(path, *studies):
    """Studies of the same people, one after another."""
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"] + list(
        studies[0].samples.iid
    )
    lines = ["##fileformat=VCFv4.2", "\t".join(header)]
    for study in studies:
        if study.haplotypes is None:
            calls = np.array(["0/0", "0/1", "1/1", "./."])[study.calls]
        else:
            calls = np.array(["0|0", "1|0", "0|1", "1|1"])[study.haplotypes @ [1, 2]]
        v = study.variants
        for row, site in enumerate(zip(v.pos, v.id, v.ref, v.alt, strict=True)):
            lines.append("\t".join(map(str, (v.chrom, *site, *"...", "GT", *calls[row]))))
    path.write_text("\n".join(lines) + "\n")
    return path


def on_chromosome(held, chrom):
    return replace(held, variants=replace(held.variants, chrom=chrom))
