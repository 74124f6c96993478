"""Everything that a window's result depends on. Windows are reused only where all of it agrees."""

import os
from dataclasses import fields
from pathlib import Path

import cladescan
from cladescan.io.fingerprint import file_digest, value_digest
from cladescan.options.run import flag
from cladescan.workflows.analysis import Analysis, Inputs

# Options that no window reads. Any other, a new one too, is part of the fingerprint.
_AFTER_THE_WINDOWS = {"threshold", "regions", "loci", "max_loci", "max_mutations", "null_draws"}
_HOW_IT_RUNS = {"out", "threads", "report", "shard", "scheduler", "dry_run"}

Fingerprint = dict[str, str]  # What it is, as a message would name it, and its hash.


def input_files(analysis: Analysis) -> list[Path]:
    """Every file that the windows rest on."""
    cohort, reference = analysis.cohort, analysis.reference
    files = [*cohort.files, *reference.files, *analysis.trees.files]
    scanned = [region.chrom for region in analysis.regions]
    for source in (cohort.source, reference.source):
        for chrom in source.chromosomes() if analysis.options.condition else scanned:
            files += source.files_of(chrom)
    return list(dict.fromkeys(path.absolute() for path in files))


def _plain(value: object, is_path: bool) -> str:
    """One spelling, whether a value came from the command or a program, and wherever files lie."""
    if isinstance(value, tuple):
        return repr([_plain(item, is_path) for item in value])
    if is_path and isinstance(value, str | os.PathLike):
        return Path(value).name
    return str(float(value) if isinstance(value, int) and abs(value) < 2**53 else value)


def fingerprint(analysis: Analysis, inputs: Inputs) -> Fingerprint:
    """The program's version, the options, the inputs' content, and who was chosen from them."""
    options, paths = analysis.options, analysis.options.path_options
    found: dict[str, list[object]] = {"the version of cladescan": [cladescan.__version__]}
    for field in fields(options):
        if field.name not in _AFTER_THE_WINDOWS | _HOW_IT_RUNS:
            found[flag(field.name)] = [_plain(getattr(options, field.name), field.name in paths)]
    for name, given in vars(inputs).items():
        found[f"the {name}"] = [Path(given).name if isinstance(given, str | os.PathLike) else given]
    for path in input_files(analysis):
        found.setdefault(path.name, []).append(file_digest(path))
    found["the people used"] = [analysis.cohort.people, analysis.reference.people]
    return {name: value_digest(values) for name, values in found.items()}


def differences(one: Fingerprint, other: Fingerprint) -> list[str]:
    """What two fingerprints disagree on."""
    return [name for name in one | other if one.get(name) != other.get(name)]
