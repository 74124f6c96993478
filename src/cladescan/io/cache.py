"""Keeping what was lately read, so that overlapping windows decode it once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cladescan.io.streams import require_file

BUDGET_BYTES = 256 << 20
_OVERHEAD_BYTES = 500


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)
Content = TypeVar("Content")


class _Recent:
    """The most recently used values of this process, within a memory budget."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value kept under `key`, made now if there is none."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = make()
        with self._lock:
            if self._values.setdefault(key, value) is value:
                self._bytes += value.nbytes + _OVERHEAD_BYTES
            while self._bytes > BUDGET_BYTES and len(self._values) > 1:
                self._bytes -= self._values.popitem(last=False)[1].nbytes + _OVERHEAD_BYTES
        return value


recent = _Recent()


def once_per_file(read: Callable[[Path], Content]) -> Callable[[Path], Content]:
    """Remember what `read` made of a file for as long as the file stays the same."""

    @lru_cache(maxsize=32)
    def remembered(path: Path, *_version: int) -> Content:
        return read(path)

    @wraps(read)
    def reader(path: Path) -> Content:
        status = require_file(path).stat()
        return remembered(Path(path), status.st_ino, status.st_size, status.st_ctime_ns)

    return reader
