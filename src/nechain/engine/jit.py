"""The decorators that compile functions with Numba, and the key under which they are cached.

A `kernel` is called from Python and cached on disk. A `routine` or an `inline` is called only from
compiled code. All run without reference counts, which would otherwise cost more than the work, so
they cannot create or return arrays. They cannot use a lazily imported name either.

Nothing uses Numba's `fastmath` or `parallel` options: results must not depend on the processor, and
threads come from a pool outside.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from nechain.engine import numba_patches
from nechain.support import progress

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from nechain\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_CONFIG: Any = numba.config


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls and that fills the arrays it is given."""
    if _CONFIG.DISABLE_JIT:
        return function
    # Numba checks only the kernel's own file, and would miss an edit to a helper in another.
    # It names the cached files after the function, so the fingerprint goes into that name.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename))[:16]}"
    dispatcher: Any = _compiled(function, is_helper=False)
    with suppress(RuntimeError):  # No folder is writable, so each run compiles.
        dispatcher.enable_caching()
        numba_patches.patch_cache(dispatcher)
    return cast(Function, dispatcher)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper once, however many places call it."""
    # Left unset, forceinline would be inherited from whichever caller is compiled first.
    return _compiled(function, is_helper=True, forceinline=False)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small, hot helper into each of its callers."""
    return _compiled(function, is_helper=True, forceinline=True)


def _compiled[Function: Callable[..., Any]](
    function: Function, *, is_helper: bool, **options: object
) -> Function:
    if _CONFIG.DISABLE_JIT:
        return function
    options |= _OPTIONS | numba_patches.pipeline_options(is_helper=is_helper)
    dispatcher = cast("Any", numba.njit)(no_cpython_wrapper=is_helper, **options)(function)
    numba_patches.patch_argument_types(dispatcher)
    return cast(Function, dispatcher)


@cache
def _fingerprint(source: Path) -> str:
    """A hash of a source file, of all that it imports from nechain, and of the bounds setting."""
    digest = hashlib.sha256(repr(_CONFIG.BOUNDSCHECK).encode())
    for path in _dependencies(source):
        digest.update(_text_and_imports(path)[0])
    return digest.hexdigest()


def _dependencies(source: Path) -> list[Path]:
    """A source file, and the modules of nechain that it imports eagerly, directly or not."""
    found = [source]
    for path in found:
        found.extend(other for other in _text_and_imports(path)[1] if other not in found)
    return found


@cache
def _text_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    text = path.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(text):
        stem = _PACKAGE.joinpath(*module.decode().split("."))
        candidates.append(stem.with_suffix(".py"))
        candidates.extend(stem / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
    return text, [candidate for candidate in candidates if candidate.is_file()]


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Lets the command line explain the wait. Numba calls it only when its cache has missed."""

    def on_start(self, _: object) -> None:
        while progress.before_compiling:
            progress.before_compiling.pop()()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileListener())
