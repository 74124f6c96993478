"""With no effect: how often Bayes factors and p-values are large. Studies are simulated."""

from functools import partial
from pathlib import Path

import numpy as np

import cladescan
from cladescan.association.regression import expit
from cladescan.core.traits import Trait
from cladescan.options.panel import PanelOptions
from cladescan.simulation.designs import case_control_study
from validation.checks import Check, main
from validation.designs import europeans, repeat

PEOPLE, TRAITS = 5050, 20
BOUNDS, LEVEL = (10, 100, 1000), 1e-3


def _tails(data, case_share, adjusted, region, rng):
    """Over 20 traits: the share past each bound, of each kind of Bayes factor; and of p-values."""
    everyone, genetic_map, on_chip = europeans(data)
    panel, source = map(everyone.take_people, np.split(rng.permutation(502), [60]))
    chip = np.flatnonzero(on_chip)[rng.integers(4) :: 4]
    study, _ = case_control_study(source, genetic_map, chip, [], 0, PEOPLE, PanelOptions.ne, rng)
    covariates = np.column_stack((rng.normal(size=PEOPLE), rng.random(PEOPLE) < 0.3))
    risk = expit(np.log(case_share / (1 - case_share)) + adjusted * (covariates @ [0.8, 0.7] - 0.5))
    given = (covariates, ("age", "sex")) if adjusted else (None, ())
    traits = [
        Trait(f"t{t}", 1.0 * (rng.random(PEOPLE) < risk), True, *given) for t in range(TRAITS)
    ]
    result = cladescan.scan(
        study, panel=panel, map=genetic_map, traits=traits, region=region, loci=False, threads=1
    )
    kinds = result.scan["log10_bf1"], result.scan["log10_bf2"], result.snps["log10_bf"]
    shares = [[(kind > np.log10(bound)).mean() for kind in kinds] for bound in BOUNDS]
    return shares, (result.snps["mlog10p"] > -np.log10(LEVEL)).mean()


def run(data: Path, quick: bool) -> list[Check]:
    checks = []
    for ratio, case_share in (("1:1", 0.5), ("1:100", 1 / 101)):
        for adjusted in (True,) if quick else (False, True):
            name = f"{ratio}, {'with' if adjusted else 'no'} covariates"
            tails = partial(
                _tails, data, case_share, adjusted, "20:2000000-3000000" if quick else "20"
            )
            shares, p_tails = zip(*repeat(tails, name, 1 if quick else 4), strict=True)
            for bound, share in zip(
                BOUNDS[:2] if quick else BOUNDS, np.mean(shares, axis=0), strict=False
            ):
                checks.append(Check(f"{name}: BF over {bound:,}", share.max(), high=1 / bound))
            excess = np.mean(p_tails) / LEVEL
            checks.append(
                Check(f"{name}: p under 0.001, over nominal", excess, high=4 if quick else 1.5)
            )
    return checks


if __name__ == "__main__":
    main(run)
