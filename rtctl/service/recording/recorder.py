"""Which ticks go into which file: every trial, move and stop, and of an idle rig the seconds around an incident."""

import itertools
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtctl.logbook.folder import BETWEEN, TRIALS
from rtctl.logbook.segment import SegmentWriter
from rtctl.planning.plan.setup import Setup
from rtctl.realtime.control.controller import ControllerState
from rtctl.realtime.control.plan import Plan, new_plan
from rtctl.realtime.control.rerun import rerun
from rtctl_safety.compiled import Records
from rtctl_safety.limits import blank_limits
from rtctl_safety.modes import Event, Mode

AROUND_INCIDENT_S = 5.0
_AT_REST = (Mode.DISABLED, Mode.HOLDING, Mode.FAULTED)


class _IdleTicks(NamedTuple):
    """With all that a file needs to begin with them."""

    stretch: int
    memory: Records
    plan: Plan
    ticks: Records
    end: int  # counted in ticks of this run


def compile_recorder() -> None:
    state = ControllerState(blank_limits(1, 1))
    rerun(state, new_plan(1, 1, 2, 2), np.zeros(0, state.layout))


class Recorder:
    """Each trial gets a file, and so does each unbroken stretch of other ticks that is kept.

    A file opens with the controller's memory. That comes from running every tick again here, kept or not, so the
    loop spends no time on it. An incident is a fault, or a stop that the service did not order itself.
    """

    def __init__(self, folder: Path, setup: Setup, opening: dict[str, Any]) -> None:
        limits, settings = setup.limits, setup.controller_settings
        sides = {"signals": list(setup.signal_names), "outputs": list(setup.wanted.outputs)}
        joints = {"names": [channel.name for channel in setup.wanted.measured]}
        self._opening = opening | sides | joints | {"limits": limits._asdict(), "wiring": settings._asdict()}
        self.folder, self._mirror = folder, ControllerState(limits, settings)
        self._plan = new_plan(len(limits.measured), len(limits.commanded), 2, 2, settings.states)
        self._file: SegmentWriter | None = None
        self._idle: deque[_IdleTicks] = deque()  # not on the disk, unless an incident follows
        self._last: Records = np.zeros(0, self._mirror.layout)
        self._around = round(AROUND_INCIDENT_S / float(limits.rig.period))
        self._stretch = self._count = self._keep_until = 0
        self.finished: list[str] = []

    @property
    def is_in_trial(self) -> bool:
        return self._file is not None and self._file.path.parent.name == TRIALS

    def load(self, plan: Plan, command: int | None) -> None:
        if plan.head.trial >= 0:
            self.cut()
            name, trial = f"{TRIALS}/{plan.head.trial:06d}.mcap", int(plan.head.trial)
            self._file = self._open(name, self._mirror.snapshot, self._plan, trial, command)
        self._current_file().add_plan(plan._asdict())
        self._plan = plan

    def add(self, ticks: Records, awaited: Event | None) -> None:
        """`awaited` is the service's order that is under way."""
        joined = np.concatenate([self._last, ticks])
        if _has_incident(joined, ticks, awaited):
            self.save_idle_ticks()
            self._keep_until = self._count + len(ticks) + self._around
        may_skip = self._count >= max(1, self._keep_until) and awaited in (None, Event.GO_ON)
        self._count += len(ticks)
        if may_skip and _is_idle(joined, ticks):
            self.cut()
            self._idle.append(_IdleTicks(self._stretch, self._mirror.snapshot.copy(), self._plan, ticks, self._count))
        else:
            self._current_file().append(ticks)
        while self._idle and self._idle[0].end < self._count - self._around:
            self._idle.popleft()
        rerun(self._mirror, self._plan, ticks)
        self._last = ticks[-1:]

    def cut(self) -> None:
        """Close the file here. The next tick that is kept opens another."""
        file, self._file = self._file, None
        if file is not None:
            self._stretch += 1
            self._finish(file)

    def save_idle_ticks(self) -> None:
        """Those of the last seconds. Their files' names were left free, so that names stay in the order of time."""
        idle, self._idle = self._idle, deque()
        for stretch, batches in itertools.groupby(idle, lambda batch: batch.stretch):
            first, *others = batches
            file = self._open(self._name(stretch), first.memory, first.plan)
            file.append(np.concatenate([batch.ticks for batch in (first, *others)]))
            self._finish(file)

    def _current_file(self) -> SegmentWriter:
        if self._file is None:
            self._stretch += 1
            self._file = self._open(self._name(self._stretch), self._mirror.snapshot, self._plan)
        return self._file

    def _name(self, stretch: int) -> str:
        return f"{BETWEEN}/run-{self._opening['run']:04d}-{stretch:06d}.mcap"

    def _open(
        self, name: str, memory: Records, plan: Plan, trial: int | None = None, command: int | None = None
    ) -> SegmentWriter:
        opening = self._opening | {"trial": trial, "command": command, "memory": memory}
        file = SegmentWriter(self.folder / name, self._mirror.layout, opening)
        if self._mirror.controller.settings.legs:
            file.add_plan(plan._asdict())  # it is still playing
        return file

    def _finish(self, file: SegmentWriter) -> None:
        file.finish()
        self.finished.append(str(file.path.relative_to(self.folder)))


def _has_incident(joined: Records, ticks: Records, awaited: Event | None) -> bool:
    """`joined` is `ticks` with the one before them."""
    faults = joined["command"]["head"]["fault"]["code"]
    is_stopped = awaited != Event.STOP and (ticks["order"]["event"] == Event.STOP).any()
    return bool(is_stopped or faults[1:][np.diff(faults) != 0].any())


def _is_idle(joined: Records, ticks: Records) -> bool:
    """At rest, with no order but to let time pass, and with no change of mode or of the participant's stop test."""
    modes, stop_tests = joined["trace"]["mode"], joined["sample"]["head"]["stop_test"]
    is_steady = modes[0] in _AT_REST and not (np.ptp(modes) or np.ptp(stop_tests))
    has_orders = ((ticks["order"]["event"] != Event.NONE) & (ticks["order"]["event"] != Event.GO_ON)).any()
    return bool(is_steady and not has_orders and ticks["trace"]["waiting"].all())
