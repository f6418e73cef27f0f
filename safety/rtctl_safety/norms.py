"""The size of an error."""

import numpy as np
from numpy.typing import ArrayLike


def rms(values: ArrayLike) -> float:
    """Over every value. It is NaN if one of them is, so that a check on it fails."""
    return float(np.sqrt(np.mean(np.square(values))))
