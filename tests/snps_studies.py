"""A simulated study with one SNP of each kind that `snps` must tell apart."""

import numpy as np

from cladescan import Samples, Study, Trait, Variants
from cladescan.io.write_study import write_plink

CASES, CONTROLS, SPACING = 1203, 1500, 10_000
STATUS = np.repeat([1.0, 0.0], [CASES, CONTROLS])
TRAIT = Trait("disease", STATUS, True)
COHORT = np.array(["NA"] * CASES + ["blood", "birth"] * (CONTROLS // 2))
# Rows of the special SNPs. Their IDs are these names.
PLANTED = {
    **{"mixed": 20, "mixed_proxy": 23, "mixed_weak": 30, "additive": 120},
    **{"inbred": 180, "miscalled": 240, "miscalled_proxy": 241, "lost_in_cases": 270},
    **{"cohort": 280, "bad_controls": 290, "overdominant": 300, "patchy": 310, "rare": 320},
    **{"constant": 330, "dominant": 380},
}


def planted_calls():
    rng = np.random.default_rng(4)
    case, people = STATUS == 1, len(STATUS)
    calls = rng.binomial(2, rng.uniform(0.1, 0.9, (400, 1)), (400, people)).astype(np.int8)

    def draw(p):
        return rng.binomial(2, p, people)

    def share(p):
        return rng.random(people) < p

    def homozygous(g, where):
        return np.where(where & (g == 1), 2 * share(0.5), g)

    mixed, clean = draw(np.where(case & share(0.2), 0.75, 0.2)), draw(0.3)
    special = {
        "mixed": mixed,
        "mixed_proxy": np.where(share(0.09), rng.permutation(mixed), mixed),
        "mixed_weak": np.where(share(0.35), draw(0.2), mixed),
        "additive": draw(np.where(case, 0.42, 0.3)),
        "inbred": homozygous(draw(0.4), share(0.3)),
        "miscalled": np.where(case & (clean == 1) & share(0.3), 2, clean),
        "miscalled_proxy": clean,
        "lost_in_cases": np.where(case & share(0.06), -1, draw(0.3)),
        "cohort": draw(np.where(COHORT == "blood", 0.2, 0.35)),
        "bad_controls": homozygous(draw(0.4), ~case & share(0.4)),
        "overdominant": np.where(case & share(0.35), 1, draw(0.5)),
        "patchy": np.where(share(0.1), -1, draw(0.3)),
        "rare": draw(0.004),
        "constant": draw(0),
        "dominant": np.where(
            case & share(0.3), rng.choice([1, 2], people, p=[0.82, 0.18]), draw(0.3)
        ),
    }
    for name, values in special.items():
        calls[PLANTED[name]] = values
    return calls


def as_study(calls, chrom="7", names=None, spacing=SPACING, **matrices):
    ids = np.array([f"rs{row}" for row in range(len(calls))], object)
    for name, row in (names or {}).items():
        ids[row] = name
    ref, alt = (np.full(len(calls), base, object) for base in "AG")
    variants = Variants(chrom, spacing * np.arange(1, len(calls) + 1), ids, ref, alt)
    samples = Samples(np.array([f"p{i}" for i in range(calls.shape[1])], object))
    return Study(variants, samples, calls.astype(np.int8), **matrices)


def save(folder, studies, trait=TRAIT, name="study"):
    paths = [folder / f"{name}.{ending}" for ending in ("bed", "bim", "fam")]
    write_plink(studies, studies[0].samples, trait, *paths)
    return paths[0]
