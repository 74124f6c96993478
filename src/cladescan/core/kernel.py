"""The project's one Numba wrapper."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums, while NaN and infinity keep their meaning.
_REORDER_FLAGS = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _source_key(module_name: str) -> str:
    """Hash a module's source with that of every project module that it takes names from.

    Numba's own cache misses an edit to a callee in another file.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    origins = {
        getattr(value, "__module__", None) or getattr(value, "__name__", "")
        for value in vars(module).values()
    }
    for origin in sorted(origins - {module_name}):
        if origin.startswith("cladescan.") and origin in sys.modules:
            digest.update(_source_key(origin).encode())
    return digest.hexdigest()[:16]


class _QuickCache(FunctionCache):
    """A saved kernel needs Numba's runtime, but not the compiler, whose start takes 0.4 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _cache_root() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "cladescan"


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, reorder: bool = False, inline: bool = False, allocates: bool = True
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, reorder: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable.

    `reorder` lets floating-point sums be reassociated, which vector loops need.
    `inline` has LLVM fold a small helper into its callers.
    `allocates=False` drops reference counting, whose atomic steps make threads wait on each other;
    such a kernel can neither make nor return an array.
    """

    def compile_lazily(python_function: Function) -> Function:
        compiled = numba.njit(
            python_function,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDER_FLAGS if reorder else False,
            forceinline=inline,
            no_cfunc_wrapper=True,
            _nrt=allocates,
        )
        settings: Any = numba.config
        usual_folder = settings.CACHE_DIR
        settings.CACHE_DIR = str(_cache_root() / _source_key(python_function.__module__))
        with suppress(RuntimeError):  # No writable folder: compile in every process instead.
            compiled._cache = _QuickCache(python_function)
        settings.CACHE_DIR = usual_folder
        return cast(Function, compiled)

    return compile_lazily(function) if function else compile_lazily
