"""The database's rows that the event log repeats."""

import json
import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from rtctl.logbook.entries import Decision, Trial
from rtctl.logbook.folder import EVENTS
from rtctl.logbook.salvage import Row

_DECISION = b'{"event": "decision"'


def log_decision(folder: Path, time: str, decision: Decision) -> None:
    """Unlike other events it must reach the disk, or a rebuild would undo it."""
    line = json.dumps({"event": "decision", **vars(decision), "timestamp": time})
    with (folder / EVENTS).open("ab", buffering=0) as file:
        file.write(line.encode() + b"\n")
        os.fsync(file.fileno())


def event_rows(folder: Path) -> dict[str, list[Row]]:
    """Runs, trials and decisions. A line that is cut short or damaged is passed over."""
    rows: dict[str, list[Row]] = {"runs": [], "trials": [], "decisions": []}
    for line in (folder / EVENTS).read_bytes().splitlines() if (folder / EVENTS).is_file() else ():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            event = json.loads(line[max(line.rfind(_DECISION), 0) :])  # a crash may leave half a line before it
            kind, time = event.pop("event"), event.pop("timestamp")[:23] + "+00:00"
            if kind == "run started":
                run = event.pop("run")
                rows["runs"].append({"id": run, "started": time, "conditions": json.dumps(event), "ending": None})
            elif kind == "run ended":
                rows["runs"][-1]["ending"] = event["ending"]
            elif kind == "trial":
                trial = _row(Trial, event)
                rows["trials"].append({"id": trial.pop("index")} | trial)
            elif kind == "decision":
                rows["decisions"].append({"id": None, "time": time} | _row(Decision, event))
    return rows


def _row(entry: type[Trial | Decision], event: Row) -> Row:
    values = {field.name: event[field.name] for field in fields(entry)}
    return {name: json.dumps(value) if isinstance(value, list | dict) else value for name, value in values.items()}
