"""One participant's ledger: a SQLite file in the user's data folder, apart from every logbook."""

import fcntl
import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any, Self

from platformdirs import user_data_path

from rtctl.config.people import Participant
from rtctl.people.standing import Standing
from rtctl_drivers.section import read_section
from rtctl_safety.errors import InputError, RunError

FOLDER_VARIABLE = "RTCTL_PARTICIPANTS"
DATABASE = "ledger.sqlite"
FORMAT_VERSION = 1


def ledgers_folder() -> Path:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or user_data_path("rtctl") / "participants").expanduser()
    if not folder.is_absolute():  # each working directory would have its own caps
        raise InputError(f"{FOLDER_VARIABLE} should be an absolute path, not {folder}")
    return folder


class Ledger:
    """Reading never creates it. Remarks may be added at any time; all else is written under `lock`."""

    def __init__(self, participant: str) -> None:
        self.participant = read_section(Participant, {"id": participant}, Path(), "participant").id
        self.folder = ledgers_folder() / self.participant
        self.bar = self.folder.with_name(f"{hashlib.sha256(self.participant.encode()).hexdigest()}.bar")
        self._database: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._turn = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        if self._lock is not None:
            os.close(self._lock)
        self._database = self._lock = None

    @property
    def exists(self) -> bool:
        with self.storage_errors():
            try:
                return (self.folder / DATABASE).stat() is not None
            except FileNotFoundError:  # any other failure must not read as a participant who is owed nothing
                return False

    def lock(self) -> None:
        """Held until `close`, or until the process dies."""
        if self._lock is not None:
            return
        with self.storage_errors():
            self._connection()
            descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InputError(f"participant {self.participant} is in another run; end that first") from None
        self._lock = descriptor

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, self.storage_errors(), self._connection() as database:
            yield database

    def rows(self, query: str, *values: Any) -> list[dict[str, Any]]:
        if not self.exists:
            return []
        with self._turn, self.storage_errors():
            return [dict(row) for row in self._connection().execute(query, values)]

    def _fact(self, name: str) -> Any:
        rows = self.rows("SELECT value FROM facts WHERE name = ?", name)
        with self.storage_errors():
            return json.loads(rows[0]["value"]) if rows else None

    def _set_fact(self, name: str, value: Any) -> None:
        """Belongs inside a transaction."""
        self._connection().execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def limits(self) -> list[dict[str, Any]]:
        """The participant's own. Each has a key, a joint and a value."""
        return self._fact("limits") or []

    def set_limits(self, limits: list[dict[str, Any]]) -> None:
        self._set_fact("limits", limits)

    def standing(self) -> Standing:
        """A deletion in the middle of a visit leaves a bar, which stands in for the deleted counts."""
        with self.storage_errors():
            plain = self._fact("standing") or (self.bar.exists() and json.loads(self.bar.read_text()))
            return Standing.from_plain(plain) if plain else Standing()

    def set_standing(self, standing: Standing) -> None:
        self._set_fact("standing", asdict(standing))

    @contextmanager
    def storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, json.JSONDecodeError) as error:
            raise RunError(f"{self.folder}: the participant's ledger cannot be read or written: {error}") from error

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            database = sqlite3.connect(self.folder / DATABASE, timeout=30, check_same_thread=False)
            try:
                self._prepare(database)
            except BaseException:
                database.close()
                raise
            self._database = database
        return self._database

    def _prepare(self, database: sqlite3.Connection) -> None:
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA synchronous = EXTRA")
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError(f"{self.folder}: its format version {version} is newer than this rtctl's; upgrade rtctl")
        if version == 0:
            schema = resources.files(__package__).joinpath("schema.sql").read_text()
            database.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
