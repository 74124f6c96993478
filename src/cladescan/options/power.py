"""Options of `cladescan power`."""

from dataclasses import dataclass
from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.options.panel import PanelOptions
from cladescan.options.run import ReportOptions


@dataclass(frozen=True, kw_only=True)
class PowerOptions(ReportOptions, PanelOptions):
    """The design to simulate."""

    cases: int
    """Cases in the planned study."""
    controls: int
    """Controls in the planned study."""
    alleles: tuple[str, ...] = ("0.1:1.5", "0.1:1.3")
    """The causal alleles, each FREQUENCY:RR. They lie within 15 kb of the first, off the chip."""
    typed: Path | None = None
    """The chip: a .bim file, or a list of IDs or positions. Default: a common SNP every 6 kb."""
    scales: tuple[float, ...] = (0.5, 1.0, 2.0)
    """Sample sizes to simulate, as multiples of the planned one."""
    studies: int = 50
    """Simulated studies at each sample size."""
    threshold: float = 4.0
    """A locus is detected where any log10 Bayes factor passes this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("cases", "controls"):
            self.require_between(name, 20, 250_000)
        self.require_between("studies", 1, 100_000)
        self.require_between("threshold", 0)
        if not self.scales or not all(0.1 <= scale <= 10 for scale in self.scales):
            raise InputError("Each of --scales must be from 0.1 to 10.")
        if not 1 <= len(self.parsed_alleles) <= 6:
            raise InputError("Give from one to six --alleles.")

    @property
    def parsed_alleles(self) -> list[tuple[float, float]]:
        """The frequency and relative risk of each allele."""
        return list(map(_parse_allele, self.alleles))


def _parse_allele(text: str) -> tuple[float, float]:
    try:
        frequency, risk = map(float, text.split(":"))
        if 0 < frequency <= 0.5 and 0.01 <= risk <= 100:
            return frequency, risk
    except ValueError:
        pass
    raise InputError(
        f"--alleles {text}: expected a frequency up to 0.5 and a relative risk from 0.01 to 100, "
        "such as 0.1:1.5."
    )
