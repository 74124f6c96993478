"""The bytes of plain, gzip and BGZF files, whole or from any address onwards."""

import codecs
import gzip
import threading
import uuid
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from cladescan.core.errors import InputError

BOM = codecs.BOM_UTF8
END = 2**63 - 1  # An address beyond every file.
_STEP = 1 << 20
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BGZF_FIELD = b"BC\x02\x00"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def damaged(path: Path, reason: object) -> InputError:
    """The error for a file that is cut short or corrupt."""
    return InputError(f"{path} is truncated or damaged ({reason}). Copy or make it again.")


def stale(index: Path, command: str) -> InputError:
    """The error for an index that was made for other contents."""
    return InputError(
        f"{index} is stale: it does not describe {index.stem} as that is now. "
        f"Delete it, or make it again with `{command}`."
    )


def require_file(path: Path) -> Path:
    """The path, if it names a file."""
    if not Path(path).exists() or Path(path).is_dir():
        raise InputError(
            f"{path} " + ("is a folder." if Path(path).is_dir() else "does not exist.")
        )
    return Path(path)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file for reading, through gzip if it is compressed."""
    with require_file(path).open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(path, error) from None


def read_bytes(path: Path) -> bytes:
    """The whole of a plain, gzip or zstd file."""
    with open_bytes(path) as file:
        data: bytes = file.read()
    return _unzstd(data, path) if data.startswith(_ZSTD) else data


def _unzstd(data: bytes, path: Path) -> bytes:
    import zstandard

    frames = []
    while data:
        frame = zstandard.ZstdDecompressor().decompressobj()
        try:
            frames.append(frame.decompress(data))
        except zstandard.ZstdError as error:
            raise damaged(path, error) from None
        if not frame.eof:
            raise damaged(path, "it ends inside a zstd frame")
        data = frame.unused_data
    return b"".join(frames)


@lru_cache(maxsize=64)
def _restart_points(_stream: str) -> tuple[list[tuple[int, int, Any]], threading.Lock]:
    """Where inflating can resume in an ordinary gzip file: (address, file offset, state)."""
    return [(0, 0, zlib.decompressobj(31))], threading.Lock()


class Stream:
    """A file's uncompressed bytes. Addresses are offsets, or BGZF's virtual offsets."""

    def __init__(self, path: Path) -> None:
        self.path = require_file(path)
        self.token = uuid.uuid4().hex  # Names this opening in each process's caches.
        with self.path.open("rb") as file:
            head = file.read(16)
            self.gzip = head.startswith(_GZIP)
            self.bgzf = self.gzip and head[12:] == _BGZF_FIELD
            file.seek(max(0, self.path.stat().st_size - len(_BGZF_END)))
            if self.bgzf and file.read() != _BGZF_END:
                raise damaged(path, "the end-of-file marker is missing")

    def blocks(self, start: int) -> Iterator[tuple[int, bytes]]:
        """The bytes from `start` on, in blocks, each with its address."""
        if start == END:
            return
        reader = self._bgzf if self.bgzf else self._gzip if self.gzip else self._plain
        with self.path.open("rb") as file:
            try:
                yield from reader(file, start)
            except zlib.error as error:
                raise damaged(self.path, error) from None

    def _plain(self, file: Any, start: int) -> Iterator[tuple[int, bytes]]:
        file.seek(start)
        while block := file.read(_STEP):
            yield start, block
            start += len(block)

    def _bgzf(self, file: Any, start: int) -> Iterator[tuple[int, bytes]]:
        offset, skip = divmod(start, 1 << 16)
        file.seek(offset)
        while head := file.read(18):
            size = int.from_bytes(head[16:], "little") + 1
            if head[12:16] != _BGZF_FIELD or size < len(_BGZF_END):
                raise damaged(self.path, f"no compressed block starts at byte {offset:,}")
            block = zlib.decompress(head + file.read(size - 18), 31, 1 << 16)
            yield (offset << 16) + skip, block[skip:]
            offset, skip = offset + size, 0

    def _gzip(self, file: Any, start: int) -> Iterator[tuple[int, bytes]]:
        points, lock = _restart_points(self.token)
        address, offset, state = points[bisect_right(points, start, key=lambda p: p[0]) - 1]
        state, pending = state.copy(), b""
        file.seek(offset)
        while True:
            pending = pending or file.read(_STEP // 8)
            if state.eof:
                if not pending:
                    return
                state = zlib.decompressobj(31)
            block = state.decompress(pending, _STEP)
            if not (block or pending or state.eof):
                raise damaged(self.path, "it ends inside the compressed data")
            pending = state.unused_data if state.eof else state.unconsumed_tail
            first, address = address, address + len(block)
            with lock:
                if not state.eof and address >= points[-1][0] + 2 * _STEP:
                    points.append((address, file.tell() - len(pending), state.copy()))
            if address > start:
                yield max(first, start), block[max(0, start - first) :]

    def address_of(self, count: int) -> int:
        """The address of the byte that follows the first `count`."""
        for address, block in self.blocks(0):
            if count < len(block):
                return address + count
            count -= len(block)
        return END

    def line_number(self, start: int, offset: int) -> int:
        """The line that holds the byte `offset` after the address `start`."""
        line = 1
        for address, block in self.blocks(0):
            if address >= start:
                break
            line += block.count(b"\n", 0, start - address)
        return line + self.records(start, END, offset, len)[0].count(b"\n", 0, offset)

    def records(
        self, start: int, stop: int, size: int, whole: Callable[[bytes], int]
    ) -> tuple[bytes, int]:
        """About `size` bytes of whole records, and the address of the next one.

        `whole` gives the length of the complete records with which some bytes begin.
        """
        parts: list[bytes] = []
        addresses, offsets = [], [0]
        for address, block in self.blocks(start):
            if address >= stop:
                break
            addresses.append(address)
            if offsets[-1] >= size:
                data = b"".join(parts)
                if cut := whole(data):
                    part = bisect_right(offsets, cut) - 1
                    return data[:cut], addresses[part] + cut - offsets[part]
                size = 2 * len(data)
            parts.append(block[: stop - address])
            offsets.append(offsets[-1] + len(parts[-1]))
        return b"".join(parts), stop
