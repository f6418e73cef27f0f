"""A logbook holds one participant, and says so in a file of its own."""

import json
import os
import uuid
from pathlib import Path
from typing import NamedTuple

from rtctl.config.people import Participant
from rtctl_safety.errors import InputError, RunError

MARK = "participant.json"


class Mark(NamedTuple):
    participant: str
    token: str


def read_mark(logbook: Path) -> Mark | None:
    try:
        return Mark(**json.loads((logbook / MARK).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{logbook / MARK}: it should name the logbook's participant, but: {error}") from error


def new_mark(participant: str) -> Mark:
    return Mark(participant, uuid.uuid4().hex)


def write_mark(logbook: Path, mark: Mark) -> None:
    try:
        logbook.mkdir(parents=True, exist_ok=True)
        write_whole(logbook / MARK, json.dumps(mark._asdict()))
    except OSError as error:
        raise RunError(f"{logbook / MARK}: it cannot be written: {error.strerror}") from error


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def require_owner(logbook: Path, participant: Participant | None) -> None:
    """Call it before anything is loaded from `logbook`. One that was recorded without a person is anyone's."""
    mark = read_mark(logbook)
    if mark and mark.participant != (participant and participant.id):
        other = f"participant {participant.id}" if participant else "an experiment without [participant]"
        raise InputError(f"{logbook}: it belongs to participant {mark.participant}, and never loads for {other}")
