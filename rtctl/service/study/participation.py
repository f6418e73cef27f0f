"""Joins discrete trials to a participant's limits and protocol."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.config.people import OwnLimits
from rtctl.logbook.book import Logbook
from rtctl.people import Visit, own_ranges, require_protections
from rtctl.planning.plan.homing import SLOWED
from rtctl.planning.plan.planner import Planned, nominal_model, plan_experiment
from rtctl.realtime.control.plan import SETTLE_S, trial_span
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError, about

LONGEST_STALL_S = 1.0  # no watchdog allows more
OVERRUN = 1.1  # a trial is booked this much longer than planned, so that a slow one still fits under the cap


@dataclass
class Attempt:
    """Until it is told better, it has failed and used all the time that was booked."""

    exposure_s: float
    valid: bool = False
    uses_baseline: bool = False


def plan_for_participant(path: Path, experiment: Experiment) -> Planned:
    """`plan_experiment`, with the limits from the participant's ledger."""
    with about(path):
        require_protected(experiment, simulated=True)
        _require_discrete_blocks(experiment)
    if (person := experiment.participant) is None:
        return plan_experiment(path, experiment)
    mechanism = nominal_model(experiment).mechanism
    measured, driven = mechanism.names, mechanism.driven_names
    joints_of = {"position": measured, "velocity": measured, "torque": driven, "torque_rate": driven}
    with about(path):
        ranges = {
            key: dict(zip(joints, map(list, own_ranges(person, key, joints)), strict=True))
            for key, joints in joints_of.items()
        }
    speeds = {joint: upper for joint, (_, upper) in ranges["velocity"].items()}
    limits = OwnLimits().model_copy(update=ranges | {"velocity": speeds})  # not validated, as some are infinite
    person = person.model_copy(update={"limits": limits})
    return plan_experiment(path, experiment.model_copy(update={"participant": person}))


def require_protected(experiment: Experiment, simulated: bool) -> None:
    has_stop_input = experiment.stop.input is not None
    require_protections(
        experiment.participant, experiment.protocol, has_stop_input, experiment.touches_person, simulated
    )


def booked_s(planned: Planned, slowed_first: bool) -> float:
    phase = planned.experiment.phase
    waiting_s = 0.0 if phase.source == "time" else phase.timeout_s  # the rig waits for a person no longer
    return waiting_s + OVERRUN * (_played_s(planned, 1.0) + slowed_first * _played_s(planned, SLOWED))


def lasted_s(planned: Planned, slowed_first: bool, ticks: Records) -> float:
    """On the rig's clock, so that missed ticks count too. Where a fault broke that clock, a tick counts as one."""
    steps = np.diff(ticks[trial_span(ticks)]["sample"]["head"]["time"])
    sound = (steps > 0) & (steps < LONGEST_STALL_S)
    return float(np.where(sound, steps, planned.cycle.step).sum()) + slowed_first * _played_s(planned, SLOWED)


@contextmanager
def counted(visit: Visit | None, book: Logbook, expected_s: float) -> Iterator[Attempt]:
    """The next trial happens inside. Its place in the protocol is on disk first, for a recovery to find."""
    if visit is None:
        yield Attempt(expected_s)
        return
    slot, index = visit.require_allowance(expected_s), book.next_trial()
    visit.begin(slot, expected_s, index)
    attempt = Attempt(expected_s, uses_baseline=slot.uses_baseline)
    try:
        with book.transaction():
            book.facts.set_slot(index, {"block": slot.block, "kind": slot.kind, "learns": slot.learns})
        yield attempt
    finally:
        visit.end(attempt.valid, attempt.exposure_s)


def _played_s(planned: Planned, stretch: float) -> float:
    return SETTLE_S + stretch * float(planned.cycle.times[-1])


def _require_discrete_blocks(experiment: Experiment) -> None:
    for place, block in enumerate(experiment.protocol.blocks if experiment.protocol else ()):
        if block.kind in ("zero_torque", "ramp_in") or block.level != 1:
            what = f"a {block.kind} block" if block.level == 1 else "a level below 1"
            raise InputError(
                f"protocol.blocks.{place}: {what} is for a wearable that tracks torque; a rig that tracks a motion "
                "would fall or lag with less, so use learning and evaluation blocks at full level"
            )
