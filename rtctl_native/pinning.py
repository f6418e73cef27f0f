"""Hands a named tuple of arrays and records to kernels without unpacking it at each call.

Numba is slow to identify and unpack one as large as the supervisor, and the host makes several such calls a tick.
The arrays stay where they are, so this keeps what the first call made of them.
"""

import hashlib
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, models, register_model, unbox

Fields = TypeVar("Fields", bound=tuple[Any, ...])

_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()  # cached kernels hold a copy of `_unpack`


def pin(fields: Fields) -> Fields:
    """Only for passing to a `kernel`, which sees the same memory as through `fields`."""
    return fields if numba.config.DISABLE_JIT else cast(Fields, _Pinned(fields))


class _Pinned:
    def __init__(self, fields: tuple[Any, ...]) -> None:
        self.fields, self._numba_type_ = fields, _PinnedType(numba.typeof(fields))
        context = cpu_target.target_context
        size = context.get_abi_sizeof(context.get_value_type(self._numba_type_))
        self._memory = np.zeros(2 + size // 8, np.int64)  # whether it is filled, then the unpacked tuple
        self.address = self._memory.ctypes.data


class _PinnedType(types.NamedTuple):  # type: ignore[misc]
    def __init__(self, plain: Any) -> None:
        super().__init__(tuple(plain), plain.instance_class)
        self.plain, self.source, self.name = plain, _SOURCE, f"Pinned{plain.name}"

    @property
    def key(self) -> tuple[Any, str]:
        return self.plain, self.source


def _unpack(kind: _PinnedType, pinned: Any, call: Any) -> Any:
    if call.context.enable_nrt:
        raise TypeError("a pinned tuple counts no references, so only a kernel may take it")
    builder, python = call.builder, call.pyapi
    address = python.object_getattr_string(pinned, "address")
    word, layout = call.context.get_value_type(types.int64), call.context.get_value_type(kind)
    filled = builder.bitcast(python.long_as_voidptr(address), word.as_pointer())
    python.decref(address)
    kept = builder.bitcast(builder.gep(filled, [word(1)]), layout.as_pointer())
    with builder.if_then(builder.icmp_signed("==", builder.load(filled), word(0))):
        fields = python.object_getattr_string(pinned, "fields")
        native = call.unbox(kind.plain, fields)
        builder.store(native.value, kept)
        builder.store(builder.zext(builder.not_(native.is_error), word), filled)
        if native.cleanup:
            native.cleanup()
        python.decref(fields)
    return NativeValue(builder.load(kept), is_error=builder.icmp_signed("==", builder.load(filled), word(0)))


register_model(_PinnedType)(models.TupleModel)
unbox(_PinnedType)(_unpack)
