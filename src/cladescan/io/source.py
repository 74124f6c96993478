"""Opening genotypes of any format."""

import re
from importlib import import_module
from pathlib import Path

from cladescan.core.errors import InputError
from cladescan.core.genotypes import Panel, Study
from cladescan.io.genotypes import GenotypeSource
from cladescan.io.memory import MemorySource
from cladescan.io.streams import require_file

_READERS = {
    "bed": "bed.BedSource",
    "vcf": "vcf.VcfSource",
    "bcf": "bcf.BcfSource",
}


def open_genotypes(
    source: Path | str | Study | Panel, sample: Path | None = None, controls: Path | None = None
) -> GenotypeSource:
    """Open a genotype file, whose ending names its format, or genotypes in memory."""
    if isinstance(source, Study | Panel):
        return MemorySource(source)
    path = require_file(Path(source))
    ending = re.sub(r"\.b?gz$", "", path.name.lower()).rpartition(".")[2]
    if ending not in _READERS:
        raise InputError(f"{path} does not end like a genotype file.")
    module, name = _READERS[ending].split(".")
    reader = getattr(import_module(f"cladescan.io.{module}"), name)
    opened: GenotypeSource = reader(path, sample) if ending == "bed" else reader(path)
    return opened
