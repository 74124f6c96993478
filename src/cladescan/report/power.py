"""The figure and page of `power`."""

from pathlib import Path

from matplotlib.figure import Figure

from cladescan.report.page import write_page
from cladescan.report.style import BLUE, RED, new_figure
from cladescan.results.power import OUTCOMES, PowerResult


def power_figure(result: PowerResult) -> Figure:
    """Each outcome's share of studies, with its 95% interval."""
    table = result.table
    with new_figure(6, 3.6) as figure:
        axes = figure.subplots()
        for name, color, marker in (("detected", BLUE, "o"), ("several", RED, "s")):
            low, high = table[f"{name}_low"], table[f"{name}_high"]
            axes.plot(table["cases"], table[name], marker=marker, color=color, label=OUTCOMES[name])
            axes.vlines(table["cases"], low, high, color=color, alpha=0.35, lw=4)
        sizes = [
            f"{cases:,}\n{controls:,}" for cases, controls in table["cases", "controls"].rows()
        ]
        axes.set_xticks(table["cases"].to_list(), sizes)
        axes.set(xlabel="Cases and controls", ylabel="Share of studies", ylim=(-0.02, 1.02))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


def write_power_report(result: PowerResult, folder: Path) -> None:
    """Write power.png and report.html."""
    power_figure(result).savefig(folder / "power.png", dpi=170)
    picture, shares = (
        (folder / "power.png").read_bytes(),
        result.table.select("cases", "controls", "studies", *OUTCOMES),
    )
    write_page(
        "power.html",
        folder / "report.html",
        run=result.run,
        result=result,
        picture=picture,
        shares=shares,
    )
