"""Opening genotypes of any format."""

import re
from importlib import import_module
from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Panel, Study
from cladescan.io.cohorts import CaseControlSource
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.memory import MemorySource
from cladescan.io.patterns import is_pattern
from cladescan.io.sample_files import read_sample_file
from cladescan.io.split import SplitSource
from cladescan.io.streams import require_file

_READERS = {
    "bed": "bed.BedSource",
    "ped": "ped.PedSource",
    "pgen": "pgen.PgenSource",
    "vcf": "vcf.VcfSource",
    "bcf": "bcf.BcfSource",
    "bgen": "bgen.BgenSource",
    "gen": "oxford.GenSource",
    "gens": "oxford.GenSource",
    "impute2": "oxford.GenSource",
    "haps": "oxford.open_haplotypes",
    "hap": "oxford.open_haplotypes",
}
_NAME_THEIR_PEOPLE = ("ped", "vcf", "bcf")


def open_genotypes(
    source: Path | str | Study | Panel, sample: Path | None = None, controls: Path | None = None
) -> GenotypeSource:
    """Open genotypes in memory, a file whose ending names its format, or a `{chrom}` pattern.

    With `controls`, `source` holds the cases, and the result's `sample_file` gives the status.
    """
    sample = None if sample is None else Path(sample)
    if controls is not None:
        return CaseControlSource(open_genotypes(source, sample), open_genotypes(controls))
    if isinstance(source, Study | Panel):
        return _described(MemorySource(source), sample)
    if not isinstance(source, Path | str):
        raise InputError(f"Genotypes are a path, a Study or a Panel, not {type(source).__name__}.")
    path = Path(source)
    return SplitSource(path, sample, _open_file) if is_pattern(path) else _open_file(path, sample)


def _ending(path: Path) -> str:
    return re.sub(r"\.b?gz$", "", path.name.lower()).rpartition(".")[2]


def names_genotypes(path: Path) -> bool:
    """Whether a path ends like a genotype file, or like one of the companions of one."""
    return _ending(path) in (*_READERS, "bim", "fam", "map", "pvar", "psam", "sample", "legend")


def _open_file(path: Path, sample: Path | None) -> GenotypeSource:
    ending = _ending(path)
    if ending not in _READERS:
        prefixes = (str(path), str(path).removesuffix(path.suffix))
        near = (f"{p}.{end}{gz}" for p in prefixes for end in _READERS for gz in ("", ".gz"))
        if meant := next((name for name in near if Path(name).is_file()), None):
            raise InputError(f"{path} is not a genotype file. Did you mean {meant}?")
        raise InputError(
            f"{require_file(path)} does not end like a genotype file: expected one of "
            f".{', .'.join(_READERS)}. Text formats may add .gz."
        )
    module, name = _READERS[ending].split(".")
    reader = getattr(import_module(f"cladescan.io.{module}"), name)
    if ending in _NAME_THEIR_PEOPLE:
        return _described(reader(require_file(path)), sample)
    opened: GenotypeSource = reader(require_file(path), sample)
    return opened


def _described(source: GenotypeSource, sample: Path | None) -> GenotypeSource:
    """Join a sample file by ID to genotypes that name their own people."""
    if sample is not None:
        source.use_sample_file(read_sample_file(sample).arranged(source.samples.iid, source.name))
    return source
