"""The `cladescan` command: parse, call the public function of the same name, print."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import App, Parameter

import cladescan
from cladescan.core.errors import InputError
from cladescan.options.haplotypes import HaplotypeOptions
from cladescan.options.power import PowerOptions
from cladescan.options.run import DemoOptions, RunOptions
from cladescan.options.scan import LocusOptions, ScanOptions
from cladescan.options.simulate import SimulateOptions
from cladescan.options.snps import SnpsOptions
from cladescan.options.trees import BuildTreesOptions

Group = TypeVar("Group")
Flat = Annotated[Group, Parameter(name="*")]

app = App(
    name="cladescan",
    help=cladescan.__doc__,
    version=cladescan.__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=(), consume_multiple=True),
    result_action="return_none",
)


def _call(function: str, options: RunOptions, **inputs: object) -> None:
    if options.out is None and not getattr(options, "dry_run", False):
        raise InputError("Say where to write the results with --out.")
    # These pools size themselves on import, which has not happened yet.
    os.environ["POLARS_MAX_THREADS"] = str(options.num_threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    given = {field.name: getattr(options, field.name) for field in fields(options)}
    gc.disable()  # Imported modules are never garbage, and searching them takes 0.1 s.
    run = getattr(cladescan, function)
    gc.freeze()
    gc.enable()
    print(run(**inputs, **given).summary())


@app.command
def demo(*, options: Flat[DemoOptions] | None = None) -> None:
    """Simulate a panel and a study with two causal alleles, and analyse them.

    `cladescan demo --out demo-output`
    """
    _call("demo", options or DemoOptions())


@app.command
def scan(
    study: Path,
    /,
    *,
    panel: Path | None = None,
    map: Path | None = None,
    options: Flat[ScanOptions] | None = None,
) -> None:
    """Find associations along the genome, on the panel's genealogy and at every SNP.

    `cladescan scan study.bed --panel panel.vcf.gz --map chr20.gmap.gz --covar pcs.tsv --out scan`

    Parameters
    ----------
    study
        Genotypes: .bed, .ped, .pgen, .vcf, .bcf, .bgen, .gen, .haps or .hap.
    panel
        Phased reference haplotypes. Without it, a phased study is its own panel.
    map
        The genetic map.
    """
    _call("scan", options or ScanOptions(), study=study, panel=panel, map=map)


@app.command
def locus(
    study: Path,
    /,
    *,
    panel: Path | None = None,
    map: Path | None = None,
    options: Flat[LocusOptions] | None = None,
) -> None:
    """Say whether one locus holds one causal allele or several, and which haplotypes carry them.

    `cladescan locus study.bed --panel panel.vcf.gz --map chr1.gmap.gz
    --region 1:67600000-67800000 --out il23r`

    Parameters
    ----------
    study
        Genotypes: .bed, .ped, .pgen, .vcf, .bcf, .bgen, .gen, .haps or .hap.
    panel
        Phased reference haplotypes. Without it, a phased study is its own panel.
    map
        The genetic map.
    """
    _call("locus", options or LocusOptions(), study=study, panel=panel, map=map)


@app.command
def trees(
    *, panel: Path, map: Path | None = None, options: Flat[BuildTreesOptions] | None = None
) -> None:
    """Build the panel's genealogies on a grid, and save them as a tskit file.

    `cladescan trees --panel panel.vcf.gz --map chr20.gmap.gz --region 20 --out chr20.trees`

    Parameters
    ----------
    panel
        Phased reference haplotypes.
    map
        The genetic map.
    """
    _call("build_trees", options or BuildTreesOptions(), panel=panel, map=map)


@app.command
def simulate(*, panel: Path, map: Path | None = None, options: Flat[SimulateOptions]) -> None:
    """Simulate a case-control study as mosaics of a panel.

    `cladescan simulate --panel panel.vcf.gz --map chr1.gmap.gz --cases 2000 --controls 2000
    --causal rs11209026:0.39 rs10889677:1.29 --typed chip.txt --out study`

    Parameters
    ----------
    panel
        Phased reference haplotypes.
    map
        The genetic map.
    """
    _call("simulate", options, panel=panel, map=map)


@app.command
def snps(study: Path, /, *, options: Flat[SnpsOptions] | None = None) -> None:
    """Test each SNP in cases against controls, allowing for genetic heterogeneity.

    `cladescan snps study.bed --covar pcs.tsv --known known.bed --out results`

    Parameters
    ----------
    study
        Genotypes: .bed, .ped, .pgen, .vcf, .bcf, .bgen, .gen, .haps or .hap.
    """
    _call("snps", options or SnpsOptions(), study=study)


@app.command
def haplotypes(
    study: Path,
    /,
    *,
    panel: Path | None = None,
    map: Path | None = None,
    options: Flat[HaplotypeOptions] | None = None,
) -> None:
    """Estimate the effects of haplotypes, and cluster those that carry like risks.

    `cladescan haplotypes study.bed --region 20:1000000-1100000 --window 5 --out results`

    `cladescan haplotypes hla.tsv --markers DQB DRB B --pheno-name status --out results`

    Parameters
    ----------
    study
        Genotypes, or a table with the columns NAME.a1 and NAME.a2 for each marker (a row a
        person) or one column a marker (a row a haplotype).
    panel
        With --graph genealogy: phased reference haplotypes. Default: the study, if phased.
    map
        With --graph genealogy: the genetic map.
    """
    _call("haplotypes", options or HaplotypeOptions(), study=study, panel=panel, map=map)


@app.command
def power(*, panel: Path, map: Path | None = None, options: Flat[PowerOptions]) -> None:
    """Simulate your design: the chance of detecting a locus, and of calling several alleles.

    `cladescan power --panel panel.vcf.gz --map chr20.gmap.gz --typed study.bim --cases 2000
    --controls 2000 --alleles 0.1:1.5 0.02:2 --out power`

    Parameters
    ----------
    panel
        Phased reference haplotypes.
    map
        The genetic map.
    """
    _call("power", options, panel=panel, map=map)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Bad input ends with one message and status 1."""
    log = logging.getLogger("cladescan")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    try:
        app(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
