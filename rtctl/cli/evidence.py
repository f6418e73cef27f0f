"""The commands that say what happened, what would have happened, and which setting is better."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import rtctl
from rtctl.cli.output import print_json, print_table
from rtctl_safety.errors import InputError


def verify(logbook: Path, *, json: bool = False) -> int:
    """Find each file of a logbook that is altered or absent."""
    found = rtctl.verify(logbook)
    if json:
        print_json(found)
    else:
        print(*found["problems"] or [f"{found['files_checked']} files are as they were recorded"], sep="\n")
        for losses in found["rebuilds"]:
            print("; ".join(["the database has been rebuilt", *losses]))
        if found["intact"] and not found["sealed"]:
            print("the database is not sealed: a run is under way, or the last one was killed")
    return 0 if found["intact"] else 1


def receipt(logbook: Path, *, json: bool = False) -> None:
    """Show for each run what ran, on what, from which inputs, and how it ended."""
    from rtctl.evidence.analysis.cells import cell, flat

    found = rtctl.receipts(logbook)
    if json:
        print_json({"receipts": found})
    else:
        print(*("\n".join(f"{name}: {cell(value)}" for name, value in flat(one)) for one in found), sep="\n\n")


def metrics(
    logbook: Path,
    *,
    trial: int | None = None,
    impact: list[tuple[float, float]] | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Measure a trial by joint and by phase.

    Parameters
    ----------
    trial
        By default, the last valid one.
    impact
        Start and end, in seconds of the motion, of a window to score apart. It may be repeated.
    out
        Also write the figures to this .csv or .npz file.
    """
    from rtctl.evidence.analysis.metrics import by_joint_and_phase
    from rtctl.evidence.analysis.tables import write_rows

    found = rtctl.metrics(logbook, trial, impact or ())
    if out:
        write_rows(out, found["rows"], logbook)
    if json:
        print_json(found)
        return
    _show(f"trial {found['trial']}", [found["task"]])
    _show("loop timing", [found["timing"]])
    for kind in ("fidelity", "task", "robustness", "plausibility"):
        _show(kind, by_joint_and_phase(found["rows"], kind))


def what_if(
    logbook: Path,
    *,
    changes: Annotated[list[str], Parameter(name="--set")],
    trial: int | None = None,
    json: bool = False,
) -> None:
    """Replay with other gains, limits or learning settings.

    Parameters
    ----------
    changes
        KEY=VALUE, such as feedback.bandwidth_rad_s=30. It may be repeated.
    trial
        By default, the last valid one.
    """
    from rtctl.config.changes import parse_changes

    found = rtctl.what_if(logbook, parse_changes(changes), trial)
    if json:
        print_json(found)
        return
    recomputed, simulated = found["recomputed"], found["simulated"]
    print(f"Trial {found['trial']}, {recomputed['basis']}.")
    if commands := recomputed["commands"]:
        sides = zip(("logged", "what if"), commands["limited_ticks"], commands["fault"], strict=True)
        _show("safety", [dict(zip(("settings", "limited_ticks", "fault"), side, strict=True)) for side in sides])
        _show("change of the command", commands["joints"])
    if recomputed["decisions"]:
        _show("updates, each one step from the command that really ran", recomputed["decisions"])
        if not recomputed["same_learner"]:
            print("Another version of the learner took logged decisions, so they may differ for that reason too.\n")
    if simulated:
        _show(f"Trial {found['trial']}, {simulated['basis']}.", simulated["joints"])


def open_loop(logbook: Path, *, trial: int | None = None, model: Path | None = None, json: bool = False) -> None:
    """Play a trial's logged commands through a model without feedback, and show where the model is wrong.

    Parameters
    ----------
    trial
        By default, the last valid one.
    model
        MJCF or URDF. By default, the experiment's model and the last fitted one.
    """
    found = rtctl.open_loop(logbook, trial, model)
    if json:
        print_json(found)
    else:
        _show(f"trial {found['trial']}: RMS error as logged, then of each simulation against the log", found["errors"])
        _show("RMS effort", found["effort"])


def compare(
    source: Path,
    candidate: Path | None = None,
    *,
    metric: str | None = None,
    first_trial: int | None = None,
    declare: bool = False,
    json: bool = False,
) -> int:
    """Say whether a candidate is better than a reference, with a paired interval.

    Parameters
    ----------
    source
        A comparison file, or the reference logbook.
    candidate
        The other logbook. Without a file, the result is exploratory.
    declare
        Put the file's rule on record, before its trials are run.
    """
    settings = {name: value for name, value in (("metric", metric), ("first_trial", first_trial)) if value is not None}
    if declare:
        if candidate or settings:
            raise InputError("--declare takes a comparison file, and no other settings")
        place = rtctl.declare_comparison(source)
        print_json({"declared": str(place)}) if json else print(f"declared in {place}")
        return 0
    found = rtctl.compare(source, candidate, **settings)
    print_json(found) if json else _show_comparison(found)
    return 0 if candidate or found["promoted"] else 1


def campaign(file: Path, *, out: Path, jobs: int = 1, dask: str | None = None, json: bool = False) -> int:
    """Sweep seeds, plants, faults and ablations through whole simulated learning runs.

    Parameters
    ----------
    out
        The folder for the results and junit.xml. Cases that are finished there are not run again.
    jobs
        How many cases run at once.
    dask
        A Dask scheduler's address, or "local" for a cluster of --jobs workers on this computer.
    """

    from rtctl.service.rig.interrupts import end_on_signals

    end_on_signals()

    def progress(done: int, total: int) -> None:
        print(f"case {done} of {total}", file=sys.stderr)

    found = rtctl.run_campaign(file, out, jobs=jobs, dask=dask, progress=progress)
    if json:
        print_json(found)
    else:
        shown = ("first_rms_error", "final_rms_error", "invalid_trials")
        rows = [
            {name: case["figures"][name] for name in shown} | {"problem": case["problem"]} for case in found["cases"]
        ]
        _show("cases", [case["labels"] | row for case, row in zip(found["cases"], rows, strict=True)])
        _show("claims", found["claims"])
        print("passed" if found["passed"] else "failed")
    return 0 if found["passed"] else 1


def report(source: Path, *, out: Path, claims: Path | None = None) -> None:
    """Write one self-contained page for a logbook, a comparison file or a campaign's folder.

    Parameters
    ----------
    out
        An .html file; or .csv or .npz, for the main table alone.
    claims
        A TOML file of claims about the logbook.
    """
    _show("claims", rtctl.report(source, out, claims))


def _show_comparison(found: dict[str, Any]) -> None:
    from rtctl.evidence.analysis.compare import in_words, outcome

    print(f"{found['metric']}: {in_words(found)}")
    _show("failed trials", [found["failures"] | {"unpaired": found["unpaired_trials"]}])
    _show("drift across reference trials", found["reference_drift"])
    _show("trial order", [found["order"]])
    print(outcome(found))


def _show(title: str, rows: list[dict[str, Any]]) -> None:
    from rtctl.evidence.analysis.cells import cell, column_names

    names = column_names(rows)
    if rows:
        print(title)
        print_table([names, *([cell(row.get(name)) for name in names] for row in rows)])
        print()


COMMANDS = (verify, receipt, metrics, what_if, open_loop, compare, campaign, report)
