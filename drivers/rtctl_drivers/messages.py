"""msgpack for everything that is not a frame. An array travels bit for bit, with its layout beside it."""

from typing import Any

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr


def pack(message: Any) -> bytes:
    return msgpack.packb(message, default=_plain)


def unpack(data: bytes) -> Any:
    """Raises ValueError on anything that `pack` did not write."""
    try:
        return msgpack.unpackb(data, object_hook=_array)
    except Exception as error:  # msgpack and NumPy raise a dozen kinds between them
        raise ValueError(f"malformed message: {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.void):
        return {"layout": dtype_to_descr(value.dtype), "shape": value.shape, "bytes": value.tobytes()}
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"cannot pack {type(value).__name__}")


def _array(entry: dict[str, Any]) -> Any:
    if entry.keys() != {"layout", "shape", "bytes"}:
        return entry
    array = np.frombuffer(entry["bytes"], _with_records(descr_to_dtype(entry["layout"])))
    return array.reshape(entry["shape"]).copy()[()]


def _with_records(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names is None:
        return dtype
    return np.dtype((np.record, [(name, _with_records(dtype[name])) for name in dtype.names]))
