"""Calls from compiled code into C libraries that are already loaded, and a memory fence."""

import ctypes
from typing import Any

import llvmlite.binding
from numba import types
from numba.extending import intrinsic

ADDRESS, INT, SIZE, VOID = types.uintp, types.intc, types.uintp, types.void


def external(library: str | None, name: str, result: Any, *arguments: Any) -> Any:
    """Declare a C function of `library` or of what it links. Linked by name, so its callers can be cached."""
    function = getattr(ctypes.CDLL(library), name)
    llvmlite.binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(name, result(*arguments))


def _fence(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.none(), generate


fence: Any = intrinsic(_fence)  # orders reads and writes of memory that another process shares
