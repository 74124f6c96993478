"""Locks between runs. The system frees them when their holder dies, so none is ever stale."""

import errno
import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

_UNSUPPORTED = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP  # As on Lustre mounted without flock.


@cache
def _warn_of_no_locks() -> None:
    log.warning("Warning: this file system has no locks. Start no other run with the same --out.")


def _take(descriptor: int, mode: int, if_held: Callable[[], None]) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        if_held()
        fcntl.flock(descriptor, mode)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        _warn_of_no_locks()


def _is_still_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


@contextmanager
def locked(path: Path, if_held: Callable[[], None], shared: bool = False) -> Iterator[None]:
    """Hold a lock on a file that is made for it. If another has it, call `if_held` and wait."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            _take(file.fileno(), fcntl.LOCK_SH if shared else fcntl.LOCK_EX, if_held)
            if not _is_still_at(file.fileno(), path):
                continue  # Its last holder removed it.
            try:
                yield
            finally:
                if not shared and _is_still_at(file.fileno(), path):
                    path.unlink()
            return
