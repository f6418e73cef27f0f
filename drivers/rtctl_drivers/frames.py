"""The two frames of a tick. Each is one msgpack `bin` around a fixed little-endian record, read in place."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, Vector, record
from rtctl_safety.faults import FAULT
from rtctl_safety.monitor import READING, TARGET
from rtctl_safety.signals import SIGNAL

Bytes = NDArray[np.uint8]
Words = NDArray[np.int64]

ENVELOPE = 3  # msgpack's bin 16: the marker, then the length, big-endian
_BIN_16 = 0xC5


class Request(IntEnum):
    """What the loop asks of the driver host."""

    IDLE = 0
    PRELOAD = 1  # take the load with the brake still on
    DRIVE = 2
    STOP = 3
    RESET = 4
    PROBE = 5  # drive, but signs are unproven: a stop goes straight to the device, as feedback might push the rig on


class Drive(IntEnum):
    """What the driver host is doing."""

    OFF = 0  # the device has the rig: it brakes, holds or is limp
    PRELOADING = 1
    DRIVING = 2
    STOPPING = 3
    STOPPED = 4  # at rest and still powered, because this device would drop the rig


SAMPLE_HEAD = record(
    sequence=WHOLE,
    time=REAL,  # on the driver's clock
    drive=WHOLE,
    fault=FAULT,
    answered=WHOLE,  # the last sample whose command was accepted
    round_trip=REAL,  # of that sample
    stop_test=WHOLE,
    outputs=WHOLE,  # a bit for each that is on
)
COMMAND_HEAD = record(
    sequence=WHOLE,  # of the sample that this answers
    time=REAL,  # of that sample: the command expires one watchdog period later
    request=WHOLE,
    fault=FAULT,
    outputs=WHOLE,
    trial=WHOLE,  # -1 outside a trial
    motion_time=REAL,  # on the clock, since the trial's motion was due to start
)
VALUE = record(value=REAL)


def sample_layout(measured: int, commanded: int, signals: int = 0) -> np.dtype[Any]:
    return record(
        head=SAMPLE_HEAD,
        readings=(READING, (measured,)),
        applied=(VALUE, (commanded,)),
        truth=record(phase=REAL, positions=(VALUE, (measured,))),
        **({"signals": (SIGNAL, (signals,))} if signals else {}),
    )


def command_layout(measured: int, commanded: int) -> np.dtype[Any]:
    return record(
        head=COMMAND_HEAD,
        values=(VALUE, (commanded,)),
        support=(VALUE, (commanded,)),
        targets=(TARGET, (measured,)),
    )


class Sample(NamedTuple):
    """What a controller may know. A simulator's truth rides behind this, to be recorded and nothing else."""

    head: Record
    readings: Records
    applied: Vector  # what the device last received
    signals: Records  # the device's own, then each sensor's


class Command(NamedTuple):
    head: Record
    values: Vector
    support: Vector  # the torque that would hold the rig still here
    targets: Records  # so that the host can check tracking for itself


class Frame:
    """One frame's memory, seen as a message, as whole words and as a row."""

    def __init__(self, layout: np.dtype[Any]) -> None:
        memory = np.zeros(1 + layout.itemsize // 8, np.int64)
        self.words: Words = memory[1:]
        self.row = self.words.view(layout)
        self.message: Bytes = memory.view(np.uint8)[8 - ENVELOPE :]
        self.message[:ENVELOPE] = (_BIN_16, *divmod(layout.itemsize, 256))

    def sample(self) -> Sample:
        signals = self.row["signals"][0] if "signals" in (self.row.dtype.names or ()) else np.zeros(0, SIGNAL)
        return Sample(self.row["head"][0], self.row["readings"][0], self.values("applied"), signals)

    def command(self) -> Command:
        return Command(self.row["head"][0], self.values("values"), self.values("support"), self.row["targets"][0])

    def values(self, name: str) -> Vector:
        return self.row[name][0].view(np.float64)


@kernel
def copy_into(target: NDArray[Any], start: int, source: NDArray[Any]) -> int:
    """Returns where the next piece goes. Slice assignment would allocate."""
    for index in range(len(source)):
        target[start + index] = source[index]
    return start + len(source)


@kernel
def decode(received: Bytes, size: int, message: Bytes) -> bool:
    """Take `received` into `message` if it is a frame of the same layout; otherwise touch nothing."""
    if size != len(message):
        return False
    for index in range(ENVELOPE):
        if received[index] != message[index]:
            return False
    copy_into(message, 0, received)
    return True
