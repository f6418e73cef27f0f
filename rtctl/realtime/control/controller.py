"""Everything that `tick` reads and writes, and the row that records one call of it."""

from typing import Any, NamedTuple

import numpy as np

from rtctl.realtime.control.circular import LEG, Circle
from rtctl.realtime.control.pacing import PACING
from rtctl.realtime.control.plan import INPUT, Setpoint
from rtctl.realtime.control.settings import ControllerSettings, timed_settings
from rtctl_drivers.frames import Command, Frame, Sample, Words, command_layout, copy_into, sample_layout
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, Vector, record
from rtctl_safety.faults import FAULT
from rtctl_safety.limits import Limits
from rtctl_safety.monitor import ESTIMATE, MONITOR, TARGET, Monitor
from rtctl_safety.oscillation import EFFORT, Watch, new_watch

ORDER = record(event=WHOLE, fault=FAULT)  # the fault is one that only the process around `tick` can see
MEMORY = record(
    mode=WHOLE,
    start_time=REAL,
    phase=REAL,
    tempo=REAL,
    blend=REAL,
    loose=WHOLE,
    preloading=WHOLE,
    resetting=WHOLE,
    ordered_at=REAL,
    at_boundary=WHOLE,  # a cycle has ended, and the service has not answered yet
)
TRACE = record(mode=WHOLE, stage=WHOLE, phase=REAL, tempo=REAL, limited=WHOLE, heat=REAL, waiting=WHOLE)


def tick_layout(measured: int, commanded: int, signals: int = 0, legs: int = 0) -> np.dtype[Any]:
    """Inputs first, then outputs."""
    return record(
        sample=sample_layout(measured, commanded, signals),
        order=ORDER,
        command=command_layout(measured, commanded),
        trace=TRACE,
        efforts=(EFFORT, (commanded,)),
        **({"legs": (LEG, (legs,))} if legs else {}),
    )


def memory_layout(measured: int, commanded: int, settings: ControllerSettings) -> np.dtype[Any]:
    """All that one tick leaves for the next."""
    return record(
        head=MEMORY,
        monitor=MONITOR,
        estimates=(ESTIMATE, (measured,)),
        heat=(REAL, (commanded,)),
        targets=(TARGET, (measured,)),
        inputs=(INPUT, (commanded,)),
        gains=(REAL, (commanded + settings.states, 2 * measured)),
        previous=(REAL, (commanded,)),
        pacing=PACING,
        legs=(LEG, (settings.legs,)),
        table=(REAL, (int(settings.head.table_rows), commanded)),
        target_carry=(REAL, (measured,)),
        command_carry=(REAL, (commanded,)),
        observer=(REAL, (len(settings.observer),)),
    )


class Controller(NamedTuple):
    limits: Limits
    memory: Record
    monitor: Monitor
    setpoint: Setpoint
    previous: Vector
    wanted: Vector
    law: Vector  # the feedback, then the observer's next states
    sample: Sample
    order: Record
    command: Command
    trace: Record
    efforts: Records
    settings: ControllerSettings
    pacing: Record
    circle: Circle
    observer: Vector  # its states, then the last commands beyond the support
    watch: Watch  # `tick` never reads it
    effort_at_change: Vector  # also kept between ticks, and not by `tick`


class Row(NamedTuple):
    """The pieces of a tick's record, as words, in the order of `tick_layout`."""

    sample: Words
    order: Words
    command: Words
    outcome: Words
    legs: Words


class ControllerState:
    """Owns the memory behind a `Controller`. `snapshot` is live: copy it to keep it, assign to it to restore."""

    def __init__(self, limits: Limits, settings: ControllerSettings | None = None) -> None:
        sizes = len(limits.measured), len(limits.commanded)
        settings = settings or timed_settings(*sizes)
        self.layout = tick_layout(*sizes, len(limits.signals), settings.legs)
        self.sample, self.command = Frame(sample_layout(*sizes, len(limits.signals))), Frame(command_layout(*sizes))
        self.snapshot = np.zeros(1, memory_layout(*sizes, settings))
        order = np.zeros(1, ORDER)
        outcome = np.zeros(1, record(trace=TRACE, efforts=(EFFORT, sizes[1:])))
        memory = {name: self.snapshot[name][0] for name in self.snapshot.dtype.names or ()}
        words = order.view(np.int64), self.command.words, outcome.view(np.int64), memory["legs"].view(np.int64)
        self.row = Row(self.sample.words, *words)
        self.controller = Controller(
            limits,
            memory["head"],
            Monitor(memory["monitor"], memory["estimates"], memory["heat"]),
            Setpoint(memory["targets"], memory["inputs"], memory["gains"]),
            memory["previous"],
            np.zeros(sizes[1]),
            np.zeros(sizes[1] + settings.states),
            self.sample.sample(),
            order[0],
            self.command.command(),
            outcome["trace"][0],
            outcome["efforts"][0],
            settings,
            memory["pacing"],
            Circle(memory["legs"], memory["table"], memory["target_carry"], memory["command_carry"]),
            memory["observer"],
            new_watch(sizes[1]),
            np.zeros(sizes[1]),
        )


def as_words(ticks: Records) -> Words:
    return ticks.view(np.int64).reshape(len(ticks), ticks.itemsize // 8)


@kernel
def store(row: Row, words: Words) -> None:
    place = copy_into(words, 0, row.sample)
    place = copy_into(words, place, row.order)
    place = copy_into(words, place, row.command)
    place = copy_into(words, place, row.outcome)
    copy_into(words, place, row.legs)


@kernel
def restore_inputs(row: Row, words: Words) -> None:
    samples = len(row.sample)
    copy_into(row.sample, 0, words[:samples])
    copy_into(row.order, 0, words[samples : samples + len(row.order)])
