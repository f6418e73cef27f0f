"""Figures of a trial that may lack some samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtctl_safety.norms import rms


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def known_rms(values: NDArray[Any]) -> float | None:
    """Of those that are finite, if any is."""
    known = values[np.isfinite(values)]
    return rms(known) if len(known) else None


def peak(values: NDArray[Any]) -> float:
    return float(np.fmax.reduce(np.abs(values), initial=np.nan))
