"""Which trees to use: builders, tree samples and branch priors, on the same simulated studies."""

import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import tskit
from threadpoolctl import threadpool_limits

import cladescan
from cladescan.options.scan import LOCUS_SPACING, GenealogyOptions
from cladescan.results.locus import SEVERAL
from cladescan.workflows.analysis import Inputs, open_analysis
from cladescan.workflows.locus_verdict import judge
from cladescan.workflows.locus_window import locus_trees, open_locus
from validation.checks import Check, main
from validation.tree_peers import SPACING, infer, merges_of, quality
from validation.tree_worlds import CORE, LENGTH, MAP, World, make_world

DETECTED_LOG10_BF, NULL_DRAWS = 3, 400
# Traits of each design in one population: those scanned, and those also given a verdict.
SCANNED = {"none": 4, "1.3": 6, "2": 2, "3": 2, "A": 6, "B": 6}
JUDGED = {"1.3": 1, "2": 2, "3": 2, "A": 3, "B": 3}
POPULATIONS = 16
TRUTH, DEFAULT = "true genealogy", "paint, 1 tree"
COLUMNS = {
    "Detected: no effect": ("detected", ["none"]),
    "One allele, 1.3": ("detected", ["1.3"]),
    "Model A": ("detected", ["A"]),
    "Model B": ("detected", ["B"]),
    "Called several: one allele": ("several", ["1.3", "2", "3"]),
    "Models A and B": ("several", ["A", "B"]),
}

# A name, the options that choose the trees, the trees of a scan, and CPU seconds to build a Mb.
Trees = tuple[str, dict, list[tskit.TreeSequence], float]


def _choices(world: World, seed: int, counts: tuple[int, ...], folder: Path) -> Iterator[Trees]:
    inputs = {"panel": world.panel, "map": MAP, "region": "1:200000-299999", "threads": 1}
    for method, count in product(("paint", "treesim"), counts):
        options = {"method": method, "tree_samples": count, "seed": seed}
        started = time.process_time()
        trees = list(cladescan.build_trees(**inputs, **options).sequences)
        name, cost = f"{method}, {count} tree{'s' * (count > 1)}", time.process_time() - started
        yield name, options, trees, cost / 0.1
        for prior in ("uniform", "rare") if name == DEFAULT else ():
            yield f"{name}, {prior} prior", {**options, "branch_prior": prior}, trees, cost / 0.1
    others = {"tsinfer": infer(world.panel), TRUTH: (world.genealogy, np.nan)}
    for name, (sequence, cost) in others.items():
        sequence.dump(file := folder / f"{seed} {name}.trees")
        yield name, {"trees": file, "seed": seed}, [sequence], cost / (LENGTH / 1e6)


def _outcomes(seed: int, counts: tuple[int, ...], folder: Path) -> Iterator[tuple]:
    """Rows of (trees, measure, design, unit, value); units are alike for all trees."""
    world, rng, grid = make_world(seed), np.random.default_rng(seed), CORE.grid(SPACING)
    designs = {f"{d}_{seed}_{i}": (d, i) for d, count in SCANNED.items() for i in range(count)}
    traits = [world.trait(design, name, rng) for name, (design, _) in designs.items()]
    judged = [t for t, (d, i) in zip(traits, designs.values(), strict=True) if i < JUDGED.get(d, 0)]
    for name, choice, sequences, cost in _choices(world, seed, counts, folder):
        fits = [quality(merges_of(each, grid), grid, world.hidden).mean() for each in sequences]
        yield name, "quality", "", str(seed), np.mean(fits)
        yield name, "build", "", str(seed), cost

        given = {**choice, "region": str(CORE), "threads": 1}
        inputs = {"panel": world.panel, "map": MAP, "traits": traits}
        started = time.process_time()
        scan = cladescan.scan(world.study, **inputs, **given, loci=False).scan
        yield name, "scan", "", str(seed), time.process_time() - started
        for trait, best in scan.group_by("trait").agg(pl.max("log10_bf2")).iter_rows():
            yield name, "detected", designs[trait][0], trait, float(best > DETECTED_LOG10_BF)

        options = GenealogyOptions(
            **given, spacing=LOCUS_SPACING, max_mutations=2, null_draws=NULL_DRAWS
        )
        analysis = open_analysis(Inputs(world.study, world.panel, MAP, judged), options)
        window = analysis.window(CORE)
        locus = open_locus(window, locus_trees(window, analysis.trees, options), options)
        for model in analysis.models:
            trait, several = model.trait.name, judge(locus, model).verdict == SEVERAL
            yield name, "several", designs[trait][0], trait, float(several)


def _values(outcomes: pl.DataFrame, measure: str, designs: list[str]) -> dict[str, np.ndarray]:
    chosen = outcomes.filter(pl.col("design").is_in(designs), measure=measure).sort("unit")
    names = outcomes["trees"].unique(maintain_order=True)
    return {name: chosen.filter(trees=name)["value"].to_numpy() for name in names}


def comparison(outcomes: pl.DataFrame) -> str:
    """The table that the docs hold."""
    fit, build, scan = (_values(outcomes, name, [""]) for name in ("quality", "build", "scan"))
    shares = [_values(outcomes, *column) for column in COLUMNS.values()]
    rows = [["Trees", "Quality", *COLUMNS, "Build, CPU s a Mb", "Scan time"]]
    rows.append(["---"] * len(rows[0]))
    for name in fit:
        cost = "" if name == TRUTH else f"{np.median(build[name]):.3g}"
        rates = (f"{share[name].mean():.2f}" for share in shares)
        slower = f"{np.median(scan[name] / scan[DEFAULT]):.1f}"
        rows.append([name, f"{fit[name].mean():.3f}", *rates, cost, slower])
    rows.append(["Studies", "", *(str(len(share[DEFAULT])) for share in shares), "", ""])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _default_holds(outcomes: pl.DataFrame) -> Iterator[Check]:
    """No choice open to users may beat the default by three paired standard errors."""
    for title, measure, designs in (
        ("detection", "detected", ["1.3", "A", "B"]),
        ("heterogeneity", "several", ["A", "B"]),
    ):
        values = _values(outcomes, measure, designs)
        gains = {name: each - values[DEFAULT] for name, each in values.items() if name != TRUTH}
        z = {name: gain.sum() / max(abs(gain).sum(), 1) ** 0.5 for name, gain in gains.items()}
        best = max(z.keys() - {DEFAULT}, key=lambda name: (z[name], name))
        beside = f"{best}: power {gains[best].mean():+.3f}"
        yield Check(
            f"{title}: largest gain over the default, McNemar z", z[best], high=3, beside=beside
        )
    calls = _values(outcomes, *COLUMNS["Called several: one allele"])[DEFAULT]
    most = 0.05 + 2 * (0.05 * 0.95 / len(calls)) ** 0.5
    yield Check(
        "default: one allele called several",
        calls.mean(),
        high=most,
        beside=f"{len(calls)} studies",
    )


def run(data: Path, quick: bool) -> list[Check]:
    """Print the comparison. The studies are simulated, so `data` is not read."""
    seeds, counts = (range(1, 2), (1,)) if quick else (range(1, POPULATIONS + 1), (1, 4, 16))
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        rows = [row for seed in seeds for row in _outcomes(seed, counts, Path(folder))]
    outcomes = pl.DataFrame(rows, ["trees", "measure", "design", "unit", "value"], orient="row")
    print(comparison(outcomes), end="\n\n")
    false = _values(outcomes, "detected", ["none"])[DEFAULT]
    checks = [
        Check("true genealogy: quality", _values(outcomes, "quality", [""])[TRUTH].mean(), 0.9),
        Check(
            "default: no effect detected", false.mean(), high=0.02, beside=f"{len(false)} studies"
        ),
    ]
    return checks if quick else [*checks, *_default_holds(outcomes)]


if __name__ == "__main__":
    main(run)
