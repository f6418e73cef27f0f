"""What stays the same for a whole logbook: where phase comes from, the legs, the observer and timed outputs."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, Vector, blank, record


class Source(IntEnum):
    TIME = 0
    PACE = 1
    TRIGGER = 2
    EVENTS = 3
    CYCLES = 4  # continuous: each event begins a cycle


SETTINGS = record(
    source=WHOLE,
    max_tempo_change=REAL,
    max_shift=REAL,
    noise=REAL,  # of one reading of the phase, in seconds
    tempo_drift=REAL,  # per root second
    patience=REAL,  # how long a trial may wait for the person
    tempo_power=REAL,  # with which the feedforward beyond the support grows
    follows_tempo=WHOLE,
    table_rows=WHOLE,  # of a circular table
    fade=REAL,  # seconds for assistance to come or go
)
PACER = record(signal=WHOLE, threshold=REAL)  # an event is a rise through the threshold
PULSE = record(start=REAL, end=REAL)  # from the motion's start; pulse k is bit k of the outputs


class ControllerSettings(NamedTuple):
    head: Record
    pacers: Records  # one for each group of channels that has a phase of its own
    measured_groups: NDArray[np.int64]
    command_groups: NDArray[np.int64]
    is_speed: NDArray[np.int64]  # by measured channel: such a target grows with a cycle's tempo
    events: Vector  # when they fall in the motion
    pulses: Records
    # From (observer states, last commands beyond the support) to (feedback, next observer states). The gains
    # have a row for each of those outputs, so they also schedule how the observer sees the errors.
    observer: Matrix

    @property
    def states(self) -> int:
        return max(0, len(self.observer) - len(self.command_groups))

    @property
    def legs(self) -> int:
        return len(self.pacers) if self.head.source == Source.CYCLES else 0


def timed_settings(measured: int, commanded: int) -> ControllerSettings:
    """Phase is time, and there is nothing else."""
    groups = np.zeros(measured, np.int64), np.zeros(commanded, np.int64), np.zeros(measured, np.int64)
    return ControllerSettings(
        blank(SETTINGS), np.zeros(0, PACER), *groups, np.zeros(0), np.zeros(0, PULSE), np.zeros((0, 0))
    )
