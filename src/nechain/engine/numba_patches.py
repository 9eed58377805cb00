"""Every patch to Numba's private methods. They shorten waits, and never change a result.

They apply only to the minor release of Numba that they were tested with. With any other, they do
nothing and none of the private names is touched.

A process that codes 50 contacts with the adaptive model of messages takes 10 s of CPU time with
them and 25 s without when it has to compile, and 0.42 s against 0.75 s from the cache. The compiled
code runs equally fast.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import numba

IS_TESTED = numba.__version__.startswith("0.68.")
_OUR_SYMBOLS = "_ZN7nechain"


def pipeline_options(*, is_helper: bool) -> dict[str, object]:
    """Options for `njit` under which a kernel is optimised once, together with its helpers.

    Numba optimises every function twice and emits machine code for it, each time with a copy of all
    that it calls, so compile time grows with the depth of the calls. Here a helper stays as LLVM IR
    until a kernel links it in. There it is internal, so LLVM may also drop its unused arguments.
    """
    return {"pipeline_class": _pipeline(is_helper)} if IS_TESTED else {}


def patch_argument_types(dispatcher: Any) -> None:
    """Compile a function once, not again for each literal and integer width passed to it."""
    if not IS_TESTED:
        return
    template = dispatcher.get_call_template

    def widened(argument_type: object) -> object:
        plain = numba.types.unliteral(argument_type)
        return numba.types.int64 if plain == numba.types.int32 else plain

    dispatcher.get_call_template = lambda given, named: template(tuple(map(widened, given)), named)


def patch_cache(dispatcher: Any) -> None:
    """Load a cached kernel without importing all of Numba's compiler, and survive a full disk."""
    if not IS_TESTED:
        return
    store = dispatcher._cache

    def load(signature: object, context: object) -> object:
        with store._guard_against_spurious_io_errors():
            return store._load_overload(signature, context)

    def save(signature: object, compiled: object) -> None:
        with suppress(OSError):  # The next run compiles again.
            store._save_overload(signature, compiled)

    store.load_overload, store.save_overload = load, save


@cache
def _pipeline(is_helper: bool) -> type:
    # These are imported here because another release of Numba may not have them.
    from llvmlite.binding import Linkage
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class NoEnvironments:
        def set_env(self, name: str, environment: object) -> None:
            """A helper has no machine code of its own to be given an environment."""

    class HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
        codegen = NoEnvironments()

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            self._ensure_finalized()
            return 0

    class KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            for function in self._final_module.functions:
                is_ours = function.name.startswith(_OUR_SYMBOLS)
                if is_ours and function.linkage == Linkage.linkonce_odr:
                    function.linkage = Linkage.internal
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

    class Pipeline(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            kind = HelperLibrary if is_helper else KernelLibrary
            library = kind(self.state.targetctx.codegen(), function.__qualname__)
            library.enable_object_caching()
            self.state.library = library
            return super().compile_extra(function)

    return Pipeline
