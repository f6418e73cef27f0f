"""Injects faults into simulated rigs, runs clean trials and measures stops. Separate code judges the true plant."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.realtime.control.plan import SETTLE_S
from rtctl_drivers.frames import Drive
from rtctl_drivers.sim.injection import Injection
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event
from tests.support.fault_cases import Case
from tests.support.judge import Halt, Judge
from tests.support.stepped_host import CALLS
from tests.support.stepped_rig import SteppedRig, plan, true_motion

SIMULATED_KINDS = [kind.name.lower() for kind in Injection]
KINDS = [*SIMULATED_KINDS, *(f"{call}_raises" for call in CALLS), "unstable_gains"]
OVERLOADS = ("push", "saturation", "payload")
MOMENTS = ("trial", "trial", "hold", "stop")
WORST_HALT = Halt(travel_m=0.25, sag_m=0.03, rest_s=0.6)
FALL_M = 0.1  # of the seven-joint arm's tool, below where it was meant to be
STOP_S = 0.055  # a joint may stray by its tracking limit, and then as far again or for this long at its velocity limit
MOST_SHAKES = 20
AFTERMATH_S = 1.2
JUDGED_STEP_S = 0.005
TRIALS_PER_RUN = 10


@dataclass(frozen=True)
class Outcome:
    case: Case
    fault: dict[str, Any]
    moment: str
    seed: int
    latched: Fault
    drop_m: float
    stray: float  # in tracking limits
    failures: list[str]


def draw_fault(random: np.random.Generator, kind: str, judge: Judge) -> dict[str, Any]:
    """Link faults last from a tick to five watchdog periods, so some are masked and some trip."""

    def spread(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    motor, sign = int(random.integers(len(judge.joints))), float(random.choice([-1, 1]))
    strength, mass = float(judge.strengths[motor]), float(judge.plant.body_mass[-1])
    details: dict[str, dict[str, float]] = {
        "late_frames": {"size": random.uniform(0.001, 0.05), "duration_s": random.uniform(0.02, 0.3)},
        "frozen_position": {},
        "nan_position": {},
        "encoder_jump": {"size": sign * judge.tracking_error * spread(0.004, 12.6)},
        "push": {"size": sign * strength * random.uniform(0.05, 0.5), "duration_s": random.uniform(0.02, 0.3)},
        "saturation": {"size": strength * random.uniform(0.0, 0.5), "duration_s": random.uniform(0.05, 1.0)},
        "payload": {"size": mass * random.uniform(-0.99, 2.0)},
        "stop_raises": {"duration_s": spread(0.001, 1.0)},
        "unstable_gains": {"size": spread(3.0, 100.0)},
    }
    usual = {"duration_s": spread(0.001, 0.15)}
    return {"kind": kind, "joint": judge.plant.joint(judge.joints[motor]).name} | details.get(kind, usual)


def inject_one(case: Case, kind: str, moment: str, seed: int) -> Outcome:
    random, judge = np.random.default_rng(seed), case.judge
    fault = draw_fault(random, kind, judge)
    rig = SteppedRig(case.planned, seed, [fault] * (kind in SIMULATED_KINDS), hosted=kind.endswith("_raises"))
    if kind == "release_raises":  # which is called only at arming
        rig.break_call("release", fault["duration_s"])
    rig.arm()
    if moment != "hold" and not rig.fault:
        rig.begin_trial()
        rig.wait(random.uniform(0, SETTLE_S + case.planned.cycle.times[-1]))
    began = len(rig.ticks) - 1
    _strike(rig, fault, moment, random.uniform(0, 0.1))
    rig.wait(AFTERMATH_S)
    rig.finish()
    rig.wait(0.3)
    after = rig.ticks[began :: max(1, round(JUDGED_STEP_S / judge.period))]
    stray = float(np.abs(true_motion(after)[1] - after["command"]["targets"]["value"]).max()) / judge.tracking_error
    drop = drop_below_reference(judge, after)
    times, positions, commands = true_motion(rig.ticks)
    if not judge.is_torque:  # a stopped servo ignores what is written, which then follows its position
        commands = commands[rig.ticks["sample"]["head"]["drive"] != Drive.OFF]
    last, must_stop = times > times[-1] - 0.05, moment != "stop" and _is_plain(case, fault, after)
    stopping = judge.velocity * STOP_S / judge.tracking_error
    by_motion = {
        "it did not come to rest": judge.halt(times[last], positions[last]).rest_s > 0,
        f"a joint strayed by {stray:.1f} tracking limits": not stray <= 1 + max(1.0, stopping),
        f"the tool fell {1e3 * drop:.0f} mm": case.family == "arm7" and not drop <= FALL_M,
    }
    by_response = {
        "it shook unnoticed": judge.shakes(commands) > MOST_SHAKES,
        "the device did not take over from a bad sensor": must_stop and (rig.fault < Fault.STALE or rig.is_released),
        "the driver's error did not end in a stop": kind.endswith("_raises") and (not rig.fault or rig.is_released),
    }
    if not judge.is_torque and kind in OVERLOADS:  # no command holds a servo that is overpowered, and it has no brake
        by_motion, positions, stray = {}, positions[: began + 1], 0.0
    found = [words for words, is_so in (by_motion | by_response).items() if is_so]
    failures = judge.broken_limits(positions, commands) + found
    return Outcome(case, fault, moment, seed, Fault(rig.fault), drop, stray, failures)


def _strike(rig: SteppedRig, fault: dict[str, Any], moment: str, into_stop_s: float) -> None:
    kind = fault["kind"]
    if kind == "unstable_gains":
        rig.scale_gains(fault["size"])
        rig.wait(into_stop_s)  # a stop has gains of its own, so here it is the stop that comes second
    if moment == "stop" or kind == "stop_raises":
        rig.runner.order(Event.STOP)
    if kind in SIMULATED_KINDS:
        rig.inject(after_s=into_stop_s * (moment == "stop"))
    elif kind.endswith("_raises") and kind != "release_raises":
        rig.break_call(kind.removesuffix("_raises"), fault["duration_s"])


def _is_plain(case: Case, fault: dict[str, Any], after: Any) -> bool:
    """Whether a sensor's fault can be told from what a healthy one reads. Only arm7's encoders jitter at rest."""
    judge = case.judge
    if fault["kind"] == "encoder_jump":
        return abs(fault["size"]) > judge.velocity * (0.01 + 2.5 * judge.period)
    if fault["kind"] == "frozen_position":
        reference = after["command"]["targets"]["value"][:, case.planned.names.index(fault["joint"])]
        moved = np.abs(reference - reference[0]).max() / judge.tracking_error
        return case.family == "arm7" or bool(moved > (0.11 if judge.is_torque else 0.21))
    return fault["kind"] == "nan_position"


def drop_below_reference(judge: Judge, ticks: Any) -> float:
    """How far the tool got below its reference, which stands still from the moment that a stop begins."""
    meant = judge.tool(ticks["command"]["targets"]["value"])[:, 2]
    return float((meant - judge.tool(true_motion(ticks)[1])[:, 2]).max())


def inject_many(cases: Sequence[Case], count: int, seed: int) -> Iterator[Outcome]:
    """Takes kinds and moments in turn, on rigs drawn at random. Only a rig in torque mode has gains."""
    random, with_gains = np.random.default_rng(seed), [case for case in cases if case.judge.is_torque]
    for number in range(count):
        turn, kind = divmod(number, len(KINDS))
        choice = with_gains if KINDS[kind] == "unstable_gains" else cases
        case = choice[int(random.integers(len(choice)))]
        yield inject_one(case, KINDS[kind], MOMENTS[turn % len(MOMENTS)], seed * 10**6 + number)


def false_trips(cases: Sequence[Case], trials: int, seed: int) -> Iterator[str]:
    """Takes the rigs in turn. Friction differs from trial to trial, and the noise with it."""
    for first, case in zip(range(0, trials, TRIALS_PER_RUN), itertools.cycle(cases)):
        rig = SteppedRig(case.planned, seed * 10**6 + first, friction_variation=0.1)
        rig.arm()
        for trial in range(first, min(first + TRIALS_PER_RUN, trials)):
            rig.begin_trial(trial)
            rig.finish()
            rig.wait(0.2)
        problems = case.judge.broken_limits(*true_motion(rig.ticks)[1:]) + [Fault(rig.fault).name] * bool(rig.fault)
        yield from (f"{case.planned.path}, clean trials from {first}: {problem}" for problem in problems)


def worst_halt(experiment: Path, phase_step: float) -> Halt:
    """From the last command that arrives. To the driver host, a loop whose every frame is lost is a dead one."""
    planned, judge, halts = plan(experiment), Judge.of(experiment), []
    for phase in np.arange(0, SETTLE_S + planned.cycle.times[-1], phase_step):
        rig = SteppedRig(planned, faults=[{"kind": "lost_frames", "duration_s": 1e3}])
        rig.arm()
        rig.begin_trial()
        rig.wait(phase)
        rig.inject()
        halts.append(judge.halt(*true_motion(rig.wait(1.0))[:2]))
    return Halt(*np.max(halts, axis=0))
