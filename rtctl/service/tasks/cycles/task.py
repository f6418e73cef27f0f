"""Continuous cycles: a wearable tracks a torque while the person walks, and learns from stride to stride."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.continuous import load_continuous
from rtctl.logbook.entries import Decision, Trial
from rtctl.people import require_protections
from rtctl.realtime.control.circular import LONGEST
from rtctl.service.rig.arming import require_matching_device
from rtctl.service.rig.rig import preview
from rtctl.service.study.excitation import Excitation
from rtctl.service.tasks.cycles.commissioning import commission_legs
from rtctl.service.tasks.cycles.planner import Gait, plan_gait
from rtctl.service.tasks.cycles.study import CycleStudy
from rtctl.service.tasks.cycles.walk import Walk
from rtctl.service.tasks.task import Task
from rtctl_drivers.driver import Description
from rtctl_safety.errors import InputError, about
from rtctl_safety.modes import Event, Mode


class Cycles(Task):
    holds_between_trials = False
    study: CycleStudy

    def __init__(self, experiment: Path, logbook: Path) -> None:
        self.study = CycleStudy(experiment, logbook)

    def require_fit(self, device: Description, lockstep: bool) -> None:
        _require_fit_to_wear(self.study.planned, device, lockstep)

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
        model = self.study.planned.experiment.model
        return ("torque feedback with an observer", model.delay_s, []) if model else ("torque feedback", None, [])

    @property
    def has_person(self) -> bool:
        return True

    def booked_s(self) -> float:
        return LONGEST * self.study.planned.length

    def arm(self) -> None:
        live, active = self._live, self.study.strides.active
        if not (live.simulated or live.commissioning):
            commission_legs(self.study.planned, live)
        else:
            live.perform(Event.ARM, self.study.planned.plan(self.study.strides.table(active), active, [], 0.0, 0))
            live.require_mode(Mode.HOLDING)

    def commission(self) -> dict[str, Any]:
        found = commission_legs(self.study.planned, self._live)
        self._live.perform(Event.STOP)
        return found

    def advance(self, wanted: int, paused: threading.Event, excitation: Excitation | None) -> list[Trial]:
        if excitation:
            raise InputError(f"{self.study.planned.path}: an excitation is for separate trials")
        return Walk(self.study.planned, self._live, self.study.strides, self.study.visit, wanted, paused).walk()

    def follow(self, decision: Decision) -> None:
        self.study.follow_baseline(self._live.book)

    def recover(self) -> None:
        self.study.strides.recover()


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
