import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import cladescan
from cladescan import InputError
from cladescan.workflows.locus_margins import NoVerdict
from tests.example_files import example


def power(**options):
    data = example()
    return cladescan.power(panel=data.panel, map=data.map, cases=300, controls=600, **options)


def test_power_rises_with_sample_size(tmp_path):
    result = power(alleles=["0.2:2.2"], scales=[0.2, 3], studies=5, out=tmp_path)
    table = pl.read_csv(tmp_path / "power.tsv", separator="\t")
    assert table["cases", "controls"].rows() == [(60, 120), (900, 1800)]
    assert table["detected"][0] <= 0.2 and table["detected"][1] >= 0.8
    expected = proportion_confint(5 * table["detected"][1], 5, method="wilson")
    assert table["detected_low", "detected_high"].row(1) == pytest.approx(expected, abs=1e-3)
    assert len(result.studies) == 10 and (tmp_path / "power.png").exists()


def test_a_study_without_a_verdict_is_not_called_several(monkeypatch):
    def refuse(*_):
        raise NoVerdict

    monkeypatch.setattr("cladescan.workflows.trial.judge_window", refuse)
    result = power(alleles=["0.2:3"], scales=[3], studies=2)
    assert result.table["detected", "several"].rows() == [(1, 0)]


@pytest.mark.parametrize(
    ("alleles", "message"), [("1.5", "frequency up to 0.5"), ("0.0001:2", "alleles so rare")]
)
def test_impossible_alleles_are_refused(alleles, message):
    with pytest.raises(InputError, match=message):
        power(alleles=[alleles])
