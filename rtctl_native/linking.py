"""Makes Numba optimise a tree of kernels once, as a whole.

Left alone, Numba optimises every function together with all that it calls, and makes machine code of that, at each
level of the tree. Here a function that compiled code calls stays LLVM text until it reaches the kernel that Python
calls. That shortens a cold start, and lets LLVM drop the hundreds of unused words that a named tuple passes.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_ENVIRONMENT = "_ZN08NumbaEnv"  # Numba writes to this global of each function as soon as it has compiled it


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        whole = self._shared_module = self._final_module  # what callers link
        for function in whole.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        kept = "\n".join(str(value) for value in whole.global_variables if value.name.startswith(_ENVIRONMENT))
        self._final_module = llvm.parse_assembly(kept)  # what becomes machine code


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


class PartCompiler(Compiler):  # type: ignore[misc]
    """For a function that only compiled code calls."""

    library: Any = _PartLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class EntryCompiler(PartCompiler):
    """For a function that only Python calls."""

    library = _EntryLibrary
