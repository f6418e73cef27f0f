"""What a motion file holds, whatever its format."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl.motion.units import TO_SI, split_unit
from rtctl_safety.errors import InputError

Floats = NDArray[np.float64]


class Channel(NamedTuple):
    """One column of numbers in the file's own unit. NaN marks a missing value."""

    name: str
    unit: str
    values: Floats


@dataclass(frozen=True, eq=False)
class Recording:
    """`time` is in seconds, keeps the file's origin and never runs backward. Channel names may repeat."""

    path: Path
    time: Floats
    channels: Sequence[Channel]
    # Columns of words, such as an export's `stage`.
    text: Mapping[str, NDArray[np.str_]] = field(default_factory=dict)
    # What the reader concluded or tolerated, for the record of steps.
    notes: Sequence[str] = ()
    # By channel, what a user who plays it should know about its unit.
    unit_notes: Mapping[str, str] = field(default_factory=dict)
    # Each sample's line, in a text table.
    lines: NDArray[np.intp] | None = None
    # Planned points may lie any time apart, whereas a pause in a measurement is lost data.
    waypoints: bool = False

    def place(self, sample: int) -> str:
        """Where a user finds this sample, to open a message with."""
        where = f"sample {sample + 1}" if self.lines is None else f"line {self.lines[sample]}"
        return f"{self.path}, {where}"

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def channel(self, name: str) -> Channel:
        """The channel of that name, whatever its case or written unit. `name#2` is the second so named."""
        matches = self._matches(name)
        if not matches:
            names = [channel.name for channel in self.channels]
            if len(names) > 20:
                names = [*difflib.get_close_matches(name, names, n=8, cutoff=0), "..."]
            listing = ", ".join(names)
            if "\N{REPLACEMENT CHARACTER}" in listing:
                listing += "; some letters are unreadable, so save the file as UTF-8"
            cause = "text instead of numbers in column" if name in self.text else "no column"
            raise InputError(f"{self.path}: {cause} {name!r}; the columns of numbers are {listing}")
        first, *others = matches
        if any(c.unit != first.unit or not np.array_equal(c.values, first.values, True) for c in others):
            raise InputError(
                f"{self.path}: the name {name!r} is repeated in {len(matches)} columns that differ; "
                f'choose "{name}#1" to "{name}#{len(matches)}" in reference.columns'
            )
        return first

    def marker_columns(self, name: str) -> list[str]:
        joiner = next((joiner for joiner in ("_t", ".t", "_", " ") if f"{name}{joiner}x" in self), ".")
        return [f"{name}{joiner}{axis}" for axis in "xyz"]

    def marker(self, name: str, unit: str | None = None) -> Floats:
        """A marker's x, y and z in metres (samples x 3), NaN where hidden. `unit` overrides the file's."""
        axes = [self.channel(column) for column in self.marker_columns(name)]
        for axis in axes:
            if (unit or axis.unit) not in TO_SI["m"]:
                raise InputError(
                    f"{self.path}: the unit of {axis.name!r} is {unit or axis.unit}; "
                    'set reference.unit to "m", "cm" or "mm"'
                )
        return np.column_stack([axis.values * TO_SI["m"][unit or axis.unit] for axis in axes])

    def _matches(self, name: str) -> list[Channel]:
        if exact := [channel for channel in self.channels if channel.name == name]:
            return exact
        if numbered := re.fullmatch(r"(.+)#([1-9]\d*)", name):
            return self._matches(numbered[1])[int(numbered[2]) - 1 :][:1]
        stem, unit = split_unit(name)
        return [
            channel
            for channel in self.channels
            if fold(name) == fold(channel.name)
            or (fold(name) == fold(split_unit(channel.name)[0]) and channel.unit in TO_SI["rad"] | TO_SI["m"])
            or (fold(stem), unit) == (fold(channel.name), channel.unit)
        ]


def fold(name: str) -> str:
    """A name without the case and spacing that people vary."""
    return re.sub(r"[\s_-]+", "", name).casefold()
