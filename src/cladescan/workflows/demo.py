"""`cladescan demo`: simulate files, and scan them."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.output import check_folder, read_run, write_table
from cladescan.io.write_study import write_plink, write_vcf
from cladescan.options.run import DemoOptions
from cladescan.results.scan import ScanResult
from cladescan.workflows.example import Example, example
from cladescan.workflows.scan import scan

log = logging.getLogger(__name__)


def _write_inputs(data: Example, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    study, panel = data.study, data.panel
    write_plink(
        [study], study.samples, data.trait, *(folder / f"study.{e}" for e in ("bed", "bim", "fam"))
    )
    write_vcf([panel.as_study()], [panel.variants.chrom], panel.samples, folder / "panel.vcf.gz")
    columns = {"pos": data.map.pos, "chr": panel.variants.chrom, "cM": data.map.cm}
    write_table(pl.DataFrame(columns), folder / "genetic.map")


def demo(**options: Any) -> ScanResult:
    """Write a simulated panel, map and study with two causal alleles to `out`, and scan them.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     demo(out=folder, report=False).regions["verdict"].to_list()
    ['several']
    """
    chosen = DemoOptions(**options)
    out = Path(chosen.out or DemoOptions.out or "")
    inputs = out / "simulated"
    check_folder(out, "scan")
    if read_run(out) and not inputs.is_dir():
        raise InputError(
            f"{out} holds the result of a scan, which the demo would overwrite. "
            "Choose another --out."
        )
    log.info("Simulating a panel and a study. A first run also compiles, for about a minute.")
    data = example(chosen.seed)
    _write_inputs(data, inputs)
    for site in data.causal:
        name, frequency = data.panel.variants.id[site.row], data.panel.haplotypes[site.row].mean()
        log.info(
            f"Planted {name}, which is not typed: relative risk {site.het_risk:.2g}, frequency "
            f"{frequency:.1%} in the panel."
        )
    settings = {"threads": chosen.threads, "seed": chosen.seed, "report": chosen.report}
    files = {"panel": inputs / "panel.vcf.gz", "map": inputs / "genetic.map"}
    return scan(inputs / "study.bed", traits=None, out=out, **files, **settings)
