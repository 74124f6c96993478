"""Population structure at LCT: real 1000 Genomes people, and a simulated two-population study."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import cladescan
from cladescan.core.genotypes import Samples, Study
from cladescan.core.region import Region
from cladescan.core.traits import Trait
from cladescan.options.panel import PanelOptions
from cladescan.results.locus import NONE, SEVERAL
from cladescan.simulation.causal import Causal
from cladescan.simulation.designs import case_control_study, thinned_rows
from cladescan.workflows.trial import Trial
from validation.checks import Check, main, rate
from validation.designs import CHIP_GAP, read_panel, repeat

LOCUS = Region("2", 136_450_000, 136_650_000)
SIZES = {"EUR": (1200, 800), "AFR": (800, 1200)}  # Cases and controls.


@cache
def lct(data: Path):
    """The SNPs, their map, and each person's populations."""
    folder = data / "kg3_lct"
    panel, genetic_map = read_panel(folder / "all2504.vcf.gz", folder / "chr2.b37.gmap.gz")
    sites = panel.variants
    alone = np.r_[True, np.diff(sites.pos) > 0] & np.r_[np.diff(sites.pos) > 0, True]
    snp = [len(ref + alt) == 2 for ref, alt in zip(sites.ref, sites.alt, strict=True)]
    people = pl.read_csv(folder / "samples.tsv", separator="\t")
    people = pl.DataFrame({"sample": panel.samples.iid.tolist()}).join(
        people, "sample", maintain_order="left"
    )
    return panel.take(alone & snp & (panel.minor_frequency > 0.002)), genetic_map, people


def stratified(data: Path) -> list[Check]:
    """Europeans are cases three times as often as others, whatever their genotypes."""
    (everyone, genetic_map, people), rng = lct(data), np.random.default_rng(1)
    in_panel, in_study = np.split(rng.permutation(len(people)), [150])
    typed = everyone.take(thinned_rows(everyone, CHIP_GAP, rng, 0.05)).take_people(in_study)
    calls = (typed.haplotypes[:, ::2] + typed.haplotypes[:, 1::2]).astype(np.int8)
    groups = people[in_study].select("super_pop").to_dummies(drop_first=True)
    ill = rng.random(len(in_study)) < np.where(people["super_pop"][in_study] == "EUR", 0.6, 0.2)
    plain = Trait("plain", 1.0 * ill, True)
    adjusted = Trait("adjusted", plain.values, True, 1.0 * groups.to_numpy(), tuple(groups.columns))
    study, panel = Study(typed.variants, typed.samples, calls), everyone.take_people(in_panel)
    result = cladescan.scan(
        study, panel=panel, map=genetic_map, traits=[plain, adjusted], loci=False
    )
    peaks = [result.scan.filter(trait=name)["log10_bf2"].max() for name in ("plain", "adjusted")]
    return [
        Check("A trait that differs only between populations: largest log10 BF", peaks[0], low=4),
        Check("The same with population covariates", peaks[1], high=2),
    ]


def _two_populations(data, risks, adjusted, rng):
    """The verdict on Europeans and Africans together, with 60 of each as the panel."""
    everyone, genetic_map, people = lct(data)
    groups = [rng.permutation(np.flatnonzero(people["super_pop"] == name)) for name in SIZES]
    panel = everyone.take_people(np.concatenate([group[:60] for group in groups]))
    sources = [everyone.take_people(group[60:]) for group in groups]
    chip = thinned_rows(panel, CHIP_GAP, rng, 0.05)
    frequency = np.mean([source.haplotypes.mean(axis=1) for source in sources], axis=0)
    fitting = (frequency >= 0.05) & (frequency <= 0.2) & LOCUS.holds(panel.variants.pos)
    rows = rng.choice(np.setdiff1d(np.flatnonzero(fitting), chip), len(risks), replace=False)
    causal = [Causal(row, risk, risk**2) for row, risk in zip(rows, risks, strict=True)]
    parts = [
        case_control_study(source, genetic_map, chip, causal, *sizes, PanelOptions.ne, rng)
        for source, sizes in zip(sources, SIZES.values(), strict=True)
    ]
    calls = np.hstack([study.calls for study, _ in parts])
    study = Study(parts[0][0].variants, Samples(np.arange(4000).astype(str).astype(object)), calls)
    trait = Trait("disease", np.concatenate([trait.values for _, trait in parts]), True)
    if adjusted:
        trait = replace(
            trait, covariates=np.repeat([[0.0], [1.0]], 2000, 0), covariate_names=("pop",)
        )
    known = panel.take(np.union1d(thinned_rows(panel, 1000, rng), chip))
    return (
        Trial(known, genetic_map, study, trait, LOCUS, study.take(slice(0)), {"null_draws": 400})
        .judge()
        .verdict
    )


def run(data: Path, quick: bool) -> list[Check]:
    checks = stratified(data)
    cells = [
        ("no effect, no covariate: called associated", (), False, {}),
        ("no effect: called associated", (), True, {"high": 0.1}),
        ("one allele of RR 2: called several", (2,), True, {"high": 0.1}),
        ("alleles of RR 1.5 and 1.3: called several", (1.5, 1.3), True, {}),
    ]
    for name, risks, adjusted, marks in cells[2:3] if quick else cells:
        count = 5 if quick else 100 if adjusted else 20
        verdicts = repeat(partial(_two_populations, data, risks, adjusted), name, count)
        calls = [verdict == SEVERAL if risks else verdict != NONE for verdict in verdicts]
        checks.append(rate(f"Two populations, {name}", calls, quick, **marks))
    return checks


if __name__ == "__main__":
    main(run)
