import numpy as np

from cladescan.report.genome import GenomeLayout, draw_manhattan, draw_qq
from cladescan.report.style import new_figure


def drawn(axes, marker):
    return np.concatenate([line.get_xydata() for line in axes.lines if line.get_marker() == marker])


def test_manhattan_thins_but_keeps_peaks_and_infinities():
    values = np.random.default_rng(1).exponential(0.43, 600_000)
    values[[5, 300_007, 9]] = 30, np.inf, np.nan
    chrom, pos = np.repeat(np.array(["2", "1"], object), 300_000), np.arange(600_000) % 300_000
    with new_figure(8, 3) as figure:
        axes = figure.subplots()
        layout = draw_manhattan(axes, chrom, pos, values)
    assert list(layout.offsets) == ["2", "1"]
    assert len(drawn(axes, "o")) < 40_000
    assert [5e-6, 30] in drawn(axes, "o").tolist()
    assert drawn(axes, "^")[0, 1] > 30


def test_one_chromosome_keeps_its_positions():
    pos = np.array([2_000_000, 3_000_000])
    assert GenomeLayout.of("7", pos).place("7", pos)[0].tolist() == [2, 3]


def test_qq_of_uniform_values_lies_on_the_diagonal():
    with new_figure(3, 3) as figure:
        axes = figure.subplots()
        draw_qq(axes, -np.log10((np.arange(100_000) + 0.5) / 100_000))
    points = drawn(axes, "o")
    assert len(points) <= 1500
    np.testing.assert_allclose(points[:, 0], points[:, 1])
