"""Find the time among a table's columns, and settle its unit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.recording import Channel, Floats, fold
from rtctl.motion.units import PER_SECOND, UNKNOWN, split_unit
from rtctl_safety.errors import InputError

# Best first: a file with both `time` and `timestamp` counts its motion in the former.
_TIME_NAMES = (
    "time",
    "t",
    "times",
    "timefromstart",
    "elapsedtime",
    "elapsed",
    "timestamp",
    "stamp",
    "seconds",
)
# Steps this long, for this long, are as likely to be milliseconds (up to 5 kHz, from 20 ms) as seconds.
_SUSPECT_STEP, _SUSPECT_SPAN = 0.199, 20.0


class NoTimeError(InputError):
    """The file has no time, and no rate is given."""


def time_rank(title: str, options: ReadOptions) -> int | None:
    """None unless this title can name the time column; otherwise lower is better."""
    stem = fold(split_unit(title)[0])
    if options.time_column:
        wanted = options.time_column
        return 0 if title == wanted else 1 if stem == fold(split_unit(wanted)[0]) else None
    return _TIME_NAMES.index(stem) if stem in _TIME_NAMES else None


def split_time(path: Path, columns: Sequence[Channel], options: ReadOptions) -> tuple[Floats, list[Channel]]:
    """The time in seconds, and the other columns."""
    ranks = [time_rank(column.name, options) for column in columns]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    clocks = [column for column, rank in zip(columns, ranks, strict=True) if rank == best]
    others = [column for column, rank in zip(columns, ranks, strict=True) if rank != best]
    if options.sample_rate_hz and others:
        return np.arange(len(others[0].values)) / options.sample_rate_hz, others
    if not clocks:
        raise NoTimeError(
            f"{path}: no column of numbers named {options.time_column or 'time'!r} among "
            f"{', '.join(column.name for column in columns[:20])}; name the time column with "
            "reference.time_column, or set reference.sample_rate_hz if there is none"
        )
    if any(not np.array_equal(clock.values, clocks[0].values, equal_nan=True) for clock in clocks[1:]):
        raise InputError(
            f"{path}: the time column {clocks[0].name!r} is repeated with different values; "
            "give the right one its own name, and set reference.time_column to it"
        )
    return _in_seconds(path, clocks[0], options), others


def _in_seconds(path: Path, clock: Channel, options: ReadOptions) -> Floats:
    unit = options.time_unit or clock.unit
    if unit in PER_SECOND:
        return clock.values / PER_SECOND[unit]
    known = clock.values[np.isfinite(clock.values)]
    step = float(np.median(np.diff(known))) if len(known) > 1 else 0.0
    if unit != UNKNOWN or (step >= _SUSPECT_STEP and np.ptp(known) >= _SUSPECT_SPAN):
        raise InputError(
            f"{path}: column {clock.name!r} advances by {step:g} per sample, which may be seconds, "
            'milliseconds or another unit; set reference.time_unit to "s", "ms", "us" or "ns"'
        )
    return clock.values
