"""numba's compiler, with a cache that is never stale and never required."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:16]


def compiled(*, built_from: Path | None = None, **options: Any) -> Callable[[Callable], Any]:
    """`numba.njit(**options)`, cached on disk wherever a cache can be written.

    numba notices changes to the function's own file alone. If it uses code or constants of other
    files, `built_from` is a folder that holds them all.
    """

    def compile_lazily(function: Callable) -> Any:
        if built_from:
            function.__qualname__ += f"_{_digest(built_from)}"  # which names its cache files
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder can be written
            return numba.njit(**options)(function)

    return compile_lazily
