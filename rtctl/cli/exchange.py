"""The commands that exchange commands, trials and policies with other systems as files."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import rtctl
from rtctl.cli.output import print_json
from rtctl.cli.reading import AS_IT_SAYS, Reading
from rtctl.cli.trial_lines import TRIAL_HEADER, TrialLines


def export_command(experiment: Path, *, logbook: Path, out: Path, warm_start: Path | None = None) -> None:
    """Write the next command as CSV, for a drive of your own to play.

    Parameters
    ----------
    experiment
        The TOML file. It needs no driver table.
    logbook
        The folder that keeps trials, commands and decisions. It is begun if there is none.
    out
        The CSV file to write.
    warm_start
        A logbook of the same rig, whose fitted model gives the first command.
    """
    print(f"command {rtctl.export_command(experiment, logbook, out, warm_start=warm_start)} is in {out}")


def import_trial(
    experiment: Path,
    log: Path,
    *,
    logbook: Path,
    out: Path | None = None,
    start_s: float | None = None,
    outcome: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    reading: Reading = AS_IT_SAYS,
    json: bool = False,
) -> int:
    """Learn from the log of a trial that a drive of your own ran with the active command.

    Parameters
    ----------
    experiment
        The TOML file.
    log
        It needs time_s and, for each joint J, J.position and either J.command or J.torque.
    logbook
        The folder that the command was exported from.
    out
        Where to write the next command.
    start_s
        The log's time at the command's first row, if it has a clock of its own.
    outcome
        What was measured after the trial, if the experiment asks for that.
    json
        Print the trial and the decision as JSON.
    """
    trial, decision = rtctl.import_trial(
        experiment, logbook, log, out=out, start_s=start_s, outcome=outcome, **vars(reading)
    )
    found = vars(trial), vars(decision) if decision else None
    if json:
        print_json(dict(zip(("trial", "decision"), found, strict=True)))
    else:
        print(TRIAL_HEADER, TrialLines(rtctl.status(logbook)["error_unit"]).of(*found), sep="\n")
    return 0 if trial.valid else 1


def export_policy(logbook: Path, *, out: Path, command: int | None = None) -> None:
    """Write the reference, the gains and the best command that has run (or --command) as NPZ."""
    print(f"the policy of command {rtctl.export_policy(logbook, out, command)} is in {out}")


def import_policy(experiment: Path, policy: Path, *, logbook: Path) -> None:
    """Make an exported policy's command the next one to run. Its rig, reference and gains must be the experiment's."""
    print(f"next to run: command {rtctl.import_policy(experiment, logbook, policy).active}")


COMMANDS = (export_command, import_trial, export_policy, import_policy)
