"""A quantity as an engineer writes it."""

import math

_PREFIXES = ("", "m", "µ", "n")


def with_prefix(value: float, unit: str) -> str:
    """Three digits, as in "15.1 mrad". A mixed unit such as "m, rad" takes the prefix in each part."""
    rounded = float(f"{value:.3g}")
    steps = min(max(-math.floor(math.log10(abs(rounded)) / 3), 0), len(_PREFIXES) - 1) if rounded else 0
    return f"{rounded * 1000**steps:.3g} {'/'.join(_PREFIXES[steps] + part for part in unit.split(', '))}"
