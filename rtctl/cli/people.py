"""The commands for one participant's ledger and data."""

import sys
from pathlib import Path
from typing import Any, Literal

from cyclopts import App

import rtctl
from rtctl.cli.output import print_json
from rtctl_safety.errors import InputError

participant = App(name="participant", help="Notes, limits and data of the people who take part.")


@participant.command(name="list")
def list_all(*, json: bool = False) -> None:
    """List the participants who have a ledger."""
    from rtctl.people import participants

    if json:
        print_json({"participants": participants()})
    else:
        print("\n".join(participants()) or "there are no participants yet")


@participant.command
def show(id: str, *, json: bool = False) -> None:
    """Show rest, exposure, limits, logbooks and remarks."""
    from rtctl.people import overview

    found = overview(id)
    if json:
        print_json(found)
        return
    visit, total = found["visit"], found["total"]
    caps = [f" of {visit[key]:g}" if visit[key] is not None else "" for key in ("max_trials", "max_exposure_s")]
    print(f"participant {found['participant']}: {total['trials']} attempts and {total['exposure_s']:.1f} s in all")
    if visit["visit_ends_in_s"]:
        print(f"this visit: {visit['trials']}{caps[0]} attempts, {visit['exposure_s']:.1f}{caps[1]} s of exposure")
        print(f"rest left: {visit['rest_left_s']:.0f} s; the visit ends in {visit['visit_ends_in_s'] / 3600:.1f} h")
    for entry in found["limits"]:
        print(f"limit: {entry['key']} of {entry['joint'] or 'every joint'}: {entry['value']}")
    for folder in found["logbooks"]:
        print(f"logbook: {folder}")
    for folder in found["missing_logbooks"]:
        print(f"logbook: no longer at {folder}")
    for remark in found["remarks"]:
        print(_line(remark))


@participant.command
def note(id: str, text: str) -> None:
    """Add a timestamped note."""
    from rtctl.people import add_note

    _acknowledge(id, add_note(id, text))


@participant.command
def fatigue(id: str, rating: float, text: str = "") -> None:
    """Add a timestamped fatigue rating, from 0 (none) to 10 (the most)."""
    from rtctl.people import add_fatigue

    _acknowledge(id, add_fatigue(id, rating, text))


@participant.command
def adverse_event(id: str, text: str) -> None:
    """Record an adverse event. This stops nothing: the stop input does."""
    from rtctl.people import add_adverse_event

    _acknowledge(id, add_adverse_event(id, text))


@participant.command
def limit(
    id: str,
    key: Literal["position", "velocity", "torque", "torque_rate"],
    /,
    *value: float,
    joint: str | None = None,
    remove: bool = False,
) -> None:
    """Set a limit that holds for this participant in every experiment.

    Parameters
    ----------
    value
        In SI units and radians: one number for plus or minus it, or the lower and the upper end.
    joint
        The joint it applies to. By default, every joint.
    remove
        Remove the limit instead.
    """
    from rtctl.people import set_limit

    if remove == bool(value):
        raise InputError("give either a value or --remove")
    _acknowledge(id, set_limit(id, key, value[0] if len(value) == 1 else list(value) or None, joint))


@participant.command
def export(id: str, *, out: Path, moved: tuple[Path, ...] = (), skip_missing: bool = False) -> None:
    """Write the ledger and every logbook into one ZIP file.

    Parameters
    ----------
    moved
        The new place of a logbook that was moved or copied. It may be repeated.
    skip_missing
        Go on without the logbooks that cannot be found.
    """
    logbooks = rtctl.export_participant(id, out, moved=moved, skip_missing=skip_missing)
    print(f"{out} holds the ledger", *(f"and {folder}" for folder in logbooks), sep="\n")


@participant.command
def delete(id: str, *, confirm: str | None = None, moved: tuple[Path, ...] = (), skip_missing: bool = False) -> None:
    """Delete the ledger and every logbook, for good. The other options are those of `export`.

    Parameters
    ----------
    confirm
        The id once more. Without it, you are asked at the terminal.
    """

    def confirmed(logbooks: list[Path]) -> bool:
        if confirm is None and not (sys.stdin and sys.stdin.isatty()):
            raise InputError(f"with no terminal to ask at, a deletion needs --confirm {id}")
        if confirm is None:
            print("This deletes the ledger", *(f"and {folder}" for folder in logbooks), sep="\n")
            print("Type the participant's id to go on: ", end="", flush=True)
        return (sys.stdin.readline() if confirm is None else confirm).strip().upper() == id.upper()

    kept = rtctl.delete_participant(id, confirm=confirmed, moved=moved, skip_missing=skip_missing)
    print(f"participant {id.upper()} is deleted")
    for folder in kept:
        print(f"{folder} holds other files, which are left for you to look through")


def _acknowledge(id: str, remark: dict[str, Any]) -> None:
    """A mistyped id makes a new participant, so say when there is no trial to their name."""
    print(f"{id.upper()}{' (no trials yet)' if remark['attempt'] is None else ''}: {_line(remark)}")


def _line(remark: dict[str, Any]) -> str:
    rating = "" if remark["rating"] is None else f" {remark['rating']:g}"
    text = "".join(letter if letter.isprintable() else " " for letter in remark["text"])
    return f"{remark['time']}  {remark['kind'].replace('_', ' ')}{rating}  {text}".rstrip()


COMMANDS = (participant,)
