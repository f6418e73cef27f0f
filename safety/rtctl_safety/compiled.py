"""The arrays and records that compiled code works on."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a `record` dtype; it refers to its array, so writes go through
Records: TypeAlias = NDArray[Any]

REAL, WHOLE = "<f8", "<i8"


def record(**fields: Any) -> np.dtype[Any]:
    """A packed row whose fields read as attributes, in compiled code and in Python alike."""
    return np.dtype((np.record, list(fields.items())))


def blank(dtype: np.dtype[Any]) -> Record:
    return np.zeros(1, dtype)[0]
