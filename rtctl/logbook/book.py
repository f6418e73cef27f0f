"""Reads and writes a logbook's database. Each write is one transaction, and nothing is ever rewritten."""

import hashlib
import json
import os
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rtctl.logbook import folder as layout
from rtctl.logbook.entries import Decision, FileEntry, Trial
from rtctl.logbook.event_rows import log_decision
from rtctl.logbook.facts import Facts
from rtctl.logbook.provenance import provenance
from rtctl.logbook.seal import fault_of, seal, unseal
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError, RunError

if TYPE_CHECKING:
    from rtctl_safety.compiled import Matrix

LOST = "lost"  # the origin of a command that a rebuild could not recover
REBUILT = "rebuilt"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def storage_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        advice = f"; {layout.REBUILD_ADVICE}" if getattr(error, "sqlite_errorcode", None) in _DAMAGE else ""
        raise RunError(f"{folder}: the logbook cannot be read or written: {error}{advice}") from error


def command_row(number: int, parent: int | None, origin: str, table: "Matrix | None") -> dict[str, Any]:
    data = pack(table)
    row = {"id": number, "parent": parent, "origin": origin}
    return row | {"sha256": hashlib.sha256(data).hexdigest(), "feedforward": data}


class Logbook:
    def __init__(self, folder: Path, database: sqlite3.Connection, lock: int | None = None) -> None:
        self.folder, self._database, self._lock = folder, database, lock
        self.facts = Facts(self)
        self._damage: dict[str, str] | None = None  # known once the seal has been opened
        self._uncommitted: list[tuple[str, Decision]] = []  # each with its time

    @classmethod
    def open(cls, folder: Path, write: bool = False) -> Self:
        with storage_errors(folder):
            book = cls(folder, layout.open_database(folder))
            try:
                book._lock = layout.lock(folder) if write else None
            except BaseException:
                book.close()
                raise
        return book

    @classmethod
    def create(cls, folder: Path, inputs: Sequence[Path], facts: dict[str, Any], baseline: "Matrix") -> Self:
        """The first of `inputs` is the experiment."""
        with storage_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock = layout.lock(folder)
            try:
                layout.require_room_for_new(folder)
                with closing(layout.begin_database(folder)) as database:
                    draft, places = cls(folder, database), layout.copy_inputs(folder, inputs)
                    with draft.transaction():
                        draft.set_facts(**facts)
                        draft.facts.inputs, draft.facts.origin = list(places.values()), provenance()
                        draft.facts.input_sha256 = {name: layout.digest(folder / name) for name in places.values()}
                        first = draft.add_command(baseline, None, "baseline")
                        draft.add_decision(Decision("baseline", None, first, first))
                damage = unseal(folder, is_new=True)
                layout.finish_database(folder)
                book = cls(folder, layout.open_database(folder), lock)
                book._damage = damage
                return book
            except BaseException:
                os.close(lock)
                raise

    def close(self) -> None:
        self._database.close()
        lock, self._lock = self._lock, None
        if lock is None:
            return
        try:
            if self._damage is not None:
                # A second failure must not hide the first. The logbook then stays unsealed, as after a kill.
                with suppress(OSError) if sys.exception() else storage_errors(self.folder):
                    seal(self.folder, self._damage)
        finally:
            os.close(lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The `add_` and `set_` methods belong inside one. Its decisions are then copied to the event log."""
        self._uncommitted = []
        with storage_errors(self.folder), self._database:
            if self._lock is not None and self._damage is None:
                self._damage = unseal(self.folder)
            yield
        committed, self._uncommitted = self._uncommitted, []
        with storage_errors(self.folder):
            for time, decision in committed if self._lock is not None else ():
                log_decision(self.folder, time, decision)

    def fact(self, name: str) -> Any:
        """As it is stored, or None. Everything else reads and writes them through `facts`, with their types."""
        rows = self._ask("SELECT value FROM facts WHERE name = ?", name)
        return self._unpack(rows[0][0]) if rows else None

    def set_facts(self, **facts: Any) -> None:
        rows = [(name, pack(value)) for name, value in facts.items()]
        self._database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)

    def command(self, number: int) -> "Matrix":
        rows = self._ask("SELECT sha256, feedforward FROM commands WHERE id = ?", number)
        if not rows:
            raise InputError(
                f"{self.folder}: there is no command {number}; they go from 0 to {len(self.commands()) - 1}"
            )
        if hashlib.sha256(rows[0][1]).hexdigest() != rows[0][0]:
            raise RunError(f"{self.folder}: command {number} is damaged; {layout.REBUILD_ADVICE}")
        if (table := self._unpack(rows[0][1])) is None:
            raise RunError(f"{self.folder}: command {number} was lost when the database was damaged")
        return table

    def require_intact_inputs(self) -> None:
        for name, sha256 in self.facts.input_sha256.items():
            if fault := fault_of(self.folder / name, sha256):
                raise RunError(f"{self.folder / name} {fault}")

    def require_intact_commands(self) -> None:
        for command in self.commands():
            if command["origin"] != LOST:
                self.command(command["id"])

    def commands(self) -> list[dict[str, Any]]:
        rows = self._ask("SELECT id, parent, origin FROM commands ORDER BY id")
        return [{"id": number, "parent": parent, "origin": origin} for number, parent, origin in rows]

    def add_command(self, table: "Matrix", parent: int | None, origin: str) -> int:
        number = self._next("commands")
        self._insert("commands", *command_row(number, parent, origin, table).values())
        return number

    def trials(self, first: int = 0, last: int | None = None) -> list[Trial]:
        rows = self._ask(
            "SELECT * FROM trials WHERE id BETWEEN ? AND ? ORDER BY id",
            first,
            2**62 if last is None else last,
        )
        return [Trial(*row[:3], bool(row[3]), *row[4:6], json.loads(row[6])) for row in rows]  # type: ignore[call-arg]

    def trial(self, index: int) -> Trial:
        if not (0 <= index < self.next_trial() and (found := self.trials(index, index))):
            raise InputError(f"{self.folder}: there is no trial {index}; the logbook holds {self.next_trial()}, from 0")
        return found[0]

    def chosen_trial(self, index: int | None) -> Trial:
        """By default, the last valid one."""
        if index is None and (index := self._ask("SELECT max(id) FROM trials WHERE valid")[0][0]) is None:
            raise InputError(f"{self.folder}: it has no valid trial")
        return self.trial(index)

    def next_trial(self) -> int:
        return self._next("trials")

    def add_trial(self, trial: Trial) -> None:
        row = trial.index, trial.command, trial.file, trial.valid, trial.reason, trial.rms_error
        self._insert("trials", *row, json.dumps(trial.metrics))

    def decisions(self, last: int = -1, skip: int = 0) -> list[Decision]:
        """The `last` so many, or all but the first `skip`, oldest first."""
        return self._decisions("id > ? ORDER BY id DESC LIMIT ?", skip, last)

    def decision(self, number: int) -> Decision:
        """They count from 1."""
        return self._decisions("id = ?", number)[0]

    def _decisions(self, which: str, *values: int) -> list[Decision]:
        rows = self._ask(
            f"SELECT kind, trial, active, baseline, reasons, figures FROM decisions WHERE {which}", *values
        )
        return [
            Decision(kind, trial, active, baseline, tuple(json.loads(reasons)), json.loads(figures))
            for kind, trial, active, baseline, reasons, figures in reversed(rows)
        ]

    def rebuilds(self) -> dict[int, Decision]:
        """By their numbers."""
        return {
            number: self.decision(number) for (number,) in self._ask("SELECT id FROM decisions WHERE kind = ?", REBUILT)
        }

    def begun(self) -> str:
        return self._ask("SELECT time FROM decisions ORDER BY id LIMIT 1")[0][0]

    def latest(self) -> Decision:
        return self.decisions(1)[0]

    def undecided_trial(self) -> Trial | None:
        """The last trial, if it is valid, ran the active command, and may be but has not been learned from."""
        for trial in self.trials(self.next_trial() - 1):
            decided = self._ask("SELECT 1 FROM decisions WHERE trial = ?", trial.index)
            if (
                trial.valid
                and trial.metrics.get("learns", True)
                and not decided
                and trial.command == self.latest().active
            ):
                return trial
        return None

    def add_decision(self, decision: Decision) -> None:
        texts = json.dumps(decision.reasons), json.dumps(decision.figures)
        self._uncommitted.append((time := _now(), decision))
        self._insert(
            "decisions",
            None,
            time,
            decision.kind,
            decision.trial,
            decision.active,
            decision.baseline,
            *texts,
        )

    def files(self) -> list[FileEntry]:
        """In the order in which they were written."""
        return [FileEntry(*row) for row in self._ask("SELECT * FROM files ORDER BY rowid")]

    def file(self, path: str) -> FileEntry:
        return FileEntry(*self._ask("SELECT * FROM files WHERE path = ?", path)[0])

    def add_file(self, entry: FileEntry) -> None:
        self._insert("files", *entry)

    def runs(self) -> list[dict[str, Any]]:
        rows = self._ask("SELECT id, started, ending, conditions FROM runs ORDER BY id")
        return [{"id": row[0], "started": row[1], "ending": row[2], **json.loads(row[3])} for row in rows]

    def add_run(self, conditions: dict[str, Any]) -> int:
        number = self._next("runs")
        self._insert("runs", number, _now(), json.dumps(conditions), None)
        return number

    def set_ending(self, run: int, ending: str) -> None:
        self._database.execute("UPDATE runs SET ending = ? WHERE id = ?", (ending, run))

    def add_model(self, name: str, trial: int | None, mjcf: str, parameters: dict[str, Any]) -> None:
        self._insert("models", name, trial, mjcf, pack(parameters))

    def models(self) -> list[tuple[str, str, dict[str, Any]]]:
        """Name, MJCF and parameters, oldest first."""
        rows = self._ask("SELECT name, mjcf, parameters FROM models ORDER BY rowid")
        return [(name, mjcf, self._unpack(parameters)) for name, mjcf, parameters in rows]

    def add_rows(self, table: str, rows: Sequence[dict[str, Any]]) -> None:
        """As they were stored, for a rebuild. Of two with the same key, the first stays."""
        for row in rows:
            query = f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            self._database.execute(query, tuple(row.values()))

    def _ask(self, query: str, *values: Any) -> list[Any]:
        with storage_errors(self.folder):
            return self._database.execute(query, values).fetchall()

    def _next(self, table: str) -> int:
        return self._ask(f"SELECT coalesce(max(id) + 1, 0) FROM {table}")[0][0]

    def _insert(self, table: str, *values: Any) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def _unpack(self, data: bytes) -> Any:
        try:
            return unpack(data)
        except ValueError as error:
            raise RunError(f"{self.folder}: the database is damaged: {error}; {layout.REBUILD_ADVICE}") from error


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
