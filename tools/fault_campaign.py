"""Injects faults at random phases and joints of the simulated arm, and has separate code judge the true plant.

Also runs clean trials, which must not trip, and cuts the loop off at every phase to measure the stop.
Usage: python -m tools.fault_campaign [--faults N] [--clean N] [--phase-step S] [--seed S]. Exits with 1 on any failure.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.control.plan import SETTLE_S
from rtctl.plan.planner import Planned
from rtctl_drivers.sim.injection import Injection
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event
from tools.campaign_judge import Halt, Judge
from tools.campaign_rig import SteppedRig, plan, true_motion

EXPERIMENTS = [Path(__file__).parents[1] / "configs/arm7" / name for name in ("swing.toml", "swing-slow-link.toml")]
KINDS = [kind.name.lower() for kind in Injection]
SENSOR_KINDS = ("frozen_position", "nan_position", "encoder_jump")
MOMENTS = ("trial", "trial", "hold", "stop")
WORST_HALT = Halt(travel_m=0.25, sag_m=0.03, rest_s=0.6)
FALL_M = 0.1  # below where the tool was meant to be
AFTERMATH_S = 1.2
STRIDE = 5


@dataclass(frozen=True)
class Outcome:
    fault: dict[str, Any]
    moment: str
    latched: Fault
    drop_m: float
    failures: list[str]


def draw_fault(random: np.random.Generator, kind: str, judge: Judge) -> dict[str, Any]:
    """Link faults last from a tick to five watchdog periods, so some are masked and some trip."""
    joint = int(random.integers(judge.plant.njnt))
    strength, sign = float(judge.plant.actuator_ctrlrange[joint, 1]), float(random.choice([-1, 1]))
    outage = float(np.exp(random.uniform(np.log(0.001), np.log(0.15))))
    details: dict[str, dict[str, float]] = {
        "late_frames": {"size": random.uniform(0.001, 0.05), "duration_s": random.uniform(0.02, 0.3)},
        "frozen_position": {},
        "nan_position": {},
        "encoder_jump": {"size": sign * float(np.exp(random.uniform(np.log(0.002), np.log(6.3))))},
        "push": {"size": sign * strength * random.uniform(0.05, 0.5), "duration_s": random.uniform(0.02, 0.3)},
        "saturation": {"size": strength * random.uniform(0.0, 0.5), "duration_s": random.uniform(0.05, 1.0)},
        "payload": {"size": random.uniform(-0.99, 2.0)},
    }
    return {"kind": kind, "joint": judge.plant.joint(joint).name} | details.get(kind, {"duration_s": outage})


def inject_one(planned: Planned, judge: Judge, kind: str, moment: str, seed: int) -> Outcome:
    random = np.random.default_rng(seed)
    fault = draw_fault(random, kind, judge)
    rig = SteppedRig(planned, seed, [fault])
    rig.arm()
    if moment != "hold":
        rig.begin_trial()
        rig.wait(random.uniform(0, SETTLE_S + planned.cycle.times[-1]))
    began = len(rig.ticks) - 1
    if moment == "stop":
        rig.runner.order(Event.STOP)
    rig.inject(after_s=random.uniform(0, 0.1) if moment == "stop" else 0.0)
    rig.wait(AFTERMATH_S)
    rig.finish()
    rig.wait(0.3)
    times, positions, torques = true_motion(rig.ticks)
    failures = judge.broken_limits(positions, torques)
    drop = drop_below_reference(judge, rig.ticks[began::STRIDE])
    if not drop <= FALL_M:
        failures.append(f"the tool fell {1e3 * drop:.0f} mm")
    if judge.halt(times[-50:], positions[-50:]).rest_s:
        failures.append("it did not come to rest")
    is_plain = kind in SENSOR_KINDS and abs(fault.get("size", 1.0)) > 0.05
    if is_plain and moment != "stop" and (rig.fault < Fault.STALE or rig.simulator.plant.body.head.released):
        failures.append("the brake did not take over from a bad sensor")
    return Outcome(fault, moment, Fault(rig.fault), drop, failures)


def drop_below_reference(judge: Judge, ticks: Any) -> float:
    """How far the tool got below its reference, which stands still from the moment that a stop begins."""
    meant = judge.tool(ticks["command"]["targets"]["value"])[:, 2]
    return float((meant - judge.tool(true_motion(ticks)[1])[:, 2]).max())


def inject_many(count: int, seed: int) -> Iterator[Outcome]:
    """Takes kinds, moments and experiments in turn, so that 80 faults meet every combination."""
    rigs = [(plan(path), Judge.of(path)) for path in EXPERIMENTS]
    for number in range(count):
        turn, kind = divmod(number, len(KINDS))
        planned, judge = rigs[(turn // len(MOMENTS) + kind) % len(rigs)]
        yield inject_one(planned, judge, KINDS[kind], MOMENTS[turn % len(MOMENTS)], seed * 10**6 + number)


def false_trips(experiment: Path, trials: int, seed: int) -> Iterator[str]:
    """Friction differs from trial to trial, and the noise with it."""
    planned, judge = plan(experiment), Judge.of(experiment)
    for first in range(0, trials, 10):
        rig = SteppedRig(planned, seed * 10**6 + first, friction_variation=0.1)
        rig.arm()
        for trial in range(first, min(first + 10, trials)):
            rig.begin_trial(trial)
            rig.finish()
            rig.wait(0.2)
        problems = judge.broken_limits(*true_motion(rig.ticks)[1:]) + [Fault(rig.fault).name] * bool(rig.fault)
        yield from (f"{experiment.name}, clean trials from {first}: {problem}" for problem in problems)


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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("faults", 1200), ("clean", 1000), ("phase-step", 0.02), ("seed", 0)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options, failures = parser.parse_args(), []
    by_kind = defaultdict(list)
    for outcome in inject_many(options.faults, options.seed):
        by_kind[outcome.fault["kind"]].append(outcome)
        failures += [
            f"{outcome.fault} in a {outcome.moment}, {outcome.latched.name}: {why}" for why in outcome.failures
        ]
    for kind, outcomes in by_kind.items():
        tripped, drop = sum(bool(one.latched) for one in outcomes), max(one.drop_m for one in outcomes)
        print(f"{kind:16} {len(outcomes)} injected, {tripped:3} tripped, worst drop {1e3 * drop:3.0f} mm", flush=True)
    for path in EXPERIMENTS:
        trips = list(false_trips(path, options.clean // len(EXPERIMENTS), options.seed))
        halt = worst_halt(path, options.phase_step)
        print(f"{path.name}: {len(trips)} false trips in {options.clean // len(EXPERIMENTS)} clean trials")
        print(f"  dead loop: travel {1e3 * halt[0]:.0f} mm, sag {1e3 * halt[1]:.0f} mm, at rest in {halt[2]:.2f} s")
        failures += trips + [f"{path.name}: {halt}"] * (not np.less(halt, WORST_HALT).all())
    print(*failures, f"{len(failures)} failures", sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
