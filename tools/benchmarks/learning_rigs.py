"""The campaigns that the learning benchmark is made of. Everything here is simulated, in lockstep."""

import json
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.learn.adaptive import Adaptive
from rtctl.learn.correction import Correction, Move
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.law import LAWS, Step
from rtctl.learn.observation import observe_ticks
from rtctl.learn.simple import PdType
from rtctl.learn.weights import Weights
from rtctl.logbook.entries import Trial
from rtctl.planning.plan.planner import plan_experiment
from rtctl.planning.simulation.runner import Runner
from rtctl.realtime.control.plan import Stage
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.sim.simulator import Simulator
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.modes import Event

MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Campaign(NamedTuple):
    errors: Vector  # true RMS over the motion, by trial; infinite after a fault
    decisions: list[str]
    peaks: Vector  # of the feedforward over all trials, by command
    legal: bool  # whether the gate's limits hold for every command


class Clipping(Adaptive):
    """The default law, but for a step that is solved without its bounds and then cut to them."""

    def solve(self, correction: Correction, table: Matrix, goal: Matrix, step: Step) -> Move:
        far = np.full_like(table, 1e6)
        wide = step.bounds._replace(lower=-far, upper=far, fall=far[1:], rise=far[1:])
        return correction.solve(table, goal, wide)


LAWS["clipping"] = Clipping


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rtctl-bench-", dir=MEMORY) as folder:
        yield Path(folder)


def variant(experiment: Path, folder: Path, changes: dict[str, Any]) -> Path:
    """A copy with other values for some dotted keys."""
    keys = dict(_dotted(tomllib.loads(experiment.read_text())))
    keys |= {
        key: str(experiment.resolve().parent / keys[key]) for key in ("model.file", "reference.file", "driver.plant")
    }
    path = folder / f"variant-{len(list(folder.glob('variant-*')))}.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in (keys | changes).items()))
    return path


def campaign(experiment: Path, logbook: Path, trials: int, seed: int, warm_start: Path | None = None) -> Campaign:
    errors, decisions = np.full(trials, np.inf), []
    with rtctl.Session(experiment, logbook, in_process=True, seed=seed, warm_start=warm_start) as session:
        session.arm()
        try:
            for index in range(trials):
                errors[index] = session.run_trial().metrics["true_rms_error"]
                if index < trials - 1 and (decision := session.learn()):
                    decisions.append(decision.kind)
        except rtctl.RunError as error:
            decisions.append(str(error))
        tables = [session.book.command(command["id"]) for command in session.book.commands()]
        legal = not any(map(session.planned.gate.check_table, tables))
    return Campaign(errors, decisions, np.abs(tables).max(axis=(0, 1)), legal)


def throw_misses(experiment: Path, folder: Path, trials: int, seed: int) -> Vector:
    """A ball is let go at full speed, and is to land 3 cm beyond where the reference would put it. In metres."""
    planned = plan_experiment(experiment, load_experiment(experiment))
    motion, flight_s, release_s = planned.cycle.motion, 0.4, 1.3
    row = round((planned.cycle.motion_start + release_s) / planned.cycle.step)
    physics, data = planned.model.physics, mujoco.MjData(planned.model.physics)

    def landing(three_poses: Matrix) -> float:
        places = []
        for data.qpos[:] in three_poses:
            mujoco.mj_kinematics(physics, data)
            places.append(data.site("tool").xpos[0])
        return float(places[1] + flight_s * (places[2] - places[0]) / (2 * planned.cycle.step))

    target, misses = landing(motion.positions[row - 1 : row + 2]) + 0.03, []
    outcome = {"site": "tool", "time_s": release_s, "target": [target], "sensitivity": [[1, 0, 0, flight_s, 0, 0]]}
    keys = {f"learning.outcome.{key}": value for key, value in outcome.items()}

    def measure(trial: Trial) -> list[float]:
        table = rtctl.trial_table(folder / "throws", trial.index)
        at = int(np.abs(table["time_s"] - release_s).argmin())
        poses = np.column_stack([table[f"{name}.true_position"][at - 1 : at + 2] for name in planned.names])
        misses.append(landing(poses) - target)
        return [target + misses[-1]]

    rtctl.run(
        variant(experiment, folder, keys),
        folder / "throws",
        trials,
        in_process=True,
        seed=seed,
        measure_outcome=measure,
    )
    return np.abs(misses)


def measured_floor(experiment: Path, logbook: Path, trials: int, seed: int) -> float:
    """Repeats the logbook's last command without learning: the true error's RMS scatter about its mean."""
    with rtctl.Session(experiment, logbook, in_process=True, seed=seed) as session:
        session.arm()
        tables = [rtctl.trial_table(logbook, session.run_trial().index) for _ in range(trials + 1)][1:]
        names = session.planned.names
    runs = [[table[f"{name}.true_position"][table["stage"] == "motion"] for name in names] for table in tables]
    return float(np.sqrt(np.var(runs, axis=0, ddof=1).mean()))


def bare_pd_errors(experiment: Path, seed: int) -> Iterator[float]:
    """The PD-type law without gate, rollback or logbook, which is what makes a grid search affordable."""
    planned = plan_experiment(experiment, load_experiment(experiment))
    estimate, weights, table = ModelEstimate(planned, planned.model), Weights(planned), planned.baseline
    bandwidth = 2 * np.pi * (planned.experiment.learning.bandwidth_hz or 0)
    runner = Runner(planned.limits, Simulator(driver_config(planned, seed)))
    runner.hold(planned.cycle.plan(table, planned.limits), table[0])
    for index in range(1000):
        runner.order(Event.RUN, planned.cycle.plan(table, planned.limits, index))
        ticks = runner.run(2 * len(table))
        if ticks[-1]["command"]["head"]["fault"]["code"]:
            return
        motion = ticks[ticks["trace"]["stage"] == Stage.MOTION]
        errors = motion["sample"]["truth"]["positions"]["value"] - motion["command"]["targets"]["value"]
        yield float(np.sqrt(np.mean(errors**2)))
        seen, bounds = observe_ticks(planned, ticks), planned.gate.bounds(table)
        table = PdType().propose(Step(estimate, weights, table, seen, seen.errors, seen.start, bounds, bandwidth))


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
