"""The paper's IL23R effects planted on HapMap CEU: 1,748 cases and 2,938 controls, simulated."""

from functools import cache, partial
from pathlib import Path

import numpy as np

import cladescan
from cladescan.options.panel import PanelOptions
from cladescan.simulation.causal import Causal
from cladescan.simulation.designs import case_control_study, thinned_rows
from validation.checks import Check, main, rate
from validation.designs import CHIP_GAP, read_panel, repeat

PLANTED = {67_705_958: 0.39, 67_725_120: 1.29}  # rs11209026 and rs10889677.
LOCUS = "1:67615000-67815000"


@cache
def hapmap(data: Path):
    folder = data / "hapmap2_ceu"
    return read_panel(folder / "IL23R_2Mb.vcf.gz", folder / "IL23R_2Mb.b37.gmap.gz")


def simulate(data: Path, planted: bool, rng):
    """The arguments of `scan` and `locus`, with a chip that has neither SNP; and their rows."""
    panel, genetic_map = hapmap(data)
    rows = np.searchsorted(panel.variants.pos, list(PLANTED))
    chip = np.setdiff1d(thinned_rows(panel, CHIP_GAP, rng, least_maf=0.02), rows)
    causal = [Causal(row, risk, risk**2) for row, risk in zip(rows, PLANTED.values(), strict=True)]
    study, trait = case_control_study(
        panel, genetic_map, chip, causal * planted, 1748, 2938, PanelOptions.ne, rng
    )
    return {
        "study": study,
        "panel": panel,
        "map": genetic_map,
        "traits": [trait],
        "threads": 1,
    }, rows


def _scanned(data, planted, rng):
    result = cladescan.scan(**simulate(data, planted, rng)[0], loci=False)
    scan = result.scan.sort("log10_bf2")
    distance = min(abs(scan["pos"][-1] - pos) for pos in PLANTED)
    return scan["log10_bf1"].max(), scan["log10_bf2"].max(), distance


def _characterised(data, rng):
    """The verdict; then for each planted SNP, the closest mutation's r² and odds ratio."""
    inputs, rows = simulate(data, True, rng)
    result = cladescan.locus(**inputs, region=LOCUS, null_draws=400)
    tips = np.array([np.isin(np.arange(120), mutation.tips) for mutation in result.larger])
    r2 = np.corrcoef(inputs["panel"].haplotypes[rows], tips)[:2, 2:] ** 2
    ratios = [np.exp(result.larger[best].beta) for best in r2.argmax(axis=1)]
    return result.heterogeneous, *r2.max(axis=1), *ratios


def run(data: Path, quick: bool) -> list[Check]:
    count = 3 if quick else 10
    one, two, distance = np.array(repeat(partial(_scanned, data, True), "IL23R", count)).T
    null = np.array(repeat(partial(_scanned, data, False), "IL23R null", count))[:, :2]
    loci = repeat(partial(_characterised, data), "IL23R locus", 5 if quick else 200)
    several, *figures = np.array(loci).T
    rare_r2, common_r2, rare_ratio, common_ratio = np.median(figures, axis=1)
    return [
        Check(
            "Median one-mutation log10 BF", np.median(one), beside=f"paper 12.96; {count} studies"
        ),
        Check("Median two-mutation log10 BF", np.median(two), low=12, beside="paper 17.99"),
        Check("Their difference", np.median(two) - np.median(one), low=2),
        Check(
            "Median distance of the peak from a planted SNP, kb",
            np.median(distance) / 1000,
            high=40,
        ),
        Check(
            "With no effect, the largest log10 BF", null.max(), high=3, beside=f"{count} studies"
        ),
        rate("Called several alleles", several, quick, low=0.7),
        Check("Median r² of a mutation's carriers with rs11209026", rare_r2, low=0.7),
        Check("Median r² of a mutation's carriers with rs10889677", common_r2, low=0.7),
        Check("Median odds ratio there, rs11209026", rare_ratio, 0.3, 0.52, "planted 0.39"),
        Check("Median odds ratio there, rs10889677", common_ratio, 1.18, 1.48, "planted 1.29"),
    ]


if __name__ == "__main__":
    main(run)
