"""The commands that find out what the plant is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rtctl
from rtctl.cli.output import print_json, print_table
from rtctl.cli.reading import AS_IT_SAYS, Reading

Several = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def identify(
    experiment: Path,
    *,
    logs: Several = None,
    logbook: Several = None,
    out: Path | None = None,
    inquiry: Path | None = None,
    keep: bool = False,
    reading: Reading = AS_IT_SAYS,
    json: bool = False,
) -> None:
    """Fit inertias, payload, friction, springs and delay to trials, and write plain MJCF. Nothing moves.

    Parameters
    ----------
    experiment
        The TOML file, whose model is fitted.
    logs
        One file a trial, with time_s and, for each joint J, J.position and either J.command or J.torque.
    logbook
        One or more, whose valid trials are used.
    out
        The MJCF file to write.
    inquiry
        A TOML file of candidate structures to compare.
    keep
        Store the findings in the logbook, for its report and the console.
    json
        Print all findings as JSON.
    """
    sources: dict[str, Any] = {"logs": logs or (), "logbook": logbook or ()}
    _show(rtctl.identify_model(experiment, **sources, out=out, inquiry=inquiry, keep=keep, **vars(reading)), out, json)


def design(
    experiment: Path,
    *,
    logbook: Path,
    inquiry: Path | None = None,
    goal: Literal["d", "e", "parameters", "separate", "sweep"] | None = None,
    parameters: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    joint: str | None = None,
    out: Path | None = None,
    run: int = 0,
    lockstep: bool = False,
    seed: int = 0,
    armed: bool = False,
    json: bool = False,
) -> None:
    """Find the safe excitation that tells most about the plant. Nothing moves without --run.

    Parameters
    ----------
    experiment
        The TOML file.
    logbook
        It needs a valid trial, whose command the excitation is added to.
    inquiry
        A TOML file of candidate structures and settings.
    goal
        D- or E-optimal, for chosen parameters, to separate the candidates, or a sweep for a frequency response.
    parameters
        The chosen ones, as `identify` names them.
    joint
        The one to sweep.
    out
        Write the excited command as CSV.
    run
        Run it so many times. The trials are not learned from.
    lockstep
        Simulate as fast as possible, not in real time.
    seed
        Of the search, and of the simulator's noise.
    armed
        Arm real hardware without asking.
    json
        Print the design as JSON.
    """
    asked: dict[str, Any] = {"goal": goal, "parameters": parameters or (), "joint": joint, "out": out, "run": run}
    with _operator(json) as options:
        found = rtctl.design(
            experiment, logbook, inquiry=inquiry, **asked, lockstep=lockstep, seed=seed, armed=armed, **options
        )
    if json:
        print_json(found)
        return
    print(
        f"goal {found['goal']}: an excitation of command {found['parent']} passes the gate on {found['models']} models"
    )
    for name, peak in found["peak"].items():
        print(f"  {name}: up to {peak:.3g} added, around {found['median_hz'][name]:.3g} Hz")
    for reason in found["shrunk_because"]:
        print(f"  shrunk: {reason}")


def investigate(
    experiment: Path,
    inquiry: Path,
    *,
    logbook: Path,
    out: Path | None = None,
    lockstep: bool = False,
    seed: int = 0,
    armed: bool = False,
    json: bool = False,
) -> None:
    """Design a trial, run it and refit, until the inquiry's rule says to stop. An existing logbook is resumed.

    Parameters
    ----------
    experiment
        The TOML file.
    inquiry
        The TOML file of candidates and the stopping rule.
    logbook
        The folder that keeps the trials and the findings.
    out
        The MJCF file to write.
    lockstep
        Simulate as fast as possible, not in real time.
    seed
        Of the search, and of the simulator's noise.
    armed
        Arm real hardware without asking.
    json
        Print all findings as JSON.
    """
    with _operator(json) as options:
        found = rtctl.investigate(
            experiment, inquiry, logbook, out=out, lockstep=lockstep, seed=seed, armed=armed, **options
        )
    _show(found, out, json)


@contextmanager
def _operator(json: bool) -> Iterator[dict[str, Any]]:
    """Progress, and questions at the terminal."""
    from rtctl.cli.progress import Progress
    from rtctl.service.rig.interrupts import end_on_signals

    end_on_signals()
    with Progress(lines_to_stderr=json) as progress:
        yield {"ask": progress.operator, "listener": progress, "on_stop": "interrupt"}


def _show(found: dict[str, Any], out: Path | None, json: bool) -> None:
    from rtctl.evidence.analysis.report.identification import as_text

    if json:
        print_json(found)
        return
    for section in as_text(found):
        print(section["title"], *(f"  {line}" for line in section["lines"]), sep="\n")
        print_table(section["cells"])
    if out:
        print(f"the fitted model is in {out}")


COMMANDS = (identify, design, investigate)
