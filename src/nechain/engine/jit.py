"""The one place for compiler options.

A `kernel` is called from Python and cached on disk. A `routine` or an `inline` is called only from
compiled code. All run without reference counts, which would otherwise cost more than the work; so
they cannot create or return arrays.

Nothing uses fastmath or parallel=True: results must not depend on the processor, and threads come
from a pool outside.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from nechain.engine.numba_patches import HelperPipeline, KernelPipeline
from nechain.support import progress

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from nechain\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_ALWAYS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = {"_nrt": False, "no_cpython_wrapper": True, "pipeline_class": HelperPipeline}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Lets the command line explain the wait. Numba calls it only when its cache has missed."""

    def on_start(self, _: object) -> None:
        while progress.before_compiling:
            progress.before_compiling.pop()()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls and that fills the arrays it is given."""
    return _cached(function, _nrt=False, pipeline_class=KernelPipeline)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper once, however many places call it."""
    # Left unset, forceinline would be inherited from whichever caller is compiled first.
    return _compiled(function, **_HELPER, forceinline=False)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small, hot helper into each of its callers."""
    return _compiled(function, **_HELPER, forceinline=True)


def _compiled[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    compiler: Any = numba.njit
    dispatcher = compiler(**_ALWAYS, **options)(function)
    if dispatcher is not function:
        # Numba would compile a helper afresh for each constant and each integer width passed to it.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda given, named: template(
            tuple(map(_wide, given)), named
        )
    return cast(Function, dispatcher)


def _wide(argument_type: object) -> object:
    plain = numba.types.unliteral(argument_type)
    return numba.types.int64 if plain == numba.types.int32 else plain


def _cached[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    dispatcher: Any = _compiled(function, **options)
    if dispatcher is not function:
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            pass  # No folder is writable, so each run compiles.
        else:
            store = dispatcher._cache
            # Numba's own stamp would miss an edit to a helper in another file.
            store._cache_file._source_stamp = _fingerprint(Path(function.__code__.co_filename))
            store.load_overload = partial(_load, store)
            store.save_overload = partial(_save, store)
    return cast(Function, dispatcher)


def _save(store: Any, signature: object, compiled: object) -> None:
    """A full disk only means that the next run compiles again."""
    with suppress(OSError):
        store._save_overload(signature, compiled)


def _load(store: Any, signature: object, context: object) -> object:
    """Numba's own loading first imports all of its compiler, which cached code does not need."""
    with store._guard_against_spurious_io_errors():
        return store._load_overload(signature, context)


@cache
def _fingerprint(source: Path) -> str:
    """A hash of a source file, of all that it imports from nechain, and of the bounds setting."""
    digest = hashlib.sha256(repr(cast("Any", numba.config).BOUNDSCHECK).encode())
    found = [source]
    for path in found:
        text, imported = _text_and_imports(path)
        digest.update(text)
        found.extend(other for other in imported if other not in found)
    return digest.hexdigest()


@cache
def _text_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    text = path.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(text):
        stem = _PACKAGE.joinpath(*module.decode().split("."))
        candidates.append(stem.with_suffix(".py"))
        candidates.extend(stem / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
    return text, [candidate for candidate in candidates if candidate.is_file()]
