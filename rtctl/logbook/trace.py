"""One trial as plain arrays on one clock, whether it was a swing, a stride or another system's log."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import is_imported
from rtctl.logbook.segment import read_segment
from rtctl.logbook.table import stride_ticks, trial_table
from rtctl_safety.compiled import Matrix, Records, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits

SMOOTHING_S = 0.03  # derivatives are those of a cubic fitted over this long
PARTS = 4  # into which the motion is split
MIN_ROWS = 8
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Trace:
    """Rows by joints, with NaN for what a joint lacks. In a stride, the one tracked channel is its leg's torque."""

    names: list[str]
    units: list[str]
    command_units: list[str | None]
    time: Vector  # from the start of the motion
    stage: NDArray[np.str_]
    reference: Matrix
    measured: Matrix
    true: Matrix
    feedforward: Matrix
    feedback: Matrix
    command: Matrix
    measured_limits: Records
    command_limits: list[Any]  # None for a joint without a motor

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.time)))

    def derivative(self, values: Matrix, order: int) -> Matrix:
        """Taken on an even grid, so that missed ticks do not read as jumps."""
        grid = np.arange(self.time[0], self.time[-1] + self.step / 2, self.step)
        window = min(max(5, round(SMOOTHING_S / self.step) | 1), (len(grid) - 1) | 1)
        found = np.full(values.shape, np.nan)
        for joint, column in enumerate(values.T):
            if (known := np.isfinite(column)).any():
                even = np.interp(grid, self.time[known], column[known])
                found[:, joint] = np.interp(self.time, grid, savgol_filter(even, window, 3, order, self.step))
        return found


def phases(time: Vector, stage: NDArray[np.str_]) -> dict[str, Mask]:
    """Each stage in its turn, and after the motion its quarters."""
    found: dict[str, Mask] = {}
    for name in dict.fromkeys(stage.tolist()):
        within = found[name] = stage == name
        if name == "motion" and within.sum() >= PARTS:
            part = np.searchsorted(np.linspace(time[within][0], time[within][-1], PARTS + 1)[1:-1], time, "right")
            found |= {f"motion {index + 1}/{PARTS}": within & (part == index) for index in range(PARTS)}
    return found


def read_trace(book: Logbook, trial: Trial) -> Trace:
    trace = _of_stride(book, trial) if "sequences" in trial.metrics else _of_table(book, trial)
    if len(trace.time) < MIN_ROWS:
        raise InputError(f"{book.folder}: trial {trial.index} ended too early to be measured")
    return trace


def _limits_then(book: Logbook, trial: Trial) -> Limits:
    segment = None if is_imported(trial.file) else read_segment(book.folder, book.file(trial.file))
    return Limits(**segment.opening["limits"]) if segment else book.facts.bounds.limits


def _of_table(book: Logbook, trial: Trial) -> Trace:
    table, names, driven = trial_table(book.folder, trial.index), book.facts.names, book.facts.driven
    limits, lacking = _limits_then(book, trial), np.full(len(table["time_s"]), np.nan)

    def columns(*kinds: str, only: list[int] | None = None) -> Matrix:
        found = [next((table[f"{n}.{kind}"] for kind in kinds if f"{n}.{kind}" in table), lacking) for n in names]
        return np.column_stack([one if only is None or joint in only else lacking for joint, one in enumerate(found)])

    def by_joint(values: Any) -> list[Any]:
        return [values[driven.index(joint)] if joint in driven else None for joint in range(len(names))]

    feedforward, feedback = columns("feedforward", only=driven), columns("feedback", only=driven)
    command = columns("command", "torque", "feedforward", only=driven)
    efforts = feedforward, command - feedforward if is_imported(trial.file) else feedback, command
    labels = names, book.facts.units, by_joint(book.facts.command_units), table["time_s"], table["stage"]
    positions = columns("reference"), columns("position"), columns("true_position")
    return Trace(*labels, *positions, *efforts, limits.measured, by_joint(limits.commanded))


def _of_stride(book: Logbook, trial: Trial) -> Trace:
    ticks = stride_ticks(trial, lambda name: read_segment(book.folder, book.file(name)))[:-1]
    leg = [leg["name"] for leg in book.facts.identity["legs"]].index(trial.metrics["leg"])
    limits, channel = _limits_then(book, trial), book.facts.driven[leg]
    sample, command, effort = ticks["sample"], ticks["command"], ticks["efforts"][:, [leg]]
    tracked = command["targets"], sample["readings"], sample["truth"]["positions"]
    torques = [values["value"][:, [channel]] for values in tracked]
    efforts = effort["feedforward"], effort["feedback"], command["values"]["value"][:, [leg]]
    time, stage = sample["head"]["time"] - sample["head"]["time"][:1], np.full(len(ticks), "motion")
    labels: Any = [book.facts.names[channel]], book.facts.units, book.facts.command_units[:1], time, stage
    return Trace(*labels, *torques, *efforts, limits.measured[[channel]], [limits.commanded[leg]])  # type: ignore[call-arg]
