"""The memory that the service and the loop share: orders and the plan go down, tick records come up.

Each counter has one writer. The service writes the plan only while the loop is waiting or, in continuous
mode, changes only the tables of legs that are not about to copy theirs.
"""

import ctypes
import mmap
import os
from typing import Any, NamedTuple

import numpy as np

from rtctl.realtime.control.controller import as_words, tick_layout
from rtctl.realtime.control.plan import INPUT, PLAN, Plan
from rtctl_drivers.frames import Words
from rtctl_native.foreign import fence
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, record
from rtctl_safety.modes import Event
from rtctl_safety.monitor import TARGET

_MFD_CLOEXEC = 1

DESK = record(
    event=WHOLE,
    orders=WHOLE,
    stops=WHOLE,  # apart from the other orders, so that none can overwrite a stop
    read=WHOLE,
    quit=WHOLE,
    orders_taken=WHOLE,
    stops_taken=WHOLE,
    written=WHOLE,
)


class Sizes(NamedTuple):
    measured: int
    commanded: int
    plan_rows: int
    gain_rows: int
    ring_rows: int
    signals: int = 0
    states: int = 0
    legs: int = 0


class Shared(NamedTuple):
    desk: Record
    plan: Plan
    ring: Words


def new_memory() -> int:
    """A descriptor for an arena. It has no name, so nothing is left behind."""
    # Python has no os.memfd_create where it was built for an old glibc, as conda's is.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"rtctl", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Arena:
    def __init__(self, sizes: Sizes, descriptor: int) -> None:
        measured, commanded = sizes.measured, sizes.commanded
        parts: dict[str, Any] = {
            "desk": (DESK, (1,)),
            "head": (PLAN, (1,)),
            "targets": (TARGET, (sizes.plan_rows, measured)),
            "inputs": (INPUT, (sizes.plan_rows, commanded)),
            "gains": (np.dtype(REAL), (sizes.gain_rows, commanded + sizes.states, 2 * measured)),
            "ring": (tick_layout(measured, commanded, sizes.signals, sizes.legs), (sizes.ring_rows,)),
        }
        ends = np.cumsum([dtype.itemsize * np.prod(shape) for dtype, shape in parts.values()]).tolist()
        os.ftruncate(descriptor, ends[-1])
        memory = mmap.mmap(descriptor, ends[-1], flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        desk, head, targets, inputs, gains, self._ticks = (
            np.ndarray(shape, dtype, memory, start)
            for (dtype, shape), start in zip(parts.values(), [0, *ends], strict=False)
        )
        self._plan_head = head
        self.shared = Shared(desk[0], Plan(head[0], targets, inputs, gains), as_words(self._ticks))

    def load(self, plan: Plan) -> None:
        self._plan_head[0] = plan.head
        for source, slot in zip(plan[1:], self.shared.plan[1:], strict=True):
            slot[: len(source)] = source

    def order(self, event: int) -> None:
        desk = self.shared.desk
        if event == Event.STOP:
            desk.stops += 1
        else:
            desk.event = event
            desk.orders = _ordered(desk.orders + 1)

    def collect(self) -> Records:
        """The ticks recorded since the last call."""
        desk, ring = self.shared.desk, self.shared.ring
        written = _ordered(desk.written)
        words = ring.take(np.arange(desk.read, written), axis=0, mode="wrap")
        desk.read = _ordered(written)
        return words.reshape(-1).view(self._ticks.dtype)


@kernel
def _ordered(value: int) -> int:
    """What was read or written before this call is so before anything after it."""
    fence()
    return value
