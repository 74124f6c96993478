"""Bayes factors for three or more mutations on the trees at one position."""

import numpy as np

from cladescan.association import counts_model
from cladescan.association.clades import tip_set_dosages
from cladescan.association.null_model import NullModel
from cladescan.association.search import counts_extension, score_extension, sum_over_sets
from cladescan.association.terms import make_terms
from cladescan.core.logspace import LN10, log_sum
from cladescan.workflows.locus_window import MAX_DOSAGES, Locus

_MOST_BRANCHES = 4000  # Of a larger tree, those with the most prior stand for all.


def focal_log10_bfs(locus: Locus, model: NullModel, row: int) -> dict[int, float]:
    """By number of mutations, averaged over the trees at this row of the grid."""
    options, placement, log_bfs = locus.options, locus.placement, []
    rng = np.random.default_rng(options.seed)
    stop = np.searchsorted(locus.stops, locus.trees[0].positions[row])
    most = int(min(_MOST_BRANCHES, MAX_DOSAGES // placement.num_people))
    for trees in locus.trees:
        kept = np.sort(np.argsort(-trees.prior[row], kind="stable")[:most])
        clades, prior = trees.clades(row)[kept], trees.prior[row, kept]
        dosages = tip_set_dosages(placement, clades, np.full(len(kept), stop), options.num_threads)
        terms = make_terms(model, dosages, prior, by_frequency=False)
        if options.model == "counts":
            counts = counts_model.expected_counts(model, terms.u, terms.mean)
            extend = counts_extension(clades, counts, counts_model.chromosomes_of(model))
        else:
            extend = score_extension(terms)
        log_bfs.append(
            [
                level.log_bf
                for level in sum_over_sets(extend, terms.prior, options.max_mutations, rng)
            ]
        )
    levels = enumerate(zip(*log_bfs, strict=False), 1)
    return {k: (log_sum(np.array(each)) - float(np.log(len(each)))) / LN10 for k, each in levels}
