"""A plan against its limits, as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtctl.config.experiment import load_experiment
from rtctl.logbook.output import writing
from rtctl.planning.plan.planner import plan_experiment
from rtctl_safety.errors import InputError

FORMATS = (".png", ".svg", ".pdf")


def plot_plan(experiment: str | Path, out: str | Path) -> None:
    """A row for each joint: position with the file's samples, velocity, feedforward and its rate."""
    path, out = Path(experiment), Path(out)
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"{out}: a plot's name should end in {', '.join(FORMATS)}")
    planned = plan_experiment(path, load_experiment(path))
    cycle, mechanism, limits = planned.cycle, planned.mechanism, planned.limits
    time, rates = cycle.times - cycle.motion_start, np.gradient(planned.baseline, cycle.step, axis=0)
    figure = Figure(figsize=(13, 0.8 + 1.5 * len(planned.names)), layout="constrained")
    grid = figure.subplots(len(planned.names), 4, sharex=True, squeeze=False)
    for joint, (row, channel, limit) in enumerate(zip(grid, mechanism.measured, limits.measured, strict=True)):
        row[0].plot(planned.source.time, planned.source.positions[:, joint], ".", color="0.6", markersize=3)
        panels = [
            (cycle.motion.positions[:, joint], channel.unit, limit.lower, limit.upper),
            (cycle.motion.velocities[:, joint], f"{channel.unit}/s", -limit.speed, limit.speed),
        ]
        if joint in mechanism.driven:
            index = mechanism.driven.index(joint)
            unit, drive = mechanism.commanded[index].unit, limits.commanded[index]
            panels += [
                (planned.baseline[:, index], unit, drive.lower, drive.upper),
                (rates[:, index], f"{unit}/s", -drive.fall, drive.rise),
            ]
        for axes, (values, unit, *ends) in zip(row, panels, strict=False):
            axes.axvspan(0, cycle.motion_end - cycle.motion_start, color="C0", alpha=0.08)
            axes.plot(time, values, linewidth=1.2)
            axes.hlines([end for end in ends if np.isfinite(end)], time[0], time[-1], "C3", "--", linewidth=1)
            axes.set_ylabel(f"{channel.name}\n{unit}" if axes is row[0] else unit, parse_math=False)
    for top, bottom, title in zip(grid[0], grid[-1], ("position", "velocity", "feedforward", "its rate"), strict=True):
        top.set_title(title)
        bottom.set_xlabel("s; the motion is shaded, limits are dashed" if top is grid[0, 0] else "s")
    with writing(out) as draft:
        figure.savefig(draft, dpi=110)
