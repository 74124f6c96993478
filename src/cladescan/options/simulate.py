"""Options of `cladescan simulate`."""

from dataclasses import dataclass
from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.options.panel import PanelOptions
from cladescan.options.run import RunOptions

MAX_PEOPLE = 5_000_000


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(PanelOptions, RunOptions):
    """What study to simulate."""

    cases: int
    """Number of cases."""
    controls: int
    """Number of controls, who are drawn from the population."""
    causal: tuple[str, ...] = ()
    """SITE:RR, the relative risk for each copy of ALT, or SITE:HET:HOM, those of one and of two
    copies. SITE is an ID, a position, CHROM:POS or CHROM:POS:REF:ALT."""
    typed: Path | None = None
    """Write only these sites (IDs or positions), as a chip would. Default: all of the panel's."""
    phased: bool = False
    """Write phased PREFIX.vcf.gz and PREFIX.pheno instead of PLINK files."""
    out: Path | None = None
    """The prefix of the files to write."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("cases", 0, MAX_PEOPLE)
        self.require_between("controls", 0, MAX_PEOPLE)
        if self.cases + self.controls == 0:
            raise InputError("--cases and --controls are both 0, so there is nobody to simulate.")
