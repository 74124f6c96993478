"""Telling whether inputs are those of an earlier run."""

import hashlib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np

_WHOLE_BYTES = 32 << 20
_BLOCKS, _BLOCK_BYTES = 64, 1 << 16


def file_digest(path: Path) -> str:
    """A hash of a small file's content; of a large one's size, time of change and some blocks."""
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= _WHOLE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
        for block in range(_BLOCKS):
            file.seek((status.st_size - _BLOCK_BYTES) * block // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def value_digest(value: object) -> str:
    """A hash of arrays and plain values, and of dataclasses and sequences of them."""
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple):
        value = [value_digest(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype != object:
        digest = hashlib.sha256(f"{value.dtype} {value.shape}".encode())
        digest.update(np.ascontiguousarray(value).data)
        return digest.hexdigest()
    plain = value.tolist() if isinstance(value, np.ndarray) else value
    return hashlib.sha256(repr(plain).encode()).hexdigest()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


class Stamps:
    """Files as they are now, to notice later that one has changed."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps = {path.absolute(): _stamp(path) for path in paths}

    def changed(self) -> Path | None:
        """A file that is no longer as it was."""
        return next((path for path, stamp in self._stamps.items() if _stamp(path) != stamp), None)
