"""Power and size of the single-SNP tests, on simulated genotype counts and studies."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.linalg import svds

from cladescan import Region, Samples, Study, Trait, Variants, snps
from cladescan.io.source import open_genotypes
from cladescan.mixture.count_tests import count_tests
from cladescan.mixture.counts import count_genotypes
from cladescan.mixture.flags import QC_MLOG10P
from cladescan.mixture.inflation import histograms, inflation_factors
from cladescan.mixture.regression_tests import RegressionTests
from validation.checks import Check, main

GENOME_WIDE = -np.log10(5e-8)
POWER_TESTS = "trend", "genotypic", "lrth", "robust", "mixture", "supported"
# (theta0, pi, theta): power from an independent prototype, with 200,000 replicates.
POWER = {
    (0.2, 1, 0.25): (0.675, 0.567, 0.590, 0.589, 0.619),
    (0.2, 0.2, 0.45): (0.648, 0.629, 0.757, 0.669, 0.779, 0.757),
    (0.2, 0.1, 0.65): (0.411, 0.630, 0.876, 0.674, 0.890, 0.873),
    (0.2, 0.05, 0.9): (0.086, 0.515, 0.902, 0.566, 0.911, 0.891),
    (0.05, 0.05, 0.45): (0.089, 0.047, 0.661, 0.247, 0.683, 0.639),
}
# Cases, controls, the range of ALT frequencies, Fst, the share of heterozygotes lost.
NULLS = {
    "HWE": (2000, 3000, (0.1, 0.5), 0, 0),
    "Fst 0.02": (2000, 3000, (0.1, 0.5), 0.02, 0),
    "10% dropout": (2000, 3000, (0.1, 0.5), 0, 0.1),
    "500/50,000": (500, 50_000, (0.1, 0.5), 0, 0),
    "500/50,000, MAF 0.005 to 0.05": (500, 50_000, (0.005, 0.05), 0, 0),
}


def equilibrium(p: np.ndarray | float) -> np.ndarray:
    return np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], axis=-1)


def drifted(rng: np.random.Generator, p: np.ndarray, fst: float) -> np.ndarray:
    """Balding and Nichols's frequencies in three subpopulations, (3, variants)."""
    return rng.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1), (3, len(p)))


def size(name: str, mlog10p: np.ndarray, level: float, **marks: float) -> Check:
    """The rate of p < level over its nominal rate."""
    hits, tests = int((mlog10p > -np.log10(level)).sum()), int(np.isfinite(mlog10p).sum())
    label = f"{name}: rate at {level:.0e} over nominal".replace("e-0", "e-")
    return Check(label, hits / tests / level, beside=f"{hits:,} of {tests:,}", **marks)


def factors(tests: dict[str, np.ndarray]) -> dict[str, float]:
    return inflation_factors(histograms(tests, np.ones(len(tests["beta"]), bool)))


def power(rng: np.random.Generator, replicates: int) -> Iterator[Check]:
    for (theta0, pi, theta), expected in POWER.items():
        mixed = pi * equilibrium(theta) + (1 - pi) * equilibrium(theta0)
        counts = rng.multinomial([2000, 3000], [mixed, equilibrium(theta0)], (replicates, 2))
        tests = count_tests(counts, calibrated=False)
        found = {name: tests[f"mlog10p_{name}"] > GENOME_WIDE for name in POWER_TESTS[:-1]}
        found["supported"] = found["lrth"] & (tests["mlog10p_robust"] > 4)
        for test, wanted in zip(POWER_TESTS, expected, strict=False):
            name = f"Power, θ₀ {theta0}, π {pi}, θ {theta}: {test}"
            yield Check(name, found[test].mean(), wanted - 0.02, wanted + 0.02, f"{wanted:.3f}")


def null_counts(rng: np.random.Generator, variants: int, design: tuple) -> np.ndarray:
    cases, controls, frequencies, fst, dropout = design
    p = rng.uniform(*frequencies, variants)
    chances = equilibrium(drifted(rng, p, fst)).mean(axis=0) if fst else equilibrium(p)
    counts = rng.multinomial([cases, controls], chances[:, None])
    counts[..., 1] = rng.binomial(counts[..., 1], 1 - dropout)
    return counts


def sizes(rng: np.random.Generator, variants: int, level: float) -> Iterator[Check]:
    for name, design in NULLS.items():
        counts = null_counts(rng, variants, design)
        tests = count_tests(counts)
        yield size(f"{name}, robust", tests["mlog10p_robust"], level, high=1.5)
        if design[3] or design[4]:
            kept = tests["mlog10p_lrth"][tests["mlog10p_hwe_control"] < QC_MLOG10P]
            yield size(f"{name}, paper's LRT-H after the control HWE filter", kept, 5e-8)
            yield Check(f"{name}, robust: λ", factors(tests)["robust"], 0.97, 1.03)
            yield Check(f"{name}, paper's LRT-H: λ", factors(tests)["lrth"])
            continue
        for test in ("trend", "genotypic", "lrth", "mixture"):
            yield size(f"{name}, {test}", tests[f"mlog10p_{test}"], level, high=1.5)
        if design[2][0] < 0.1:
            papers = count_tests(counts, calibrated=False)
            for test in ("trend", "genotypic"):
                yield size(f"{name}, {test} in the paper's form", papers[f"mlog10p_{test}"], level)


def as_study(calls: np.ndarray) -> Study:
    names = np.full(len(calls), ".", object)
    samples = Samples(np.arange(calls.shape[1]).astype(str).astype(object))
    return Study(Variants("1", np.arange(len(calls)), names, names, names), samples, calls)


def components(calls: np.ndarray) -> np.ndarray:
    """Ten principal components of standardised genotypes."""
    centred = calls - calls.mean(axis=1, keepdims=True, dtype=np.float32)
    scaled = centred / centred.std(axis=1, keepdims=True)
    axes = svds(scaled, 10, tol=1e-2, v0=np.ones(min(scaled.shape)))[2].T.astype(np.float64)
    return axes * np.sign((axes**3).sum(axis=0))  # Their signs would otherwise vary with BLAS.


def adjusted(study: Study, trait: Trait, model: RegressionTests) -> dict[str, np.ndarray]:
    counts = count_genotypes(study, np.array([trait.values == 1, trait.values == 0]))
    plain = count_tests(counts, calibrated=False)
    return plain | model.test(study, 0.01) | {"unadjusted": plain["mlog10p_robust"]}


def calibration(name: str, parts: list[dict], level: float, slack: float) -> Iterator[Check]:
    tests = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
    unadjusted = factors(tests | {"mlog10p_robust": tests["unadjusted"]})["robust"]
    yield Check(f"{name}, robust without PCs: λ", unadjusted)
    for test in ("robust", "trend", "genotypic"):
        yield Check(f"{name}, {test} with PCs: λ", factors(tests)[test], 1 - slack, 1 + slack)
        yield size(f"{name}, {test} with PCs", tests[f"mlog10p_{test}"], level, high=1.5)


def stratified(rng: np.random.Generator, quick: bool) -> Iterator[Check]:
    """Three subpopulations whose shares of cases are 0.3, 0.4 and 0.5."""
    each, variants = (400, 2000) if quick else (1667, 5000)

    def genotypes() -> np.ndarray:
        p = drifted(rng, rng.uniform(0.1, 0.5, variants), 0.02).T[:, :, None]
        none, one, _ = np.moveaxis(65535 * equilibrium(p).cumsum(axis=-1), -1, 0).astype(np.uint16)
        draws = rng.integers(0, 65536, (variants, 3, each), np.uint16)
        return ((draws > none).view(np.int8) + (draws > one)).reshape(variants, -1)

    values = 1.0 * (rng.random(3 * each) < np.repeat([0.3, 0.4, 0.5], each))
    trait = Trait("simulated", values, True, components(genotypes()))
    model = RegressionTests(trait)
    parts = [adjusted(as_study(genotypes()), trait, model) for _ in range(10 if quick else 200)]
    yield from calibration("Strata, Fst 0.02", parts, 1e-2 if quick else 1e-4, 0.05)


def lactase(rng: np.random.Generator, data: Path, traits: int) -> Iterator[Check]:
    """Real genotypes of 26 populations; simulated risk follows their first two components."""
    study = open_genotypes(data / "kg3_lct" / "all2504.vcf.gz").read(Region("2"), phase=False)
    study = study.take(abs(study.calls.mean(axis=1) - 1) < 0.9)
    pcs = components(study.calls)
    leading = pcs[:, -2:].sum(axis=1) * len(pcs) ** 0.5
    parts = []
    for _ in range(traits):
        values = 1.0 * (rng.logistic(size=len(pcs)) < 0.5 * leading - 0.4)
        trait = Trait("simulated", values, True, pcs)
        parts.append(adjusted(study, trait, RegressionTests(trait)))
    yield from calibration("LCT", parts, 1e-3, 0.1)


def ld_support(rng: np.random.Generator, loci: int) -> Iterator[Check]:
    """Real signals with a proxy at r2 just over 0.8; SNPs with miscalled case heterozygotes."""
    case = np.repeat([True, False], [2000, 3000])
    trait, shape = Trait("simulated", 1.0 * case, True), (loci, len(case))
    for name, theta, marks in (
        ("real signals", 0.65, {"high": 0.01}),
        ("miscalled SNPs", 0.2, {"low": 0.85}),
    ):
        first = rng.binomial(2, np.where(case & (rng.random(shape) < 0.1), theta, 0.2))
        second = np.where(rng.random(shape) < 0.09, rng.binomial(2, 0.2, shape), first)
        if theta == 0.2:
            first, second = first + (case & (first == 1) & (rng.random(shape) < 0.2)), first
        study = as_study(np.stack([first, second], axis=1).reshape(-1, len(case)).astype(np.int8))
        pos = np.arange(2 * loci) // 2 * 1_000_000 + np.arange(2 * loci) % 2 + 1
        study = replace(study, variants=replace(study.variants, pos=pos))
        result = snps(study, traits=[trait], threads=1)
        hits = result.hits.filter(pl.col("mlog10p_robust") > GENOME_WIDE)["pos"] // 1_000_000
        aside = 1 - len(result.headline()) / hits.n_unique()
        yield Check(
            f"Share of {name} kept out of the headline",
            aside,
            beside=f"{hits.n_unique():,} loci",
            **marks,
        )


def run(data: Path, quick: bool) -> list[Check]:
    rng = np.random.default_rng(5)
    checks = [*power(rng, 20_000 if quick else 200_000)]
    checks += sizes(rng, *((100_000, 1e-3) if quick else (2_000_000, 1e-4)))
    checks += stratified(rng, quick)
    checks += ld_support(rng, 200 if quick else 2000)
    return checks if quick else [*checks, *lactase(rng, data, 600)]


if __name__ == "__main__":
    main(run)
