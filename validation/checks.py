"""A measured figure with its pass mark, and the table that shows such figures."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class Check:
    """`value` must lie in [low, high]. With neither bound it is only reported."""

    name: str
    value: float
    low: float = -math.inf
    high: float = math.inf
    beside: str = ""  # The paper's figure or a peer's, or how many studies lie behind the value.

    @property
    def passed(self) -> bool:
        return self.mark == "" or self.low <= self.value <= self.high

    @property
    def mark(self) -> str:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return f"{self.low:.3g} to {self.high:.3g}"
        if math.isfinite(self.low):
            return f"≥ {self.low:.3g}"
        return f"≤ {self.high:.3g}" if math.isfinite(self.high) else ""


def rate(
    name: str,
    outcomes: Sequence[bool],
    quick: bool,
    low: float = -math.inf,
    high: float = math.inf,
    beside: str = "",
) -> Check:
    """A share of studies. A quick run has few, so its marks move out by two standard errors."""
    count = len(outcomes)

    def moved(mark: float, side: int) -> float:
        if not quick or math.isinf(mark):
            return mark
        return mark + side * 2 * math.sqrt(mark * (1 - mark) / count)

    beside = "; ".join(filter(None, (beside, f"{count:,} studies")))
    return Check(name, sum(map(bool, outcomes)) / count, moved(low, -1), moved(high, 1), beside)


def markdown(checks: list[Check]) -> str:
    """The table that the docs hold."""
    lines = ["| Figure | Ours | Beside | Pass mark | Result |", "|---|---|---|---|---|"]
    for check in checks:
        verdict = "" if not check.mark else "pass" if check.passed else "**miss**"
        value = f"{check.value:,.0f}" if abs(check.value) >= 1000 else f"{check.value:.3g}"
        lines.append(f"| {check.name} | {value} | {check.beside} | {check.mark} | {verdict} |")
    return "\n".join(lines)


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--quick", action="store_true", help="few replicates, wider marks")
    return parser


def run_topics(package: str, topics: Sequence[str], description: str | None) -> None:
    """The command line of a whole suite: a table a topic, and failure if any mark is missed."""
    parser = _parser(description)
    parser.add_argument("--only", nargs="+", choices=topics, default=topics, metavar="TOPIC")
    arguments, missed = parser.parse_args(), 0
    for topic in arguments.only:
        checks = import_module(f"{package}.{topic}").run(arguments.data.resolve(), arguments.quick)
        print(f"## {topic}\n\n{markdown(checks)}\n", flush=True)
        missed += sum(not check.passed for check in checks)
    sys.exit(f"{missed} pass marks were missed." if missed else 0)


def main(run: Callable[[Path, bool], list[Check]]) -> None:
    """The command line of one topic: print its table, and fail if a mark is missed."""
    arguments = _parser(sys.modules[run.__module__].__doc__).parse_args()
    checks = run(arguments.data.resolve(), arguments.quick)
    print(markdown(checks))
    sys.exit(not all(check.passed for check in checks))
