import numpy as np
import pytest

from cladescan.association import counts_model
from cladescan.association.null_model import fit_null
from cladescan.association.search import counts_extension, score_extension, sum_over_sets
from cladescan.association.terms import make_terms
from cladescan.copying.placement import FAST
from cladescan.core.traits import Trait
from tests.association.test_window_scan import Example
from tests.loads import all_loads
from tests.naive import bayes_factors as naive


def one_tree(tips, people, covariates):
    example = Example(tips, people, FAST, stops=1)
    clades, loads = example.trees[0].clades(0), all_loads(example.placement)[0]
    causal = clades[[-4, -7, -9]] @ loads
    liability = causal.T @ [0.6, -0.5, 0.5] + example.rng.logistic(size=people)
    x = example.rng.normal(size=(people, covariates))
    model = fit_null(Trait("t", 1.0 * (liability > np.median(liability)), True, x))
    terms = make_terms(model, clades @ loads, example.trees[0].prior[0], by_frequency=False)
    return clades, loads, terms


def log10_bfs(extend, terms, most, seed=0, **budget):
    levels = sum_over_sets(extend, terms.prior, most, np.random.default_rng(seed), **budget)
    return np.array([level.log_bf for level in levels]) / np.log(10), levels


def test_enumeration_under_the_score_model_matches_the_textbook(monkeypatch):
    monkeypatch.setattr("cladescan.association.joint_tempering.temper_scores", lambda *_: None)
    clades, loads, terms = one_tree(8, 400, 2)
    model, dosages = terms.model, clades @ loads.astype(float)

    def log_bf(chosen):
        given = model.residual, model.weight, model.design, model.prior_variance
        return naive.score_log_bf(dosages[chosen], *given)

    found, levels = log10_bfs(score_extension(terms), terms, 4)
    assert found == pytest.approx(
        [naive.average(log_bf, terms.prior, k) for k in (1, 2, 3, 4)], abs=1e-3
    )
    assert levels[2].best_log_bf == pytest.approx([log_bf(s) for s in levels[2].best], abs=2e-3)


def test_enumeration_under_the_counts_model_matches_the_textbook():
    clades, loads, terms = one_tree(8, 400, 0)
    model, study = terms.model, counts_model.chromosomes_of(terms.model)
    extend = counts_extension(
        clades, counts_model.expected_counts(model, terms.u, terms.mean), study
    )

    def log_bf(chosen):
        return naive.counts_log_bf(clades[chosen], loads, model.y, study.a, study.c)

    expected = [naive.average(log_bf, terms.prior, k) for k in (1, 2, 3, 4)]
    assert log10_bfs(extend, terms, 4)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_seeded_search_is_close_to_enumeration(seed):
    _, _, terms = one_tree(30, 2000, 0)
    extend = score_extension(terms)
    exact, everything = log10_bfs(extend, terms, 4, sets_at_once=10**8)
    found, levels = log10_bfs(extend, terms, 4, seed, sets_at_once=10_000)
    assert not np.array_equal(found[2:], exact[2:])
    assert found == pytest.approx(exact, abs=0.1)
    assert levels[2].best_log_bf[0] == pytest.approx(everything[2].best_log_bf[0], abs=0.01)
