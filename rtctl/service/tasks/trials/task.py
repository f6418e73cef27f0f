"""Separate trials: the rig goes to the start, plays the motion once, and holds while the learner works."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import load_experiment
from rtctl.learn.learner import Learner
from rtctl.learn.vetting import vet_command
from rtctl.logbook.entries import Decision, Trial
from rtctl.planning.plan.homing import can_run_slowed
from rtctl.service.rig.arming import refuse_injection_on_hardware, require_fit_to_arm
from rtctl.service.rig.live import Live
from rtctl.service.rig.rig import preview
from rtctl.service.study.decider import Approval
from rtctl.service.study.excitation import Excitation, note_excitation, require_safe
from rtctl.service.study.participation import booked_s, counted, lasted_s, plan_for_participant
from rtctl.service.study.study import Study
from rtctl.service.tasks.task import Task
from rtctl.service.tasks.trials.pilot import Pilot, first_move
from rtctl_drivers.driver import Description
from rtctl_safety.compiled import Record
from rtctl_safety.errors import RunError, about
from rtctl_safety.modes import Mode

LAST_START_HEAT = 0.75  # of the budget: the loop trips later, but in the middle of a trial


class Trials(Task):
    holds_between_trials, most_invalid_in_a_row = True, 3
    study: Study

    def __init__(self, experiment: Path, logbook: Path) -> None:
        self.study, self._must_run_slowed = Study(experiment, logbook), False

    def plan(self, warm_start: Path | None) -> None:
        super().plan(warm_start)
        with about(self.study.planned.path):
            refuse_injection_on_hardware(self.study.planned)

    def require_fit(self, device: Description, lockstep: bool) -> None:
        require_fit_to_arm(self.study.planned, device, lockstep)

    def require_armable(self, tick: Record) -> None:
        first_move(self.study.planned, tick, self.study.active_table())

    def attach(self, live: Live) -> None:
        super().attach(live)
        self._pilot = Pilot(self.study.planned, live)
        is_new_to_hardware = not (live.simulated or live.book.facts.has_run_slowed)
        self._must_run_slowed = is_new_to_hardware and can_run_slowed(self.study.planned)

    @classmethod
    def check(cls, experiment: Path) -> dict[str, Any]:
        planned = plan_for_participant(experiment, load_experiment(experiment))
        with about(experiment):
            learner = Learner(planned)
            vet_command(learner.estimate, planned.baseline)
            refuse_injection_on_hardware(planned)
            if device := preview(planned):
                require_fit_to_arm(planned, device, lockstep=False)
        cycle, mechanism = planned.cycle, planned.mechanism
        speeds, efforts = np.abs(cycle.motion.velocities).max(axis=0), np.abs(planned.baseline).max(axis=0)
        return {
            "motion_s": cycle.motion_end - cycle.motion_start,
            "cycle_s": float(cycle.times[-1]),
            "peak_velocity": dict(zip(planned.names, speeds.tolist(), strict=True)),
            "peak_feedforward": dict(zip(mechanism.driven_names, efforts.tolist(), strict=True)),
            "smoothed_by": dict(zip(planned.names, planned.departure.tolist(), strict=True)),
            "welded_joints": list(mechanism.welded),
            "notes": planned.notes,
            "contraction": learner.contraction(),
        }

    def describe_feedback(self) -> tuple[str, float | None, list[str]]:
        planned = self.study.planned
        return planned.actuation.feedback, planned.model.delay, ["rehearsal of the next command"]

    @property
    def has_person(self) -> bool:
        return self.study.visit is not None or self.study.planned.experiment.phase.source != "time"

    @property
    def outcome_size(self) -> int:
        outcome = self.study.planned.experiment.learning.outcome
        return len(outcome.target) if outcome else 0

    def booked_s(self) -> float:
        return booked_s(self.study.planned, self._must_run_slowed)

    def arm(self) -> None:
        self._pilot.arm(self.study.active_table())

    def commission(self) -> dict[str, Any]:
        return self._pilot.commission(self.study.active_table())

    def advance(self, wanted: int, paused: threading.Event, excitation: Excitation | None) -> list[Trial]:
        live, book, pilot = self._live, self._live.book, self._pilot
        if pilot.heat > LAST_START_HEAT:
            raise RunError(f"a motor has spent {pilot.heat:.0%} of its heat budget; let the rig cool")
        live.require_disk_space()
        latest, index = book.latest(), book.next_trial()
        if excitation:
            require_safe(excitation, self.study.learner.estimate, book, self.study.visit)
        with counted(self.study.visit, book, self.booked_s()) as attempt:
            command = latest.baseline if attempt.uses_baseline else latest.active
            command = note_excitation(book, excitation) or command
            table = book.command(command)
            pilot.go_to_start()
            if slowed := self._must_run_slowed:
                live.log.info("slowed run")
                pilot.run_slowed()
                with book.transaction():
                    book.facts.has_run_slowed = True
                self._must_run_slowed = False
            live.log.info("trial started", index=index, command=command)
            attempt.exposure_s = lasted_s(self.study.planned, slowed, pilot.run_trial(index, command, table))
            (trial,) = live.file(live.commander.finished_files())
            attempt.valid = trial.valid
        if decision := self.study.decider.retreat_if_to_blame(trial):
            live.log.info("decision", **vars(decision))
        live.require_mode(Mode.HOLDING)
        return [trial]

    def learn_from(self, trial: Trial, outcome: Sequence[float] | None, approve: Approval | None) -> Decision:
        decision = self.study.decider.learn_from(trial, outcome, approve)
        self._live.log.info("decision", **vars(decision))
        return decision

    def follow(self, decision: Decision) -> None:
        if decision.kind == "promoted":
            self.study.follow_baseline()

    def park(self) -> None:
        self._pilot.park()
