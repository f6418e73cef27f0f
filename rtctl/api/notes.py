"""The operator's notes. They are lines among the logbook's events, so one can be added in mid-trial."""

import contextlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rtctl.logbook.book import storage_errors
from rtctl.logbook.folder import EVENTS
from rtctl.people import add_note
from rtctl.people.ownership import read_mark
from rtctl_safety.errors import InputError

MARKER = b'{"event": "note"'


class Notes:
    def __init__(self, folder: Path) -> None:
        self._folder, self._read = folder, 0
        self._notes: list[dict[str, Any]] = []

    def add(self, text: str, trials: int) -> None:
        """`trials` is how many there are so far. A participant's own record gets the note too."""
        if not text.strip():
            raise InputError("the note is empty")
        note = {"event": "note", "text": text, "trials": trials, "timestamp": datetime.now(UTC).isoformat()}
        with storage_errors(self._folder), (self._folder / EVENTS).open("ab", buffering=0) as file:
            file.write(json.dumps(note).encode() + b"\n")
            os.fsync(file.fileno())
        if mark := read_mark(self._folder):
            add_note(mark.participant, text)

    def all(self) -> list[dict[str, Any]]:
        with contextlib.suppress(FileNotFoundError), (self._folder / EVENTS).open("rb") as file:
            file.seek(self._read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read += len(line)
                if (start := line.rfind(MARKER)) >= 0:  # a crash may have left half a line before it
                    with contextlib.suppress(ValueError):
                        self._notes.append(json.loads(line[start:]))
        return self._notes
