"""tskit files: ours, which say what they were built from, and other programs'."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cladescan.core.errors import InputError
from cladescan.io.output import atomic_path

if TYPE_CHECKING:
    import tskit

TREES_FORMAT = 1
_NAME_KEYS = ("name", "variant_data_sample_id", "sample_id", "sample", "id", "iid", "individual_id")


@dataclass(frozen=True, eq=False)
class TreeFile:
    """A tree sequence, and what its file says of it."""

    sequence: "tskit.TreeSequence"
    chrom: str | None
    spacing: int | None  # Of the grid, if we wrote the file.
    nodes_by_name: dict[str, list[int]]  # Sample nodes; empty if the file has no names.


def labelled_sequence(
    tables: "tskit.TableCollection", names: np.ndarray, about: Mapping[str, Any]
) -> "tskit.TreeSequence":
    """Add the format's version, and say that nodes 2i and 2i+1 belong to sample `names[i]`."""
    import tskit

    tables.metadata_schema = tables.individuals.metadata_schema = (
        tskit.MetadataSchema.permissive_json()
    )
    tables.metadata = {"cladescan": {"format_version": TREES_FORMAT, **about}}
    for name in names:
        tables.individuals.add_row(metadata={"name": name})
    owner = np.full(len(tables.nodes), tskit.NULL, np.int32)
    owner[: 2 * len(names)] = np.arange(2 * len(names)) // 2
    tables.nodes.individual = owner
    return tables.tree_sequence()


def write_trees(sequence: "tskit.TreeSequence", path: Path) -> None:
    """Save a `.trees` file."""
    with atomic_path(path) as temporary:
        sequence.dump(temporary)


def _as_mapping(metadata: object) -> Mapping[str, Any]:
    if isinstance(metadata, bytes):  # Without a schema, programs still tend to store JSON.
        with suppress(ValueError):
            metadata = json.loads(metadata)
    return metadata if isinstance(metadata, Mapping) else {}


def _name(metadata: object) -> str | None:
    fields = {key.lower(): value for key, value in _as_mapping(metadata).items()}
    return next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)


def read_trees(path: Path) -> TreeFile:
    """Load a `.trees` file."""
    import tskit

    try:
        sequence = tskit.load(path)
    except (tskit.TskitException, tskit.FileFormatError, tskit.LibraryError, EOFError) as error:
        raise InputError(
            f"{path} is not a whole tskit file ({error}). Unpack a .tsz file with tsunzip, and "
            "convert Relate's or SINGER's output with the converter that comes with it."
        ) from None
    ours = _as_mapping(_as_mapping(sequence.metadata).get("cladescan"))
    if ours.get("format_version", TREES_FORMAT) > TREES_FORMAT:
        raise InputError(f"{path} was written by a newer cladescan. Upgrade to open it.")
    nodes_by_name: dict[str, list[int]] = {}
    for node in map(sequence.node, sequence.samples()):
        name = (
            _name(sequence.individual(node.individual).metadata) if node.individual >= 0 else None
        )
        if name := name or _name(node.metadata):
            nodes_by_name.setdefault(name, []).append(node.id)
    return TreeFile(sequence, ours.get("chrom"), ours.get("spacing"), nodes_by_name)
