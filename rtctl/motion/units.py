"""Units, and how people write them in a column's title."""

import math
import re

UNKNOWN = "unknown"
# ROS positions are SI, but only the robot's model tells a hinge from a slide.
RAD_OR_M = "rad or m"
# The file does not say, and other units are as common in its format, so SI cannot be presumed.
UNSTATED = "unstated"

# For each SI unit: what one of each related unit is worth.
TO_SI = {
    "rad": {"rad": 1.0, "deg": math.pi / 180, "rev": math.tau},
    "m": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6},
}
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60}

_SPELLINGS = {
    "rad": "rads radian radians",
    "deg": "degs degree degrees ° º",
    "rev": "revs revolutions turns",
    "m": "meter meters metre metres",
    "cm": "centimeters centimetres",
    "mm": "millimeters millimetres",
    "um": "μm micron microns micrometers micrometres",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "μs usec micros microseconds",
    "ns": "nsec nanos nanoseconds",
    "min": "minutes",
    "N m": "nm n.m n*m n·m n-m",
    "deg/s": "°/s",
    **dict.fromkeys(["N", "rad/s", "m/s", "mm/s", "rpm", "mV", "%"], ""),
}
_UNITS = {word.casefold(): unit for unit, words in _SPELLINGS.items() for word in [unit, *words.split()]}
_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[\uff08]([^()\[\]]*)[)\]\uff09]")
_SUFFIXED = re.compile(r"(.*[^\s_./])[\s_./]+([^\s_./]+)")
# A bare `_m` or `_min` more often means "measured" or "minimum".
_CLEAR_AS_SUFFIX = {"rad", "deg", "cm", "mm", "um", "s", "ms", "us", "ns"}


def parse_unit(text: str) -> str:
    """The usual symbol for `Degrees`, `[deg]` or `°`; UNKNOWN for anything that is not a known unit."""
    return _UNITS.get(text.strip("()[] \t").casefold(), UNKNOWN)


def written_unit(text: str) -> str:
    """For a place that can only hold a unit. An unfamiliar one is kept, so that it is never taken for SI."""
    if (unit := parse_unit(text)) != UNKNOWN:
        return unit
    return text.strip("()[]- \t") or UNKNOWN


def split_unit(title: str) -> tuple[str, str]:
    """`knee (deg)`, `knee [°]` and `knee_deg` all give `("knee", "deg")`."""
    if (match := _BRACKETED.fullmatch(title)) and match[1] and parse_unit(match[2]) != UNKNOWN:
        return match[1], parse_unit(match[2])
    if (match := _SUFFIXED.fullmatch(title)) and (unit := parse_unit(match[2])) in _CLEAR_AS_SUFFIX:
        stem, above = split_unit(match[1])
        return (match[1], unit) if above == UNKNOWN else (stem, f"{above}/{unit}")
    return title, UNKNOWN
