import numpy as np
import pytest
from scipy import integrate, stats

from cladescan.association.null_model import fit_null, make_design
from cladescan.association.snp_evidence import COLUMNS, study_snp_evidence
from cladescan.core.genotypes import Samples, Study, Variants
from cladescan.core.traits import Trait


def evidence(calls, values, binary):
    names = np.full(len(calls), ".", object)
    variants = Variants("1", np.arange(len(calls)), names, names, names)
    study = Study(variants, Samples(np.arange(len(values)).astype(object)), calls.astype(np.int8))
    table = study_snp_evidence(make_design([fit_null(Trait("t", values, binary))]), study, False)
    return dict(zip(COLUMNS, table[0].T, strict=True))


@pytest.mark.parametrize("case_carriers", [6, 10, 16])
def test_one_case_to_a_hundred_controls_follows_the_exact_test(case_carriers):
    status, calls = 1.0 * (np.arange(20_200) < 200), np.zeros((1, 20_200))
    calls[0, 200 - case_carriers : 400 - case_carriers] = 1
    found = evidence(calls, status, True)
    null = stats.hypergeom(20_200, 200, 200)
    mid_p = 2 * (null.sf(case_carriers) + null.pmf(case_carriers) / 2)
    assert found["mlog10p"][0] == pytest.approx(-np.log10(mid_p), rel=0.06)

    def posterior(beta):
        ratio = stats.nchypergeom_fisher.pmf(case_carriers, 20_200, 200, 200, np.exp(beta))
        return ratio / null.pmf(case_carriers) * stats.norm.pdf(beta, scale=6**-0.5)

    exact = np.log10(integrate.quad(posterior, -3, 4)[0])
    assert found["log10_bf"][0] == pytest.approx(exact, rel=0.06, abs=0.05)


def test_a_skewed_quantitative_trait_keeps_its_tail_at_rare_variants():
    rng = np.random.default_rng(3)
    calls = rng.random((20_000, 1000), np.float32) < 0.012
    found = evidence(calls, rng.lognormal(size=1000), False)
    assert (found["mlog10p"] > 3).sum() <= 1.5 * 20
    assert 0.02 < (found["mlog10p"] > -np.log10(0.05)).mean() < 0.06
