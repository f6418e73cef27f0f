"""The main job: check an experiment, or run it for so many valid trials and learn between them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import is_continuous, load_experiment, outcome_size
from rtctl.learn.learner import Learner
from rtctl.learn.lesson import Lesson
from rtctl.learn.vetting import vet_command
from rtctl.logbook.entries import Trial
from rtctl.service.arming import operator_consent, refuse_injection_on_hardware, require_fit_to_arm
from rtctl.service.companions import OnStop
from rtctl.service.events import Listener
from rtctl.service.participation import plan_for_participant
from rtctl.service.rig import commission
from rtctl.service.session import Session
from rtctl.service.wearable import WearableSession, check_wearable
from rtctl_drivers.registry import find_driver
from rtctl_safety.errors import InputError, RunError, about

MAX_INVALID_IN_A_ROW = 3


def check(experiment: str | Path) -> dict[str, Any]:
    """Validate, plan and rehearse. Nothing moves, and no device is opened."""
    path = Path(experiment)
    if is_continuous(path):
        return check_wearable(path)
    planned = plan_for_participant(path, load_experiment(path))
    with about(path):
        learner = Learner(planned)
        vet_command(learner.belief, planned.baseline)
        refuse_injection_on_hardware(planned)
        if planned.experiment.driver is not None:
            order = commission(planned, 0)
            if device := find_driver(order.settings["kind"]).preview(order):
                require_fit_to_arm(planned, device, lockstep=False)
    cycle, mechanism = planned.cycle, planned.model.mechanism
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


def run(
    experiment: str | Path,
    logbook: str | Path,
    trials: int,
    *,
    lockstep: bool = False,
    in_process: bool = False,
    seed: int = 0,
    warm_start: str | Path | None = None,
    armed: bool = False,
    ask: Callable[[str], bool] | None = None,
    measure_outcome: Callable[[Trial], Sequence[float]] | None = None,
    listener: Listener | None = None,
    on_stop: OnStop = "end",
) -> list[Trial]:
    """Run `trials` more valid trials, resuming `logbook` if it exists. Returns this run's trials.

    Real hardware is armed if `armed` is true or `ask` says yes, and `ask` is also asked before each update.
    `rtctl stop` ends the run with RunError or, with `on_stop="interrupt"`, as Ctrl-C does.
    """
    if trials < 1:
        raise InputError(f"the number of trials should be at least 1, not {trials}")
    if outcome_size(Path(experiment)) and measure_outcome is None:
        raise InputError(f"{experiment}: learning.outcome needs a terminal to ask at, or measure_outcome in Python")

    options: dict[str, Any] = {
        "lockstep": lockstep,
        "in_process": in_process,
        "seed": seed,
        "listener": listener,
        "admit": operator_consent(armed, ask),
        "on_stop": on_stop,
    }
    if is_continuous(Path(experiment)):
        if warm_start is not None:
            raise InputError(f"{experiment}: a continuous experiment fits no model, so it has no warm start")
        with WearableSession(experiment, logbook, **options) as worn:
            return worn.walk(trials, lambda: worn.device.simulated or not ask or ask("The rest is over. Arm again?"))
    with Session(experiment, logbook, **options, warm_start=warm_start) as session:
        must_ask = not session.device.simulated and session.planned.experiment.learning.ask_before_update
        return _run_trials(session, trials, ask if must_ask else None, measure_outcome)


def _run_trials(
    session: Session,
    wanted: int,
    ask: Callable[[str], bool] | None,
    measure_outcome: Callable[[Trial], Sequence[float]] | None,
) -> list[Trial]:
    def approve(lesson: Lesson) -> bool:
        return ask is None or ask(f"Apply this update? {lesson.summary}")

    def learn() -> None:
        if trial := session.book.undecided_trial():
            session.learn(measure_outcome(trial) if measure_outcome else None, approve)

    learn()  # an earlier run may have ended between a trial and its update
    session.wait_for_rest()
    session.arm()
    done: list[Trial] = []
    valid = invalid_in_a_row = 0
    while valid < wanted and (session.visit is None or session.visit.upcoming()):
        session.wait_for_rest()
        done.append(session.run_trial())
        valid += done[-1].valid
        invalid_in_a_row = 0 if done[-1].valid else invalid_in_a_row + 1
        if invalid_in_a_row == MAX_INVALID_IN_A_ROW:
            raise RunError(f"{MAX_INVALID_IN_A_ROW} trials in a row were invalid; the last because {done[-1].reason}")
        learn()
    return done
