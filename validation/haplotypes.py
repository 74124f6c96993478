"""The haplotype models against enumeration, JAGS, haplo.stats, simulations and real studies."""

from pathlib import Path

import numpy as np
import polars as pl

import cladescan
from cladescan.potts import constant, graph
from cladescan.potts.car import CarChain, car_model
from cladescan.potts.clusters import co_clustering, point_clusters
from cladescan.potts.fit import Effort, fit_potts
from cladescan.potts.prior import potts_prior
from cladescan.potts.sampler import PottsChain
from tests.naive import potts as naive
from validation.checks import Check, main
from validation.haplotype_peers import haplo_em, jags, largest_z
from validation.haplotype_studies import GridStudy, grid_study

THREE_BY_THREE = ((1, 1, 1), (1, 1, 1))
KNOWN_CONSTANTS = {  # ln Z of square grids at psi 0.5 and 1, k = 2, 3, 4, from another program.
    3: [[11.457485, 13.517144, 15.250858], [18.925150, 19.609853, 20.231566]],
    4: [[25.877330, 27.832986, 29.905413], [48.735016, 49.183572, 49.515699]],
}
HALVING = 0.5 ** np.arange(1, 7) / (1 - 0.5**6)


def _cluster_shares(chain: PottsChain, draws: int, thin: int) -> np.ndarray:
    chain.warm_up(500)
    return np.bincount(chain.draw(draws, thin)["clusters"], minlength=7)[1:] / draws


def enumeration(quick: bool) -> list[Check]:
    cases = {
        "no covariates": (grid_study(150, -0.9, 3, THREE_BY_THREE), True),
        "a continuous covariate": (grid_study(80, -1, 3, THREE_BY_THREE, covariates=1), True),
        "unphased": (grid_study(150, -1, 3, THREE_BY_THREE), False),
        "one haplotype a row": (grid_study(150, -1, 3, THREE_BY_THREE, ploidy=1), True),
    }
    checks = []
    for name, (study, phased) in list(cases.items())[-1 if quick else 0 :]:
        haplotypes, data = study.collapsed(phased)
        weights = graph.nearest(haplotypes)
        prior = potts_prior(weights)
        exact = naive.log_cluster_posterior(data.groups, weights, prior.psi, HALVING, prior.scales)
        chain = PottsChain(data, prior, np.random.default_rng(1))
        gap = np.abs(_cluster_shares(chain, 50_000, 3) - np.exp(exact)).max()
        beside = "exact: " + " ".join(f"{p:.3f}" for p in np.exp(exact))
        checks.append(
            Check(f"3×3, {name}: largest error in P(clusters)", gap, high=0.01, beside=beside)
        )

    labels, log_prior = naive.partition_prior(weights, prior.psi, HALVING)
    chain.power = 0.0
    expected = np.bincount(labels.max(axis=1), np.exp(log_prior))
    gap = np.abs(_cluster_shares(chain, 50_000, 3) - expected).max()
    checks.append(Check("3×3, likelihood off: largest error against the prior", gap, high=0.01))

    haplotypes, data = grid_study(600, -1.5, 3, THREE_BY_THREE, ploidy=1).collapsed()
    weights = graph.nearest(haplotypes)
    prior = potts_prior(weights)
    log_one = naive.log_cluster_posterior(data.groups, weights, prior.psi, HALVING, prior.scales)[0]
    prior_odds = 1 / prior.chance_of_one_cluster() - 1
    exact_bf = float(np.log10(np.expm1(-log_one) / prior_odds))
    found = fit_potts(data, prior, Effort())[1].log10
    name = "3×3, strong effect: log10 BF by path sampling"
    return [*checks, Check(name, found, exact_bf - 0.3, exact_bf + 0.3, f"exact: {exact_bf:.2f}")]


def constants(quick: bool) -> list[Check]:
    worst = 0.0
    for side, expected in KNOWN_CONSTANTS.items():
        square = graph.shared_allele(np.indices((side, side)).reshape(2, -1).T)
        found = constant.exact(square, np.array([0.5, 1.0]), 4)[1:].T
        worst = max(worst, np.abs(found - expected).max())
    grid = np.indices((4, 4)).reshape(2, -1).T
    weights, psi = graph.shared_allele(grid), np.linspace(0, 1, 11)
    estimate = constant.integrated(weights, psi, 6, np.random.default_rng(1))
    gap = np.abs(estimate - constant.exact(weights, psi, 6)).max()
    checks = [
        Check("3×3 and 4×4: largest error of exact ln Z", worst, high=1e-6, beside="12 values"),
        Check("4×4: largest error of integrated ln Z, ψ ≤ 1, k ≤ 6", gap, high=0.15),
    ]
    if not quick:  # Only the right ln Z leaves k with its prior.
        haplotypes, data = grid_study(1500, 0, 1, ((1,) * 10, (1,) * 20), ploidy=1).collapsed()
        chain = PottsChain(data, potts_prior(graph.nearest(haplotypes)), np.random.default_rng(1))
        chain.power = 0.0
        shares = np.bincount(chain.draw(20_000, 3)["labels"], minlength=7)[1:] / 20_000
        name = "200 haplotypes, likelihood off: largest error in P(k)"
        checks.append(Check(name, np.abs(shares - HALVING).max(), high=0.03))
    return checks


def _fit(study: GridStudy, seed: int, paper: bool = False) -> dict[str, float]:
    haplotypes, data = study.collapsed()
    prior = potts_prior(graph.nearest(haplotypes), paper=paper)
    posterior, factor = fit_potts(data, prior, Effort(seed=seed))
    block, effects = np.all(haplotypes < 2, axis=1), posterior.pooled("effect")
    cluster = point_clusters(co_clustering(posterior.pooled("cluster")), effects, data.counts)
    contrast = effects[:, block].mean(axis=1) - effects[:, ~block].mean(axis=1)
    return {
        "called": float(posterior.converged and factor.log10 > 1),
        "converged": float(posterior.converged),
        "exact": float(np.array_equal(cluster, 2 - block)),
        "two": np.mean(posterior.pooled("clusters") == 2),
        "contrast": float(contrast.mean()),
    }


def simulations(quick: bool) -> list[Check]:
    def repeat(people: int, effect: float, studies: int, first: int, paper: bool = False):
        seeds = range(first, first + (3 if quick else studies))
        fits = pl.DataFrame(_fit(grid_study(people, effect, s), s, paper) for s in seeds)
        return fits.mean().row(0, named=True), f"{len(seeds)} simulated studies"

    table1, of_table1 = repeat(700, -2, 100, 1000)
    paper, of_paper = repeat(700, -2, 20, 1000, paper=True)
    null, of_null = repeat(700, 0, 300, 2000)
    weak, of_weak = repeat(2000, -0.5, 150, 3000)
    slack = 0.4 if quick else 0
    return [
        Check(
            "Table 1, 700 people: clusters exactly right",
            table1["exact"],
            0.8 - slack,
            beside=of_table1,
        ),
        Check("Table 1: mean contrast of the block", table1["contrast"], beside="truth: -2"),
        Check("Table 1: mean P(2 clusters)", table1["two"]),
        Check(
            "Table 1, the paper's priors: mean P(2 clusters)",
            paper["two"],
            beside=f"paper: 0.98; {of_paper}",
        ),
        Check("No effect, 700 people: BF > 10", null["called"], high=0.01, beside=of_null),
        Check("Effect -0.5, 2,000 people: BF > 10", weak["called"], 0.7 - slack, beside=of_weak),
        Check(
            "Least share that converged, in those three designs",
            min(fit["converged"] for fit in (table1, null, weak)),
            0.99,
        ),
    ]


def car_levels(study: GridStudy, model: str, draws: int) -> np.ndarray:
    """Our draws in the form that `jags` gives its own."""
    haplotypes, data = study.collapsed()
    fitted = car_model(
        data, graph.shared_allele(haplotypes), bym=model == "bym", paper=model == "paper"
    )
    chains = [CarChain(fitted, rng) for rng in Effort().generators(1)]
    for chain in chains:
        chain.warm_up(300)
    kept = [chain.draw(draws, 1) for chain in chains]
    levels = np.stack([each["effect"] + each["baseline"][:, None] for each in kept])
    return levels[:, :, np.lexsort(haplotypes.T[::-1])]


def peers(quick: bool) -> list[Check]:
    checks, study = [], grid_study(700, -2, 1)
    names = {"paper": "CAR, gamma prior", "car": "CAR, default prior", "bym": "BYM"}
    for model in list(names)[: 1 if quick else 3]:
        theirs = jags(study, model, 500 if quick else 5000).levels
        z = largest_z(car_levels(study, model, 10_000), theirs)
        name = f"{names[model]}: largest gap from JAGS, in standard errors"
        checks.append(Check(name, z, high=4, beside="16 means and 16 variances"))
    return checks


def real_studies(data: Path, quick: bool) -> list[Check]:
    def frequency_gap(result, table: Path) -> float:
        ours = dict(result.haplotypes.select("haplotype", "frequency").rows())
        theirs = haplo_em(table, list(result.markers))
        return max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in {*ours, *theirs})

    table = data / "apoe_alzheimer" / "genotypes.tsv"
    apoe = cladescan.haplotypes(
        table, pheno_name="y", case_code="2", covar_name=["sex", "age"], threads=1
    )
    four = apoe.haplotypes["haplotype"].str.starts_with("4-").to_numpy()
    effect = apoe.haplotypes["effect"].to_numpy()
    checks = [
        Check(
            "apoe_alzheimer: lowest allele 4 effect less highest other",
            effect[four].min() - effect[~four].max(),
            0,
            beside=f"log10 BF {apoe.log10_bf:.1f}",
        ),
        Check(
            "apoe_alzheimer: largest gap from haplo.em's frequencies",
            frequency_gap(apoe, table),
            high=0.005,
        ),
    ]
    if quick:
        return checks
    for window in (1, 3, 5):
        scan = cladescan.haplotypes(
            data / "cf_kerem" / "haplotypes.tsv",
            pheno_name="y",
            missing_allele="2",
            window=window,
            threads=1,
        )
        middle = int(scan.markers[window // 2].removeprefix("loc"))
        name = f"cf_kerem: middle marker of the best window of {window}"
        checks.append(Check(name, middle, 15, 19, f"loc17; log10 BF {scan.log10_bf:.1f}"))
    table = data / "hla_measles" / "genotypes.tsv"
    people = pl.read_csv(table, separator="\t", infer_schema=False)
    people = people.with_columns(low=pl.col("resp.cat") == "low")
    hla = cladescan.haplotypes(people, markers=["DQB", "DRB", "B"], pheno_name="low", threads=1)
    return [
        *checks,
        Check(
            "hla_measles: largest R-hat less 1",
            hla.max_rhat - 1,
            high=0.01,
            beside=f"{len(hla.names)} haplotypes",
        ),
        Check("hla_measles: least effective sample size", hla.min_ess, 400),
        Check(
            "hla_measles: largest gap from haplo.em's frequencies",
            frequency_gap(hla, table),
            high=0.01,
        ),
    ]


def run(data: Path, quick: bool) -> list[Check]:
    """Every check."""
    return [
        *enumeration(quick),
        *constants(quick),
        *simulations(quick),
        *peers(quick),
        *real_studies(data, quick),
    ]


if __name__ == "__main__":
    main(run)
