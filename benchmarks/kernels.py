"""How near placement comes to the machine's multiply-add rate, as a matrix product measures it."""

import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from cladescan.copying.placement import FAST, PHASED, Placement, Placer, batch_width
from cladescan.copying.track import lay_track
from cladescan.core.genetic_map import GeneticMap
from validation.checks import Check, main

SITES, STOPS, PEOPLE = 2173, 601, 512
# Arithmetic instructions a tip and person, at a site (crossed thrice) and at a stop.
OPERATIONS = {"unphased": (FAST, 12, 40), "phased": (PHASED, 4, 8)}


def _best_seconds(work) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def run(data: Path, quick: bool) -> list[Check]:
    rng, square = np.random.default_rng(1), np.ones((1500, 1500), np.float32)
    with threadpool_limits(1):
        peak = 1500**3 / _best_seconds(lambda: square @ square)
    checks = [Check("Multiply-adds a nanosecond in a float32 matrix product", peak / 1e9)]
    for tips in (120,) if quick else (120, 600):
        alleles = (rng.random((SITES, tips)) < 0.3).astype(np.uint8)
        sites, stops = (np.linspace(1, 3e6, count).astype(int) for count in (SITES, STOPS))
        track = lay_track(alleles, sites, stops, GeneticMap.constant(1), 11418)
        phased = alleles[:, rng.integers(tips, size=(PEOPLE, 2))].astype(np.int8)
        for name, (model, at_site, at_stop) in OPERATIONS.items():
            placement = Placement(
                track, phased if model == PHASED else phased.sum(2, np.int8), model
            )
            placer = Placer(placement, batch_width(placement))
            batches = range(0, PEOPLE, placer.width)
            seconds = _best_seconds(
                lambda p=placer, b=batches: [list(p.blocks(first)) for first in b]
            )
            share = PEOPLE * tips * (3 * SITES * at_site + STOPS * at_stop) / seconds / peak
            beside = f"{1e3 * seconds / PEOPLE:.2f} ms a person"
            checks.append(
                Check(
                    f"Placement, {name}, {tips} haplotypes: share of that rate",
                    share,
                    beside=beside,
                )
            )
    return checks


if __name__ == "__main__":
    main(run)
