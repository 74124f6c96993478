"""Placement of real people held out of the panel: fast against exact, and beside Beagle."""

import tempfile
from pathlib import Path

import numpy as np

from cladescan.association.clades import tip_set_dosages
from cladescan.association.features import variant_stops
from cladescan.core.region import Region
from cladescan.core.traits import Trait
from cladescan.io.source import open_genotypes
from cladescan.options.scan import GenealogyOptions
from cladescan.workflows.analysis import Inputs, open_analysis
from cladescan.workflows.placing import place, untyped_rows
from validation import peers
from validation.checks import Check, main
from validation.designs import read_panel


def _imputed(study, panel, genetic_map, region, **options):
    """The window, its untyped variants, and their dosages as `scan` has them."""
    trait = Trait("any", np.arange(len(study.samples), dtype=float), False)
    chosen = GenealogyOptions(region=region, mind=1, **options)
    analysis = open_analysis(Inputs(study, panel, genetic_map, [trait]), chosen)
    window = analysis.window(analysis.regions[0])
    untyped = window.panel.take(untyped_rows(window))
    stops, stop_of = np.unique(variant_stops(untyped.variants.pos, window.map), return_inverse=True)
    placement = place(window, stops, chosen)
    return window, untyped, tip_set_dosages(placement, untyped.haplotypes > 0, stop_of)


def _r2(first, second):
    """Of each row."""
    first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (first, second))
    return (first * second).sum(axis=1) ** 2 / (
        (first**2).sum(axis=1) * (second**2).sum(axis=1) + 1e-12
    )


def _at(study, variants):
    """The study's dosages at these variants."""
    own = study.variants
    row_of = {key: row for row, key in enumerate(zip(own.pos, own.ref, own.alt, strict=True))}
    keys = zip(variants.pos, variants.ref, variants.alt, strict=True)
    return study.expected_counts()[[row_of[key] for key in keys]]


def run(data: Path, quick: bool) -> list[Check]:
    folder, checks = data / "kg3_eur_chr20", []
    region = "20:2000000-2300000" if quick else "20"
    panel, genetic_map = read_panel(folder / "reference300.vcf.gz", folder / "chr20.b37.gmap.gz")
    chip, truth = (
        open_genotypes(folder / name).read(Region("20"), phase=False)
        for name in ("heldout203.chip.vcf.gz", "heldout203.vcf.gz")
    )
    for people, placed in ((60, 32),) if quick else ((60, 203), (300, 32)):
        inputs = (
            chip.take_people(np.arange(placed)),
            panel.take_people(np.arange(people)),
            genetic_map,
        )
        fast, exact = (_imputed(*inputs, region, hmm=hmm)[2] for hmm in ("fast", "exact"))
        fast, exact = (
            (rows - exact.mean(axis=1, keepdims=True)).reshape(1, -1) for rows in (fast, exact)
        )
        name = f"R² of fast with exact dosages, {2 * people} haplotypes"
        checks.append(Check(name, _r2(fast, exact)[0], low=0.99, beside=f"{placed} people"))

    window, untyped, ours = _imputed(chip, panel, genetic_map, region)
    real, maf = _at(truth, untyped.variants), untyped.minor_frequency
    theirs = None
    if peers.installed("beagle") and not quick:
        with tempfile.TemporaryDirectory() as scratch:
            imputed = peers.beagle(window.typed, panel, genetic_map, Path(scratch))
            theirs = _at(open_genotypes(imputed).read(Region("20"), phase=False), untyped.variants)
    for name, rows in (("over 5%", maf > 0.05), ("1% to 5%", (maf > 0.01) & (maf <= 0.05))):
        rows = rows & (real.std(axis=1) > 0)
        mean, label = (
            _r2(ours[rows], real[rows]).mean(),
            f"Mean imputation R² against sequence, MAF {name}",
        )
        beagles = None if theirs is None else _r2(theirs[rows], real[rows]).mean()
        beside = f"{rows.sum():,} variants" + (
            "" if beagles is None else f"; Beagle {beagles:.4f}, ours {mean:.4f}"
        )
        least = 0.9 if beagles is None else beagles
        checks.append(Check(label, mean, low=least if "over" in name else -np.inf, beside=beside))
    return checks


if __name__ == "__main__":
    main(run)
