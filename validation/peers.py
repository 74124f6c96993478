"""Beagle and susieR, run on studies held in memory."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.region import Region
from cladescan.io.write_study import write_vcf

_SUSIE = """
suppressMessages(library(susieR))
for (path in commandArgs(TRUE)) {
  x <- readBin(path, "double", file.size(path) / 8); p <- x[1]; n <- x[2]
  fit <- susie_suff_stat(XtX = matrix(x[-(1:(2 + p))], p), Xty = x[3:(2 + p)], yty = n, n = n)
  cat(length(fit$sets$cs), "\n")
}
"""


def installed(program: str) -> bool:
    """Whether a peer can be run."""
    if program == "susieR" and shutil.which("Rscript"):
        return not subprocess.run(
            ["Rscript", "-e", "library(susieR)"], capture_output=True
        ).returncode
    return bool(shutil.which(program))


def write_unphased_vcf(study: Study, path: Path) -> Path:
    """Plain text, with `/` in every call."""
    calls, sites = np.array(["0/0", "0/1", "1/1", "./."]), study.variants
    with path.open("w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t")
        file.write("\t".join(study.samples.iid) + "\n")
        for pos, ref, alt, row in zip(sites.pos, sites.ref, sites.alt, study.calls, strict=True):
            fixed = [sites.chrom, str(pos), ".", ref, alt, ".", ".", ".", "GT"]
            file.write("\t".join([*fixed, *calls[row]]) + "\n")
    return path


def beagle_command(
    study: Path, panel: Path, genetic_map: GeneticMap, region: str, folder: Path, **settings: object
) -> list[str]:
    """The command that imputes a region to imputed.vcf.gz in the folder, where its map is put."""
    chrom, map_file = Region.parse(region).chrom, folder / "plink.map"
    rows = zip(genetic_map.pos.astype(int), genetic_map.cm, strict=True)
    map_file.write_text("".join(f"{chrom} . {cm:.8f} {pos}\n" for pos, cm in rows))
    settings |= {"gt": study, "ref": panel, "map": map_file, "chrom": region}
    return ["beagle", f"out={folder / 'imputed'}", *(f"{k}={v}" for k, v in settings.items())]


def beagle(study: Study, panel: Panel, genetic_map: GeneticMap, folder: Path) -> Path:
    """Phase and impute on one thread; the VCF of dosages."""
    chrom = panel.variants.chrom
    write_vcf([panel.as_study()], [chrom], panel.samples, folder / "ref.vcf.gz")
    files = write_unphased_vcf(study, folder / "gt.vcf"), folder / "ref.vcf.gz"
    command = beagle_command(*files, genetic_map, chrom, folder, nthreads=1)
    subprocess.run(command, check=True, capture_output=True)
    return folder / "imputed.vcf.gz"


def susie_credible_sets(studies: Sequence[tuple[np.ndarray, np.ndarray, int]]) -> list[int]:
    """For each study's scores, their covariance and its size: how many sets susieR reports."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch) / str(index) for index in range(len(studies))]
        for path, (u, covariance, people) in zip(paths, studies, strict=True):
            symmetric = (covariance + covariance.T) / 2
            np.concatenate(([len(u), people], u, symmetric.ravel())).astype(float).tofile(path)
        script = Path(scratch) / "susie.R"
        script.write_text(_SUSIE)
        done = subprocess.run(["Rscript", script, *paths], check=True, capture_output=True)
    return list(map(int, done.stdout.split()))
