"""Bayes factors at the grid positions of one window, and for the panel variants in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cladescan.association import counts_model, score_model
from cladescan.association.branch_covariance import exact_covariance, preorder
from cladescan.association.features import lay_features
from cladescan.association.joint_tempering import jointly_tempered
from cladescan.association.moments import Scores
from cladescan.association.null_model import Design
from cladescan.association.reduction import Sums, reduce_loads, tip_grams
from cladescan.association.snp_evidence import COLUMNS, snp_evidence
from cladescan.copying.placement import Placement
from cladescan.core.logspace import LN10
from cladescan.core.threads import thread_map
from cladescan.core.trees import LocalTrees

EXACT_ABOVE_LOG10_BF = 2.0  # From here up, pairs of branches get their exact covariance.
_ROWS_AT_ONCE = 50_000
_GRAM_BYTES = 250e6


@dataclass(frozen=True, eq=False)
class Targets:
    """What to test, by index among the placement's stops."""

    trees: Sequence[LocalTrees]  # Bayes factors are averaged over these.
    tree_stop: np.ndarray
    alleles: np.ndarray  # uint8 (variants, tips); each variant has both alleles.
    variant_stop: np.ndarray


@dataclass(frozen=True, eq=False)
class WindowEvidence:
    """The result for one window."""

    log10_bf: np.ndarray  # (positions, traits, 2): one mutation and two.
    snps: np.ndarray  # (traits, variants, snp_evidence.COLUMNS).
    log_likelihood: np.ndarray  # (people,): how well the panel explains each person.


def scan_window(
    placement: Placement,
    design: Design,
    targets: Targets,
    *,
    use_counts: bool = False,
    exact_above: float = EXACT_ABOVE_LOG10_BF,
    fit_sites: slice = slice(0),
    threads: int = 1,
    advance: Callable[[float], None] = lambda _share: None,
) -> WindowEvidence:
    """Place the study, and weigh every branch, pair of branches and variant."""
    num_stops, num_tips = len(placement.track.stop_gap), placement.num_tips
    children = [trees.children for trees in targets.trees]
    if not len(targets.tree_stop):
        children = [np.zeros((1, num_tips - 1, 2), np.int32)]
    features = lay_features(
        children, targets.tree_stop, targets.alleles, targets.variant_stop, num_stops
    )
    has_tree = np.isin(np.arange(num_stops), targets.tree_stop)
    sums = reduce_loads(placement, design, features, has_tree, fit_sites, threads, advance)

    log_bf = np.empty((len(targets.trees), len(targets.tree_stop), design.num_traits, 2))
    snps = np.empty((design.num_traits, len(targets.alleles), len(COLUMNS)), np.float32)
    centres = 2 * targets.alleles.sum(axis=1) / num_tips
    step = max(1, _ROWS_AT_ONCE // int(np.diff(features.first_row).max()))

    def finish(first: int) -> None:
        last = min(first + step, num_stops)
        groups, base = sums.scores(first, last), features.first_row[first]
        mine = np.flatnonzero((targets.variant_stop >= first) & (targets.variant_stop < last))
        chosen = [scores.take(features.variant_row[mine] - base) for scores in groups]
        snps[:, mine] = snp_evidence(chosen, centres[mine], features.variant_sign[mine], use_counts)
        rows = slice(*np.searchsorted(targets.tree_stop, (first, last)))
        first_tips = features.first_row[targets.tree_stop[rows]] - base
        weigh = _counts_log_bfs if use_counts else _markov_log_bfs
        for scores in groups:
            trees = [sample.take(rows) for sample in targets.trees]
            log_bf[:, rows, scores.group.members] = weigh(scores, trees, first_tips)

    list(thread_map(finish, range(0, num_stops, step), threads))
    if not use_counts:
        _redo_exactly(log_bf, exact_above * LN10, placement, sums, targets, threads)
    average = np.logaddexp.reduce(log_bf, axis=0) - np.log(len(log_bf))
    return WindowEvidence(average / LN10, snps, sums.log_likelihood)


def _markov_log_bfs(scores: Scores, trees: list[LocalTrees], first_tips: np.ndarray) -> np.ndarray:
    out = np.empty((len(trees), len(first_tips), len(scores.u), 2))
    # Only the trees' rows: the tips of other stops have no variances, and are slow to temper.
    width = trees[0].num_tips + len(trees) * (trees[0].num_tips - 1)
    scores = scores.take((first_tips[:, None] + np.arange(width)).ravel())
    first_tips = width * np.arange(len(first_tips))
    u, ridge = scores.tempered(), 1 / scores.group.models[0].prior_variance
    for index, sample in enumerate(trees):
        first_merges = first_tips + sample.num_tips + index * (sample.num_tips - 1)
        score_model.markov_log_bfs(
            sample.children, sample.prior, first_tips, first_merges, u, scores.v, ridge, out[index]
        )
    return out


def _counts_log_bfs(scores: Scores, trees: list[LocalTrees], first_tips: np.ndarray) -> np.ndarray:
    [model], num_tips = scores.group.models, trees[0].num_tips
    counts = counts_model.expected_counts(model, scores.u[0], scores.mean + 2 / num_tips)
    study = counts_model.chromosomes_of(model)
    out = np.empty((len(trees), len(first_tips), 1, 2))
    for index, sample in enumerate(trees):
        for row, first in enumerate(first_tips):
            out[index, row, 0] = counts_model.tree_log_bfs(
                sample.children[row], sample.prior[row], counts[first : first + num_tips], study
            )
    return out


def _redo_exactly(
    log_bf: np.ndarray,
    floor: float,
    placement: Placement,
    sums: Sums,
    targets: Targets,
    threads: int,
) -> None:
    """Where any Bayes factor of a trait reaches `floor`, redo it with the full Gram matrix."""
    design, num_tips = sums.design, placement.num_tips
    peaks = np.column_stack([log_bf[:, :, g.members].max(axis=(0, 2, 3)) for g in design.groups])
    hot = np.argwhere(peaks >= floor)

    def redo(task: tuple[np.ndarray, np.ndarray]) -> None:
        (row, group_index), gram = task
        stop = targets.tree_stop[row]
        scores = sums.scores(stop, stop + 1)[group_index]
        group, prior_variance = scores.group, scores.group.models[0].prior_variance
        projected = sums.tip_linear[stop][:, group.basis].astype(np.float64)
        tip_covariance = gram - projected @ projected.T
        # A trait's result must not depend on which other traits were scanned with it.
        own = np.flatnonzero(log_bf[:, row, group.members].max(axis=(0, 2)) >= floor)
        out = np.empty((len(own), 2))
        for index, sample in enumerate(targets.trees):
            nodes, _, end = preorder(sample.children[row])
            branches = scores.take(nodes + (nodes >= num_tips) * index * (num_tips - 1))
            prior = np.append(sample.prior[row], 0).astype(np.float32)[nodes]  # The root has none.
            covariance = exact_covariance(tip_covariance, nodes, end)
            u = [
                jointly_tempered(branches.u[t], covariance, branches.cumulants(t), prior_variance)
                for t in own.tolist()
            ]
            variance = np.maximum(np.diagonal(covariance), 0)
            ridge = 1 / prior_variance
            score_model.branch_log_bfs(np.stack(u), variance, covariance, prior, ridge, out)
            log_bf[index, row, np.array(group.members)[own]] = out

    step = max(1, int(_GRAM_BYTES // (4 * num_tips**2)))
    for first in range(0, len(hot), step):
        chunk = hot[first : first + step]
        wanted = np.column_stack((targets.tree_stop[chunk[:, 0]], chunk[:, 1]))
        grams = tip_grams(placement, design, wanted, threads)
        list(thread_map(redo, zip(chunk, grams, strict=True), threads))
