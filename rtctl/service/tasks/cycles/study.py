"""A continuous experiment with its logbook."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from rtctl.config.continuous import load_continuous
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.facts import Bounds, FirstFacts
from rtctl.service.study.base_study import BaseStudy
from rtctl.service.study.binding import Binding, LimitRows, bound_settings
from rtctl.service.tasks.cycles.feedback import CHANNELS
from rtctl.service.tasks.cycles.planner import Gait, plan_gait
from rtctl.service.tasks.cycles.stride_book import StrideBook
from rtctl_safety.errors import InputError

_REHEARSED = ("driver.mishaps", "driver.press_stop_at_s", "driver.cut_stop_at_s")


class CycleStudy(BaseStudy):
    planned: Gait

    def __init__(self, experiment: Path, folder: Path) -> None:
        self._path, self._settings = experiment, load_continuous(experiment)
        super().__init__(folder)

    def plan(self, warm_start: Path | None = None) -> None:
        """Also checks the command that would run next."""
        if warm_start is not None:
            raise InputError(f"{self._path}: a continuous experiment fits no model, so it has no warm start")
        self._enrol(self._settings.participant, self._settings.protocol, continuous=True)
        self.planned, book = plan_gait(self._path, self._settings), self.book
        if book is None:
            return
        self._tightenings = self._binding().tightenings(book)
        self.follow_baseline(book)
        table = book.command(book.latest().active)
        for leg, gate in enumerate(self.planned.gates):
            if reason := gate.check_table(table[:, [leg]]):
                raise InputError(f"{self._path}: the next command may not run: {reason}")

    def follow_baseline(self, book: Logbook) -> None:
        baseline = book.latest().baseline
        self.planned = replace(self.planned, promoted=book.command(baseline) if baseline else None)
        self.strides = StrideBook(book, self.planned)

    def _binding(self) -> Binding:
        return bind_cycles(self.planned)

    def _recover(self, book: Logbook, found: list[Trial]) -> None:
        self.follow_baseline(book)
        self.strides.recover()


def bind_cycles(gait: Gait) -> Binding:
    identity = {key: value for key, value in bound_settings(gait.experiment).items() if key not in _REHEARSED}
    identity["reference"] = hashlib.sha256(np.round(gait.torque, 9).tobytes()).hexdigest()
    facts: FirstFacts = {
        "names": gait.names,
        "units": ["N m"],
        "driven": list(range(0, len(gait.names), CHANNELS)),
        "cycle": {"motion": [gait.torque[:, None]], "motion_start": 0.0},
    }
    bounds, inputs = Bounds(gait.limits, gait.trust_region), [gait.path, gait.experiment.reference.file]
    return Binding(gait.path, identity, bounds, partial(_limit_rows, gait), inputs, facts, gait.baseline)


def _limit_rows(gait: Gait, bounds: Bounds) -> LimitRows:
    limits, trust_region = bounds
    legs, measured, commanded = [leg.name for leg in gait.experiment.legs], limits.measured, limits.commanded
    torques, angles = measured[0::CHANNELS], measured[1::CHANNELS]
    return [
        ("limits.torque", legs, -1, torques["lower"]),
        ("limits.torque", legs, 1, torques["upper"]),
        ("limits.torque_rate", legs, 1, torques["speed"]),
        ("limits.tracking_error", legs, 1, torques["tracking"]),
        ("limits.position", legs, -1, angles["lower"]),
        ("limits.position", legs, 1, angles["upper"]),
        ("limits.velocity", legs, 1, angles["speed"]),
        ("limits.command", legs, 1, commanded["upper"]),
        ("limits.command_rate", legs, 1, commanded["rise"]),
        ("learning.max_step", legs, 1, (trust_region.max_step / commanded["upper"]).round(12)),
        ("learning.max_drift", legs, 1, (trust_region.max_drift / commanded["upper"]).round(12)),
        ("limits.watchdog_s", [""], 1, [limits.rig.watchdog]),
    ]
