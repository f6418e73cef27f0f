"""The paced servo, learning with the product's alignment, with none, and with a warp fitted to its own output."""

import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.optimize import least_squares

import rtctl
from rtctl.config.examples import example
from rtctl.learn.observation import Observation, observe_ticks
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Records, Vector

ALIGNMENTS = ("pace", "none", "output-fitted")
TRIALS, KNOTS, MAX_WARP_S = 20, 6, 0.1


def warped_error(times: Vector, reference: Vector, positions: Vector) -> Vector:
    """What is left once a bounded, piecewise linear warp has made the reference fit the positions."""
    knots = np.linspace(times[0], times[-1], KNOTS)

    def error(shifts: Vector) -> Vector:
        return np.interp(times + np.interp(times, knots, shifts), times, reference) - positions

    return least_squares(error, np.zeros(KNOTS), bounds=(-MAX_WARP_S, MAX_WARP_S)).fun


def observe_warped(planned: Planned, ticks: Records) -> Observation:
    seen, reference = observe_ticks(planned, ticks), planned.cycle.motion.positions[:, 0]
    return seen._replace(errors=warped_error(planned.cycle.times, reference, reference - seen.errors[:, 0])[:, None])


def paced_errors(alignment: str, seed: int) -> tuple[list[float], list[float]]:
    """By trial: the true error against the true pace, worked out here from the export, and the reported one."""
    warps = alignment == "output-fitted"
    learning: Any = patch("rtctl.service.study.decider.observe_ticks", observe_warped) if warps else nullcontext()
    with tempfile.TemporaryDirectory() as folder, learning:
        path, book = shutil.copytree(example("paced"), Path(folder, "rig")) / "swing.toml", Path(folder, "book")
        if alignment == "none":
            path.write_text(path.read_text(encoding="utf-8").replace('"pace"', '"time"'), encoding="utf-8")
        motion = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T
        true, reported = [], []
        for trial in rtctl.run(path, book, TRIALS, in_process=True, seed=seed):
            table = rtctl.trial_table(book, trial.index)
            table = {name: column[table["stage"] == "motion"] for name, column in table.items()}
            true.append(_rms(np.interp(table["true_phase_s"], motion[0], motion[1]) - table["joint1.true_position"]))
            played = table["time_s"], table["joint1.reference"], table["joint1.position"]
            reported.append(_rms(warped_error(*played)) if warps else trial.rms_error or np.nan)
    return true, reported


def _rms(values: Vector) -> float:
    return float(np.sqrt(np.mean(values**2)))
