"""Continuous cycles: a wearable tracks a torque while the person walks, and learns from stride to stride."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.continuous import load_continuous
from rtctl.continuous.planner import Gait, plan_gait
from rtctl.control.circular import LONGEST
from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl.people import Visit, require_owner, require_protections
from rtctl.service.arming import require_matching_device
from rtctl.service.excitation import Excitation
from rtctl.service.filing import file_away, unfiled
from rtctl.service.rig import preview
from rtctl.service.stride_book import StrideBook, create_stride_book, tightenings
from rtctl.service.tasks.cycle_commissioning import commission_legs
from rtctl.service.tasks.task import Task
from rtctl.service.walk import Walk
from rtctl_drivers.driver import Description
from rtctl_safety.errors import InputError, about
from rtctl_safety.modes import Event, Mode


class Cycles(Task):
    holds_between_trials = False
    planned: Gait

    def __init__(self, stack: ExitStack, experiment: Path, logbook: Path) -> None:
        self._stack, self._path, self._folder, self._settings = stack, experiment, logbook, load_continuous(experiment)
        self.book = stack.enter_context(Logbook.open(logbook, write=True)) if layout.exists(logbook) else None
        if self.book is None:
            layout.require_room_for_new(logbook)

    def plan(self, warm_start: Path | None) -> None:
        if warm_start is not None:
            raise InputError(f"{self._path}: a continuous experiment fits no model, so it has no warm start")
        person, protocol = self._settings.participant, self._settings.protocol
        self.planned = _with_baseline(plan_gait(self._path, self._settings), self.book)
        require_owner(self._folder, person)
        self._amendments = tightenings(self.book, self.planned) if self.book else []
        self.visit = None
        if person:
            self.visit = self._stack.enter_context(Visit(person, protocol, self._folder, continuous=True))

    def require_fit(self, device: Description, lockstep: bool) -> None:
        _require_fit_to_wear(self.planned, device, lockstep)

    def open_for_writing(self) -> Logbook:
        if self.visit:
            self.visit.claim()  # first, or a failure here would leave a logbook that no participant owns
        self.book = self.book or self._stack.enter_context(create_stride_book(self._folder, self.planned))
        file_away(self.book, unfiled(self.book))
        self._strides = StrideBook(self.book, self.planned, self._amendments)
        self.recover()
        return self.book

    @classmethod
    def check(cls, experiment: Path) -> dict[str, Any]:
        gait = plan_gait(experiment, load_continuous(experiment))
        with about(experiment):
            if device := preview(gait):
                _require_fit_to_wear(gait, device, lockstep=False)
        commands = [leg.command for leg in gait.experiment.legs]
        return {
            "cycle_s": gait.length,
            "peak_torque": float(np.abs(gait.torque).max()),
            "peak_feedforward": dict(zip(commands, np.abs(gait.baseline).max(axis=0).tolist(), strict=True)),
        }

    def describe_feedback(self) -> tuple[str, float | None, list[str]]:
        model = self.planned.experiment.model
        return ("torque feedback with an observer", model.delay_s, []) if model else ("torque feedback", None, [])

    @property
    def has_person(self) -> bool:
        return True

    def booked_s(self) -> float:
        return LONGEST * self.planned.length

    def arm(self) -> None:
        live, active = self._live, self._strides.active
        if live.needs_commissioning and not live.commissioning:
            commission_legs(self.planned, live)
        else:
            live.perform(Event.ARM, self.planned.plan(self._strides.table(active), active, [], 0.0, 0))
            live.require_mode(Mode.HOLDING)

    def commission(self) -> dict[str, Any]:
        found = commission_legs(self.planned, self._live)
        self._live.perform(Event.STOP)
        return found

    def advance(self, wanted: int, paused: threading.Event, excitation: Excitation | None) -> list[Trial]:
        if excitation:
            raise InputError(f"{self.planned.path}: an excitation is for separate trials")
        return Walk(self.planned, self._live, self._strides, self.visit, wanted, paused).walk()

    def follow(self, decision: Decision) -> None:
        self.planned = _with_baseline(self.planned, self.book)
        self._strides = StrideBook(self._live.book, self.planned, [])

    def recover(self) -> None:
        self._strides.recover()


def _with_baseline(gait: Gait, book: Logbook | None) -> Gait:
    baseline = book.latest().baseline if book else 0
    return replace(gait, promoted=book.command(baseline) if book and baseline else None)


def _require_fit_to_wear(gait: Gait, device: Description, lockstep: bool) -> None:
    experiment = gait.experiment
    require_matching_device(gait.setup, device, lockstep)
    if device.unaided != "limp":
        raise InputError(f"a wearable must go limp when it stops, but this device is declared to {device.unaided}")
    require_protections(
        experiment.participant, experiment.protocol, experiment.stop.input is not None, True, device.simulated
    )
    if not device.simulated and experiment.learning.law != "off" and experiment.learning.ask_before_update:
        raise InputError(
            "there is no time to ask between cycles: on real hardware, set learning.ask_before_update = false"
        )
