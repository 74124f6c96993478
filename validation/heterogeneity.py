"""False calls and power of the verdict, beside the paper's statistic and susieR."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from statsmodels.regression.quantile_regression import QuantReg

from cladescan.association.candidates import BRANCH
from cladescan.association.regression import expit
from cladescan.core.traits import Trait
from cladescan.results.locus import SEVERAL
from validation import peers
from validation.checks import Check, main, rate
from validation.designs import COMMON, MODEL_A, MODEL_B, design, draw, repeat

STUDIES, TWO_ALLELE_STUDIES = 200, 400
NULL_DRAWS = 400  # Enough to tell p from 0.05.
MOST_FALSE, MOST_FALSE_IN_A_CELL = 0.06, 0.1
GAIN = 1.5


def _study(data, chosen, beside, rng):
    """Our verdict; and if `beside`, the paper's two peaks and what susieR needs."""
    trial = draw(data, chosen, rng, null_draws=NULL_DRAWS)
    judgement = trial.judge()
    outcome = {"several": judgement.verdict == SEVERAL}
    if beside:
        scan, terms = trial.scan(model="counts").scan, judgement.refits.terms
        snps = np.flatnonzero((judgement.locus.candidates.kind != BRANCH) & (terms.variance > 1))
        outcome["peaks"] = scan["log10_bf1"].max(), scan["log10_bf2"].max()
        outcome["susie"] = terms.u[snps], terms.covariance[np.ix_(snps, snps)], len(terms.model.y)
    return outcome


def _imputed_studies(data, traits, rng):
    """One population imputed by Beagle, and a trait for each of several causal alleles in it."""
    trial, verdicts = draw(data, design(*[(COMMON, 1.0)] * traits), rng, null_draws=NULL_DRAWS), []
    with tempfile.TemporaryDirectory() as scratch:
        imputed = peers.beagle(trial.study, trial.panel, trial.map, Path(scratch))
        for index, calls in enumerate(trial.causal.calls):
            minor = calls if calls.mean() < 1 else 2 - calls
            ill = rng.random(len(calls)) < expit(np.log(2 + index % 2) * (minor - minor.mean()))
            again = replace(trial, study=imputed, trait=Trait("disease", 1.0 * ill, True))
            verdicts.append(again.judge().verdict == SEVERAL)
    return verdicts


def _one_allele_cells(quick):
    for people in (2000,) if quick else (2000, 5000):
        for risk in (1.3, 2, 3):
            for known in (False,) if quick else (True, False):
                name = f"RR {risk}, {people:,}+{people:,}, {'in' if known else 'not in'} the panel"
                yield name, design((COMMON, risk), people=people, causal_in_panel=known)
    yield "recessive, frequency 20%, RR 4", design(((0.17, 0.23), (1, 4)))


def _several(outcomes):
    return [outcome["several"] for outcome in outcomes]


def _scaled_threshold(outcomes):
    """The paper's rule S2 - S1 > a + b S1, fitted to make as many false calls as ours did."""
    one, two = np.array([outcome["peaks"] for outcome in outcomes]).T
    level = max(np.mean(_several(outcomes)), 1 / len(outcomes))
    a, b = QuantReg(two - one, np.column_stack((np.ones(len(one)), one))).fit(1 - level).params
    return lambda outcome: outcome["peaks"][1] - outcome["peaks"][0] > a + b * outcome["peaks"][0]


def _larger_panel(data):
    def calls(name, *alleles, count=STUDIES, **changes):
        chosen = design(*alleles, panel_people=300, **changes)
        return _several(repeat(partial(_study, data, chosen, False), name, count))

    name = "False calls: RR 3, 600 haplotypes"
    outcomes = calls(name, (COMMON, 3), count=STUDIES // 2)
    checks = [rate(name, outcomes, False, high=MOST_FALSE_IN_A_CELL)]
    for known in (True, False):
        name = f"False calls: RR 2, {'in' if known else 'not in'} a panel of 600 haplotypes"
        outcomes = calls(name, (COMMON, 2), causal_in_panel=known)
        checks.append(rate(name, outcomes, False, high=MOST_FALSE_IN_A_CELL))
    for name, model in (("A", MODEL_A), ("B", MODEL_B)):
        name = f"Power: model {name}, 600 haplotypes"
        checks.append(rate(name, calls(name, *model), False))
    return checks


def run(data: Path, quick: bool) -> list[Check]:
    checks, every, for_threshold = [], [], []
    for name, chosen in _one_allele_cells(quick):
        beside = chosen.cases == 2000 and "recessive" not in name and not quick
        outcomes = repeat(partial(_study, data, chosen, beside), name, 6 if quick else STUDIES)
        every, for_threshold = every + _several(outcomes), for_threshold + outcomes * beside
        checks.append(
            rate(f"False calls: {name}", _several(outcomes), quick, high=MOST_FALSE_IN_A_CELL)
        )
    if peers.installed("beagle") and not quick:
        calls = sum(repeat(partial(_imputed_studies, data, 6), "Beagle", 10), [])
        every += calls
        checks.append(
            rate(
                "False calls: Beagle's dosages, RR 2 and 3", calls, quick, high=MOST_FALSE_IN_A_CELL
            )
        )
    checks.append(rate("False calls: all of these", every, quick, high=MOST_FALSE))
    if quick:
        return checks

    paper_calls = _scaled_threshold(for_threshold)
    for name, model in (("A", MODEL_A), ("B", MODEL_B)):
        outcomes = repeat(partial(_study, data, design(*model), True), name, TWO_ALLELE_STUDIES)
        ours = rate(f"Power: model {name}", _several(outcomes), quick)
        paper = rate(
            f"Power: model {name}, the paper's statistic", list(map(paper_calls, outcomes)), quick
        )
        gain = ours.value / max(paper.value, 1 / len(outcomes))
        checks += [
            ours,
            paper,
            Check(f"Power: model {name}, ours over the paper's", gain, low=GAIN),
        ]
        if peers.installed("susieR"):
            sets = peers.susie_credible_sets([outcome["susie"] for outcome in outcomes[:STUDIES]])
            checks.append(
                rate(f"Power: model {name}, susieR", [count > 1 for count in sets], quick)
            )
    return checks + _larger_panel(data)


if __name__ == "__main__":
    main(run)
