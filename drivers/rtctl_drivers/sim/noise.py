"""Random numbers whose state lies in a record's `stream`.

Numba's own generator belongs to a thread, and a simulator may be stepped by several, or share one with another.
"""

import math

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record

STREAM = "<u8"


@kernel
def uniform(state: Record) -> float:
    """SplitMix64, scaled to (0, 1]."""
    state.stream += np.uint64(0x9E3779B97F4A7C15)
    bits = (state.stream ^ (state.stream >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) + 1.0) / 2.0**53


@kernel
def normal(state: Record) -> float:
    """Box and Muller's transform."""
    return math.sqrt(-2.0 * math.log(uniform(state))) * math.cos(2.0 * math.pi * uniform(state))
