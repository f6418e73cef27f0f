"""The commands that work on a logbook alone."""

from dataclasses import asdict
from pathlib import Path

import rtctl
from rtctl.cli.output import print_json
from rtctl.cli.trial_lines import TRIAL_HEADER, TrialLines


def status(logbook: Path, *, json: bool = False) -> None:
    """Show a logbook's trials, its baseline and the command that runs next."""
    found = rtctl.status(logbook)
    if json:
        print_json(found)
        return
    decisions = {decision["trial"]: decision for decision in found["decisions"]}
    lines = TrialLines(found["error_unit"])
    print(TRIAL_HEADER, *(lines.of(trial, decisions.get(trial["index"])) for trial in found["trials"]), sep="\n")
    best = "" if found["best_command"] is None else f"best: command {found['best_command']}; "
    print(f"baseline: command {found['baseline_command']}; {best}next to run: command {found['active_command']}")
    if found["latched_fault"]:
        print(f"latched fault: {found['latched_fault']}")


def export(logbook: Path, *, trial: int | None = None, out: Path) -> None:
    """Write a logbook's trial, or one tick file, as CSV or NPZ with a row for each tick."""
    rtctl.export(logbook, trial, out)


def rollback(logbook: Path, *, to: int | None = None, json: bool = False) -> None:
    """Make the baseline, or the command named by --to, the next one to run."""
    decision = rtctl.rollback(logbook, to)
    if json:
        print_json({"baseline_command": decision.baseline, "active_command": decision.active})
    else:
        print(f"next to run: command {decision.active}")


def replay(logbook: Path, *, ticks_only: bool = False, json: bool = False) -> int:
    """Compute a logbook's ticks and decisions again, or the ticks of one file, and compare."""
    found = rtctl.replay_logbook(logbook, ticks_only=ticks_only)
    if json:
        print_json(asdict(found))
    else:
        verdict = "are identical" if found.bit_for_bit else "agree within the tolerances for another machine"
        imports = f", {found.imports_compared} imported trials" if found.imports_compared else ""
        counts = f"{found.ticks_compared} ticks{imports} and {found.decisions_compared} decisions"
        print(f"{counts} {verdict}" + ("" if found.identical else f", but {found.difference}"))
        if not (found.same_learner or ticks_only):
            print("Its decisions were not compared: another version of the learner took some of them.")
    return 0 if found.identical else 1


def reset(logbook: Path) -> None:
    """Clear the latched fault that keeps real hardware from arming."""
    fault = rtctl.reset(logbook)
    print(f"cleared: {fault}" if fault else "no fault was latched")


def rebuild(logbook: Path) -> None:
    """Make a damaged logbook's database anew from what is left. The damaged one is kept."""
    if (decision := rtctl.rebuild(logbook)) is None:
        print("the database is sound, and was left as it is")
    else:
        print("the database is rebuilt, and the damaged one is under damaged/", *decision.reasons, sep="\n")
        print(f"baseline: command {decision.baseline}; next to run: command {decision.active}")


COMMANDS = (status, export, rollback, replay, rebuild, reset)
