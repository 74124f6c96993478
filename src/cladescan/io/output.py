"""Writing results, so that a killed run never leaves a half-written one."""

import json
import logging
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from cladescan.core.errors import InputError
from cladescan.io.locks import locked

log = logging.getLogger(__name__)

FOLDER_FORMAT = 1
RUN_FILE = "run.json"
_STAGING = ".cladescan-staging"  # A result that is being written.
_READY = ".cladescan-ready"  # A complete result that is being moved into place.
_FORMULA = r"([=@]|[+-].)"

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def flush_to_disk(path: Path) -> None:
    """Call before a rename, or a power cut can leave the new name on an empty file."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a temporary path with the same ending, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def as_text_cells(table: Frame) -> Frame:
    """Put an apostrophe before text that a spreadsheet would run, and make NaN missing."""
    return table.with_columns(
        pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1"),
        pl.col(pl.Float32, pl.Float64).fill_nan(None),
    )


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write tab-separated text with one header row and `NA` for missing.

    Float32 columns print about seven digits, Float64 columns all of theirs. Rows are streamed.
    """
    as_text_cells(table.lazy()).sink_csv(path, separator="\t", null_value="NA")


def scan_table(path: Path, schema: pl.Schema, text: Sequence[str] = ()) -> pl.LazyFrame:
    """What `write_table` wrote. The `text` columns, by default all of text, lack no value."""
    table = pl.scan_csv(path, separator="\t", null_values="NA", schema=schema, glob=False)
    columns = pl.col(text) if text else pl.col(pl.String)
    return table.with_columns(columns.fill_null("NA").str.replace(f"^'{_FORMULA}", "$1"))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON: NaN and infinity become null."""
    path.write_text(json.dumps(_plain(content), indent=2, default=str) + "\n", encoding="utf-8")


def read_run(folder: Path) -> dict[str, Any]:
    """The record of the finished result in this folder; empty if there is none."""
    if (folder / _READY).exists():
        with _writing(folder):
            _finish_publishing(folder)
    return _read_record(folder)


def _writing(folder: Path) -> AbstractContextManager[None]:
    return locked(folder / ".cladescan-lock", lambda: log.info("Waiting for a run in %s.", folder))


def _read_record(folder: Path) -> dict[str, Any]:
    path = folder / RUN_FILE
    if not path.exists():
        return {}
    try:
        record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        newer = record["format_version"] > FOLDER_FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} was not written by cladescan. Choose another folder.") from None
    if newer:
        raise InputError(f"{folder} was written by a newer cladescan. Upgrade to open it.")
    return record


def check_files(files: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Before any work: refuse files that cannot be written, or that would replace an input."""
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder. Give --out a file name, like {file / 'name'}.")
        if file.exists() and any(map(file.samefile, inputs)):
            raise InputError(f"{file} is an input of this run. Choose another --out.")
        file.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=file.parent).close()


def check_folder(folder: Path, command: str, names: Sequence[str] = ()) -> None:
    """Make the folder. Refuse one with another command's result, or a user's file of a `name`."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    if (earlier := read_run(folder).get("command", command)) != command:
        raise InputError(
            f"{folder} holds the result of `cladescan {earlier}`, which this run would "
            "overwrite. Choose another --out."
        )
    _refuse_others_files(folder, names)


def _refuse_others_files(folder: Path, names: Sequence[str]) -> None:
    ours = _read_record(folder).get("files", [])
    for path in (folder / name for name in names if name not in ours):
        if path.exists() and not _left_by_a_mismatch(path):
            raise InputError(
                f"This run would overwrite {path}, which is not part of an earlier result. Move "
                "it, or choose another --out."
            )


def _left_by_a_mismatch(path: Path) -> bool:
    """A run that a wrong genome build stops writes sites.tsv, and no record of it."""
    if path.name != "sites.tsv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100) == b"chrom\tpos\tid\tref\talt\tstatus\n"


@contextmanager
def result_folder(folder: Path, run: Mapping[str, Any]) -> Iterator[Path]:
    """Give a staging folder; on success its files and `run.json` replace the earlier result."""
    check_folder(folder, run["command"])
    staging = folder / _STAGING
    with _writing(folder):
        _finish_publishing(folder)
        shutil.rmtree(staging, ignore_errors=True)  # What a killed run left.
        staging.mkdir()
        try:
            yield staging
            paths = [path for path in staging.rglob("*") if path.is_file()]
            files = sorted(path.relative_to(staging).as_posix() for path in paths)
            _refuse_others_files(folder, files)
            write_json({"format_version": FOLDER_FORMAT, **run, "files": files}, staging / RUN_FILE)
            for path in (*paths, staging / RUN_FILE):
                flush_to_disk(path)
            staging.rename(folder / _READY)  # From here, any later run completes the move.
            _finish_publishing(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _finish_publishing(folder: Path) -> None:
    ready = folder / _READY
    if (ready / RUN_FILE).exists():
        for name in _read_record(folder).get("files", []):
            stale = folder / name
            if stale.resolve().is_relative_to(folder.resolve()):
                stale.unlink(missing_ok=True)
                for parent in Path(name).parents[:-1]:
                    if (folder / parent).is_dir() and not any((folder / parent).iterdir()):
                        (folder / parent).rmdir()
        (folder / RUN_FILE).unlink(missing_ok=True)
        for name in [*_read_record(ready)["files"], RUN_FILE]:
            if (ready / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(ready / name, folder / name)
    shutil.rmtree(ready, ignore_errors=True)
