"""The demo's simulated data, and ways to vary it."""

from dataclasses import replace
from functools import cache

import numpy as np

import cladescan
from cladescan.simulation.designs import case_control_study

example = cache(cladescan.example)


def inputs(study=None, *traits):
    """The arguments that `scan` and `locus` share."""
    data = example()
    given = {"study": study or data.study, "traits": list(traits) or [data.trait]}
    return {**given, "panel": data.panel, "map": data.map, "threads": 1}


def replanted(*risks, seed=0, people=2000):
    """The example's study and trait, with these (one copy, two copies) risks at its two sites."""
    data = example()
    chip = np.searchsorted(data.panel.variants.pos, data.study.variants.pos)
    causal = [
        replace(site, het_risk=one, hom_risk=two)
        for site, (one, two) in zip(data.causal, risks, strict=False)
    ]
    rng = np.random.default_rng(seed)
    return case_control_study(data.panel, data.map, chip, causal, people, people, 11418, rng)
