"""Compiler pipelines that optimise a kernel once, together with its helpers.

Numba optimises every function twice and emits machine code for it, each time with a copy of all
that it calls, so compile time grows with the depth of the calls. Here a helper stays as LLVM code
until a kernel takes it in. There it is private, so LLVM may also drop its unused arguments.

This leans on Numba's internals. Only compile time and speed depend on it, never a result.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OUR_SYMBOLS = "_ZN7nechain"


class _NoEnvironments:
    def set_env(self, name: str, environment: object) -> None:
        """A helper has no machine code of its own to be given an environment."""


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    codegen = _NoEnvironments()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith(_OUR_SYMBOLS):
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Pipeline(Compiler):  # type: ignore[misc]
    library_class: Any

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class HelperPipeline(_Pipeline):
    """For a function that only compiled code calls."""

    library_class = _HelperLibrary


class KernelPipeline(_Pipeline):
    """For a function that Python calls, and that counts no references."""

    library_class = _KernelLibrary
