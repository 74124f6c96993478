"""Tables 2 and 3 and Figure 8 of Su et al. (2009), on the design of `designs.py`.

For the tables, as in the paper, the study is made of the panel's own 120 haplotypes.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cladescan.association.effects import Refits, estimate_effects
from cladescan.association.terms import make_terms
from cladescan.workflows.locus_mutations import best_model
from validation.checks import Check, main, rate
from validation.designs import COMMON, RARE, design, draw, repeat

# Relative risks of the first allele and the common one; then the paper's P(S2 > S1), P(S2 > 3),
# P(S2 > S1 | S2 > 3) and mean(S2 - S1 | S2 > 3).
TABLES = {
    ("Table 2", RARE): [
        (1.0, 1.0, 0.07, 0.00, None, None),
        (1.0, 1.3, 0.33, 0.13, 0.52, 0.07),
        (1.5, 1.3, 0.45, 0.18, 0.69, 0.20),
        (2.0, 1.3, 0.61, 0.37, 0.81, 0.59),
        (2.5, 1.3, 0.70, 0.57, 0.83, 0.73),
    ],
    ("Table 3", COMMON): [
        (1.0, 1.0, 0.05, 0.00, None, None),
        (1.0, 1.3, 0.32, 0.21, 0.44, 0.04),
        (1.1, 1.3, 0.38, 0.33, 0.47, 0.04),
        (1.3, 1.3, 0.55, 0.56, 0.56, 0.17),
        (1.5, 1.3, 0.67, 0.81, 0.69, 0.41),
    ],
}
GAP = 0.15
EFFECT_RISKS = 1.25, 1.5, 2.0, 2.5


def _peaks(data, chosen, rng):
    scan = draw(data, chosen, rng).scan(model="counts").scan
    return scan["log10_bf1"].max(), scan["log10_bf2"].max()


def tables(data: Path, quick: bool) -> list[Check]:
    checks = []
    for (table, frequency), columns in TABLES.items():
        for first, second, ahead, strong, ahead_if, lead_if in columns[::4] if quick else columns:
            name = f"{table}, RR {first} and {second}"
            chosen = design((frequency, first), (COMMON, second), held_out=False)
            one, two = np.array(repeat(partial(_peaks, data, chosen), name, 12 if quick else 200)).T
            low, high = (-np.inf, 0.02) if second == 1 else (max(strong - 2 * GAP, 0.02), np.inf)
            checks.append(rate(f"{name}: S2 > S1", two > one, quick, beside=f"paper {ahead}"))
            checks.append(rate(f"{name}: S2 > 3", two > 3, quick, low, high, f"paper {strong}"))
            if ahead_if is not None and len(lead := (two - one)[two > 3]):
                checks.append(
                    rate(f"{name}: S2 > S1 if S2 > 3", lead > 0, quick, beside=f"paper {ahead_if}")
                )
                checks.append(
                    Check(f"{name}: mean S2 - S1 if S2 > 3", lead.mean(), beside=f"paper {lead_if}")
                )
    return checks


def _odds_ratio_at(model, calls):
    """Of the risk allele, under the prior that our own estimates have."""
    terms = make_terms(model, calls[None].astype(np.float32), np.ones(1), by_frequency=True)
    return np.exp(abs(Refits(terms).fit(np.array([0])).coefficients[0]))


def _estimates(data, risks, rng):
    """For a poorly tagged allele: the true, our and the best chip SNP's odds ratio; and cover."""
    risk = rng.choice(risks)
    chosen = replace(design(((0.008, 0.5), risk)), most_r2=0.2, causal_in_panel=False)
    trial = draw(data, chosen, rng, null_draws=100)
    if np.corrcoef(trial.causal.calls[0], trial.trait.values)[0, 1] ** 2 < 20 / 4000:
        return None  # Even the true genotypes have a χ² under 20, short of log10 BF 4.
    scanned = trial.scan()
    if scanned.scan["log10_bf1"].max() <= 4:
        return None
    judgement, [model] = trial.judge(), trial.analysis.models
    [effect] = estimate_effects(judgement.refits, best_model(judgement, judgement.levels[0]))
    best = scanned.snps.filter("typed").sort("log10_bf")["pos"][-1]
    chip = trial.study.calls[np.searchsorted(trial.study.variants.pos, best)]
    truth = _odds_ratio_at(model, trial.causal.calls[0])
    low, high = np.sort(np.sign(effect.beta) * np.array([effect.low, effect.high]))
    return truth, np.exp(abs(effect.beta)), _odds_ratio_at(model, chip), low <= np.log(risk) <= high


def effect_sizes(data: Path, quick: bool) -> list[Check]:
    estimates = partial(_estimates, data, EFFECT_RISKS[-1:] if quick else EFFECT_RISKS)
    found = filter(None, repeat(estimates, "Figure 8", 30 if quick else 1600))
    truth, ours, chip, covered = np.array(list(found)).T
    errors = [np.mean((estimate - truth) ** 2) for estimate in (ours, chip)]
    ratio, studies = errors[0] / errors[1], f"{len(truth)} studies above log10 BF 4"
    return [
        Check("Figure 8: squared error of our odds ratio", errors[0], beside="paper 0.524"),
        Check("Figure 8: squared error at the best chip SNP", errors[1], beside="paper 1.037"),
        Check(
            "Figure 8: their ratio",
            ratio,
            high=1 if quick else 0.5,
            beside=f"paper 0.505; {studies}",
        ),
        rate("Figure 8: 95% intervals that hold the planted risk", covered, quick),
    ]


def run(data: Path, quick: bool) -> list[Check]:
    return tables(data, quick) + effect_sizes(data, quick)


if __name__ == "__main__":
    main(run)
