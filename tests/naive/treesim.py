"""TREESIM's scores by the textbook: every event, from scratch, with dense matrices.

A lineage is (node, {site: allele}).
"""

from functools import cache
from itertools import combinations, pairwise

import numpy as np

from cladescan.copying.model import MIN_SWITCH, miscopy_probability, watterson_theta
from cladescan.genealogy.events import MERGE, MUTATION, SPLIT

miscopy = cache(miscopy_probability)


@cache
def transition(before, after, switch):
    """Between two lists of donors: switch, or else keep the prior uniform by the least flow."""
    keep = np.equal.outer(before, after) * min(1, len(before) / len(after))
    leaving, room = 1 - keep.sum(axis=1), 1 / len(after) - keep.sum(axis=0) / len(before)
    flow = keep + (np.outer(leaving, room) / room.sum() if room.sum() > 1e-12 else 0)
    return (1 - switch) * flow + switch / len(after)


def score_events(lineages, rho):
    """{(MERGE, a, b) or (MUTATION, a, site) or (SPLIT, a, next informative site): score}."""
    columns = [[x[site] for _, x in lineages if site in x] for site in range(len(rho))]
    informative = [site for site, column in enumerate(columns) if 1 < sum(column) < len(column) - 1]

    def pi(x, *excluded):
        state = before = previous = None
        for site in (site for site in informative if site in x):
            donors = [i for i, (_, y) in enumerate(lineages) if site in y and i not in excluded]
            if state is None:
                state = np.full(len(donors), 1 / len(donors))
            else:
                others = max(len(columns[site]), len(columns[previous])) - 1
                switch = max(1 - np.exp(-(rho[site] - rho[previous]) / others), MIN_SWITCH)
                state = state @ transition(tuple(before), tuple(donors), switch)
            error = miscopy(len(donors))
            state = state * [
                1 - error if lineages[i][1][site] == x[site] else error for i in donors
            ]
            before, previous = donors, site
        return 1.0 if state is None else state.sum()

    scores = {}
    by_length = sorted(enumerate(x for _, x in lineages), key=lambda e: (len(e[1]), min(e[1])))
    for (a, x), (b, y) in combinations(by_length, 2):
        if x.keys() & y.keys() and all(x[site] == y[site] for site in x.keys() & y.keys()):
            scores[MERGE, *sorted((a, b))] = pi(x | y, a, b) / pi(x, a) / pi(y, a, b)
    for a, (_, x) in enumerate(lineages):
        for site, allele in x.items():
            if (donors := len(columns[site]) - 1) and columns[site].count(allele) == 1:
                scores[MUTATION, a, site] = donors + watterson_theta(max(donors, 2)) / 2
        for last, first in pairwise(site for site in informative if site in x):
            left, right = cut(x, first)
            ratio = pi(left, a) * pi(right, a) / pi(x, a)
            scores[SPLIT, a, first] = (rho[first] - rho[last]) / 2 * ratio
    return scores


def cut(x, site):
    return {j: v for j, v in x.items() if j < site}, {j: v for j, v in x.items() if j >= site}


def replay(haplotypes, events):
    """Yield the lineages before each event, and that event as (kind, lineage, partner or site)."""
    lineages = [(tip, dict(enumerate(column.tolist()))) for tip, column in enumerate(haplotypes.T)]
    node = len(lineages)
    for kind, *fields in events.tolist():
        index = {(name, min(x), max(x) + 1): i for i, (name, x) in enumerate(lineages)}
        a = index[tuple(fields[:3])]
        name, x = lineages[a]
        if kind == MERGE:
            b = index[tuple(fields[3:])]
            yield lineages, (kind, *sorted((a, b)))
            lineages[a], node = (node, x | lineages[b][1]), node + 1
            del lineages[b]
        else:
            yield lineages, (kind, a, fields[3])
            if kind == MUTATION:
                x[fields[3]] ^= 1
            else:
                lineages[a : a + 1] = [(name, part) for part in cut(x, fields[3])]
