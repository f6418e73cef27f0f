"""The commands that plan and run an experiment."""

import functools
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import rtctl
from rtctl.cli.console import console as serve_console
from rtctl.cli.output import print_json
from rtctl_safety.errors import InputError

UNASKED = "The update was not applied, as there is no terminal to ask at. See learning.ask_before_update."


def demo(
    *,
    wearable: bool = False,
    console: bool = False,
    logbook: Path | None = None,
    trials: int | None = None,
    lockstep: bool = False,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Learn a swing on the packaged simulated arm, and plot the error by trial.

    Parameters
    ----------
    wearable
        Learn a push-off torque on the simulated ankle device instead.
    console
        Operate it from a browser page.
    logbook
        Where to keep the trials. By default, a new folder under ./logbooks.
    trials
        How many valid trials to run. By default, 6 swings or 30 strides.
    lockstep
        Simulate as fast as possible, not in real time.
    seed
        Of the simulator's noise.
    json
        Print the logbook's status as JSON at the end.
    """
    from rtctl.config.examples import example

    logbook = logbook or Path("logbooks", f"demo-{datetime.now():%Y%m%d-%H%M%S}")
    name, usual = ("ankle/walk.toml", 30) if wearable else ("arm7/demo.toml", 6)
    if console:
        if trials is not None or lockstep or json:
            raise InputError("--console takes no --trials, --lockstep or --json: the page runs trials, in real time")
        serve_console(example(name), logbook=logbook, seed=seed)
        return
    run(
        example(name),
        logbook=logbook,
        trials=usual if trials is None else trials,
        lockstep=lockstep,
        seed=seed,
        json=json,
    )
    from rtctl.evidence.analysis.plot import plot_errors

    plot_errors(logbook, logbook / "error.png")
    print(f"Error by trial is plotted in {logbook / 'error.png'}", file=sys.stderr if json else sys.stdout)


def check(experiment: Path, *, plot: Path | None = None, json: bool = False) -> None:
    """Validate, plan and rehearse an experiment without moving anything.

    Parameters
    ----------
    experiment
        The TOML file.
    plot
        Draw the plan against its limits into this PNG, SVG or PDF file.
    json
        Print the findings as JSON.
    """
    found = rtctl.check(experiment)
    if plot:
        rtctl.plot_plan(experiment, plot)
    if json:
        print_json(found)
        return
    if "peak_torque" in found:
        print(f"{experiment} fits its limits: up to {found['peak_torque']:.3g} N m in {found['cycle_s']:.3g} s")
        return
    print(f"{experiment} fits its limits: a motion of {found['motion_s']:.3g} s in a cycle of {found['cycle_s']:.3g} s")
    for name, speed in found["peak_velocity"].items():
        effort = found["peak_feedforward"].get(name)
        print(
            f"  {name}: peak velocity {speed:.3g}, "
            + ("not driven" if effort is None else f"peak feedforward {effort:.3g}")
            + f", within {found['smoothed_by'][name]:.2g} of the file's samples"
        )
    if found["welded_joints"]:
        print(f"  the gripper is carried as a rigid load: {', '.join(found['welded_joints'])} stay as modelled")
    for note in found["notes"]:
        print(f"  {note}")
    if found["contraction"] is not None:
        print(f"contraction margin {found['contraction']:.2f} before any fit (below 1, updates shrink the error)")


def run(
    experiment: Path,
    *,
    logbook: Path,
    trials: int,
    lockstep: bool = False,
    seed: int = 0,
    warm_start: Path | None = None,
    armed: bool = False,
    json: bool = False,
) -> None:
    """Run more valid trials, learning between them. An existing logbook is resumed.

    Parameters
    ----------
    experiment
        The TOML file.
    logbook
        The folder that keeps trials, commands and decisions.
    trials
        How many valid trials to add.
    lockstep
        Simulate as fast as possible, not in real time.
    seed
        Of the simulator's noise.
    warm_start
        A logbook of the same rig, whose fitted model gives the first command.
    armed
        Arm real hardware without asking. It answers no other question: with no terminal, those are a no.
    json
        Print the logbook's status as JSON at the end.
    """
    from rtctl.cli.progress import Progress
    from rtctl.config.experiment import outcome_size
    from rtctl.service.rig.interrupts import end_on_signals

    end_on_signals()
    outcome = outcome_size(experiment)
    with Progress(lines_to_stderr=json) as progress:
        measure = functools.partial(progress.ask_outcome, count=outcome) if outcome and progress.operator else None

        def listen(event: dict[str, Any]) -> None:
            progress(event)
            if event["event"] == "decision" and event["kind"] == "declined" and not progress.operator:
                print(UNASKED, file=sys.stderr)

        rtctl.run(
            experiment,
            logbook,
            trials,
            lockstep=lockstep,
            seed=seed,
            warm_start=warm_start,
            armed=armed,
            ask=progress.operator,
            measure_outcome=measure,
            listener=listen,
            on_stop="interrupt",
        )
    if json:
        print_json(rtctl.status(logbook))


COMMANDS = (demo, check, run)
