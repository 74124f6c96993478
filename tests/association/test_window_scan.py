import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from cladescan.association.null_model import fit_null, make_design
from cladescan.association.snp_evidence import COLUMNS
from cladescan.association.window_scan import Targets, scan_window
from cladescan.copying.placement import EXACT, FAST, PHASED, Placement
from cladescan.copying.track import lay_track
from cladescan.core.traits import Trait
from cladescan.simulation.founders import coalescent_panel
from cladescan.simulation.mosaic import simulate_study
from cladescan.workflows.tree_source import TreeSource
from tests.loads import all_loads
from tests.naive import bayes_factors as naive
from tests.naive import placement as naive_placement

NE = 11418


class Example:
    def __init__(self, tips=12, people=150, model=EXACT, samples=1, every=4, stops=3):
        self.rng = np.random.default_rng(tips + people)
        self.panel, self.map = coalescent_panel(tips, 120_000, self.rng)
        pos, haplotypes = self.panel.variants.pos, self.panel.haplotypes
        self.typed = np.arange(0, len(pos), every)
        alleles = simulate_study(
            haplotypes, self.map.at(pos), cases=0, controls=people, ne=NE, rng=self.rng
        )
        self.truth = alleles.sum(axis=2, dtype=np.int8)
        genotypes = (alleles if model == PHASED else self.truth)[self.typed]
        self.stops = np.linspace(40_000, 80_000, stops).astype(np.int64)
        track = lay_track(haplotypes[self.typed], pos[self.typed], self.stops, self.map, NE)
        self.placement = Placement(track, genotypes, model)
        self.trees = TreeSource(count=samples).at(self.panel, self.map, self.stops)
        self.alleles = haplotypes[self.rng.choice(len(pos), 20)]
        self.variant_stop = self.rng.integers(stops, size=20)
        self.targets = Targets(self.trees, np.arange(stops), self.alleles, self.variant_stop)

    def scan(self, *traits, **options):
        design = make_design([fit_null(trait) for trait in traits])
        return scan_window(self.placement, design, self.targets, **options)

    def trait(self, binary, covariates=2):
        people = self.placement.num_people
        x = self.rng.normal(size=(people, covariates))
        liability = x.sum(axis=1) / 2 + self.rng.logistic(size=people)
        values = 1.0 * (liability > 0) if binary else 7 * liability
        values[:5] = np.nan
        return Trait("t", values, binary, x)


def test_counts_bayes_factors_on_exact_placement_match_the_textbook():
    example = Example()
    lead = example.truth[len(example.truth) // 2]
    status = 1.0 * (np.argsort(np.argsort(lead + example.rng.normal(size=150))) >= 90)
    found = example.scan(Trait("t", status, True), use_counts=True)
    pos, at = example.panel.variants.pos[example.typed], example.map.at
    typed = example.panel.haplotypes[example.typed]
    loads = naive_placement.loads(
        typed, at(pos), at(example.stops), example.placement.genotypes, NE
    )
    [trees] = example.trees
    for row in range(3):
        clades = trees.clades(row)

        def log_bf(chosen, clades=clades, row=row):
            return naive.counts_log_bf(clades[chosen], loads[row], status, 20, 30)

        expected = [naive.average(log_bf, trees.prior[row], size) for size in (1, 2)]
        assert_allclose(found.log10_bf[row, 0], expected, atol=1e-3)
    expected = [
        naive.counts_log_bf(carriers[None], loads[stop], status, 20, 30) / np.log(10)
        for carriers, stop in zip(example.alleles, example.variant_stop, strict=True)
    ]
    assert_allclose(found.snps[0, :, COLUMNS.index("log10_bf")], expected, atol=1e-3)


@pytest.mark.parametrize("binary", [True, False])
def test_score_bayes_factors_match_the_textbook(binary, monkeypatch):
    monkeypatch.setattr("cladescan.association.joint_tempering.temper_scores", lambda *_: None)
    example = Example(model=FAST, samples=2)
    trait = example.trait(binary)
    found = example.scan(trait, exact_above=-np.inf).log10_bf
    null, loads = fit_null(trait), all_loads(example.placement).astype(float)
    design = sm.add_constant(trait.covariates[5:])
    for row in range(3):
        by_tree = []
        for trees in example.trees:
            dosages = trees.clades(row) @ loads[row][:, 5:]

            def log_bf(chosen, dosages=dosages):
                given = null.residual, null.weight, design, null.prior_variance
                return naive.score_log_bf(dosages[chosen], *given)

            by_tree.append([naive.average(log_bf, trees.prior[row], size) for size in (1, 2)])
        assert_allclose(found[row, 0], np.log10(np.mean(10 ** np.array(by_tree), 0)), atol=1e-3)


@pytest.mark.parametrize("binary", [True, False])
def test_one_branch_score_statistics_match_statsmodels(binary):
    example = Example(tips=30, people=600, model=PHASED)
    trait, clades = example.trait(binary), example.trees[0].clades(1)
    example.targets = Targets(
        example.trees, np.arange(3), clades.astype(np.uint8), np.ones(58, int)
    )
    beta, se = example.scan(trait).snps[0, :, [COLUMNS.index("beta"), COLUMNS.index("se")]]
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    null = sm.GLM(trait.values[5:], sm.add_constant(trait.covariates[5:]), family).fit()
    dosages = clades @ all_loads(example.placement)[1][:, 5:].astype(float)
    expected = np.array([null.score_test(exog_extra=d[:, None])[0].item() for d in dosages])
    plain = expected < 4  # Larger scores get the saddlepoint correction.
    assert plain.sum() > 40
    assert_allclose(((beta / se) ** 2)[plain], expected[plain], rtol=1e-3, atol=1e-4)
    assert_allclose((beta / se) ** 2, expected, rtol=0.15, atol=1e-4)
    if not binary:
        fits = [sm.OLS(null.model.endog, np.c_[null.model.exog, d]).fit() for d in dosages]
        assert_allclose(beta, [fit.params[-1] for fit in fits], rtol=1e-3, atol=1e-3)


def test_the_tree_covariance_is_close_to_the_full_gram_matrix():
    example = Example(tips=100, people=2000, model=FAST, every=8, stops=20)
    traits = [example.trait(False, covariates=0) for _ in range(10)]
    full, short = (example.scan(*traits, exact_above=floor).log10_bf for floor in (-np.inf, np.inf))
    assert_allclose(short[..., 0], full[..., 0], atol=1e-6)
    errors = np.abs(short - full)[..., 1]
    assert 0 < errors.mean() < 0.01 and errors.max() < 0.2  # The bounds that the docs state.


def test_results_depend_on_neither_threads_nor_other_traits():
    example = Example(tips=40, people=700, model=FAST)
    near = example.truth[np.abs(example.panel.variants.pos - 60_000) < 5000]
    lead = near[np.argmax(near.var(axis=1))]
    strong = Trait("s", lead + example.rng.normal(size=700), False)
    traits = [example.trait(True), strong, Trait("u", example.rng.normal(size=700), False)]
    together = example.scan(*traits, threads=2)
    assert together.log10_bf[:, 1].max() > 5
    for index, trait in enumerate(traits):
        alone = example.scan(trait)
        assert_allclose(together.log10_bf[:, index], alone.log10_bf[:, 0], atol=1e-3)
        assert_allclose(together.snps[index], alone.snps[0], atol=1e-3, rtol=1e-4)
