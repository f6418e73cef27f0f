"""Brings a table inside its bounds."""

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds


def project(table: Matrix, bounds: Bounds) -> Matrix:
    """A legal table is unchanged. If any table is legal, the result is."""
    lower, upper, result = (np.array(values, float, order="C") for values in (bounds.lower, bounds.upper, table))
    _project(result, lower, upper, np.ascontiguousarray(bounds.fall), np.ascontiguousarray(bounds.rise))
    return result


@kernel
def _project(table: Matrix, lower: Matrix, upper: Matrix, fall: Matrix, rise: Matrix) -> None:
    for index in range(table.shape[1]):
        for row in range(len(table) - 2, -1, -1):  # keep only values from which the rest can still be reached
            lower[row, index] = max(lower[row, index], lower[row + 1, index] - rise[row, index])
            upper[row, index] = min(upper[row, index], upper[row + 1, index] + fall[row, index])
        for row in range(len(table)):
            value = table[row, index]
            if row:
                before = table[row - 1, index]
                value = min(max(value, before - fall[row - 1, index]), before + rise[row - 1, index])
            table[row, index] = min(max(value, lower[row, index]), upper[row, index])
