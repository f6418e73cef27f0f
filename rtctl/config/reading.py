"""Answers to what a motion file leaves open: keys of `[reference]`, and options of every command that reads one."""

from dataclasses import dataclass
from typing import Literal

TimeUnit = Literal["s", "ms", "us", "ns"]


# A plain dataclass, since the command line's help would have to wait for pydantic to load.
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Parameters
    ----------
    time_column
        The column that holds the time, if its name does not say so.
    time_unit
        The unit of that column, if the file does not give it.
    sample_rate_hz
        For a file with no time column.
    decimal
        The decimal mark, if the numbers could be read either way.
    topic
        Which part of the file: a ROS bag's topic, an HDF5 group or a section of a Vicon export.
    episode
        The episode of a LeRobot data set, counted from 0.
    """

    time_column: str | None = None
    time_unit: TimeUnit | None = None
    sample_rate_hz: float | None = None
    decimal: Literal[".", ","] | None = None
    topic: str | None = None
    episode: int | None = None
