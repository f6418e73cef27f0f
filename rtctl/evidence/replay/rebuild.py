"""Makes a logbook's database anew from what is left of it, the event log, the trials' files and the inputs."""

import itertools
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rtctl.evidence.replay.restored import plan_copies
from rtctl.learn.filters import resample
from rtctl.logbook import folder as layout
from rtctl.logbook.book import LOST, REBUILT, Logbook, command_row, storage_errors
from rtctl.logbook.entries import Decision, FileEntry, Trial
from rtctl.logbook.event_rows import event_rows
from rtctl.logbook.imported import is_imported, read_imported
from rtctl.logbook.salvage import Remains, Row, salvage
from rtctl.logbook.seal import ASIDE, broken_seals, seal
from rtctl.logbook.segment import Segment, take_stock
from rtctl.logbook.tickfile import DamagedFile
from rtctl.planning.plan.planner import Planned
from rtctl.service.recording.assess import assess
from rtctl.service.study.identity import READING_RULES, bind_trials
from rtctl.service.tasks.cycles.study import bind_cycles
from rtctl_drivers.messages import pack
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError

_HISTORY = {"facts", "commands", "trials", "decisions", "models"}  # all that the learner's state rests on
_LONG_AGO = "1970-01-01T00:00:00.000+00:00"  # so that no rule counts as declared before it
_UNKNOWN_RUN: Row = {"simulated": False, "seed": None, "lockstep": None, "refused": []}


def rebuild(logbook: str | Path) -> Decision | None:
    """Returns the decision that records it, or None if the database is sound. The damaged one is kept."""
    folder = Path(logbook)
    if not (folder / layout.INPUTS).is_dir() or (folder / layout.UNFINISHED).exists():
        raise InputError(f"{folder}: there is no logbook here")
    with storage_errors(folder):
        lock = layout.lock(folder)
        try:
            is_readable, remains = _passes_its_own_check(folder), salvage(folder)
            if is_readable and not remains.damaged:
                return None
            with closing(layout.new_database(folder / layout.REBUILDING)) as database, database:
                decision = _Draft(Logbook(folder, database), remains).fill()
            damage = {name: why for name, why in broken_seals(folder).items() if name in ASIDE}
            layout.replace_database(folder)
            seal(folder, damage)
            return decision
        finally:
            (folder / layout.REBUILDING).unlink(missing_ok=True)
            os.close(lock)


def _passes_its_own_check(folder: Path) -> bool:
    """Raises InputError for a sound database of a newer format."""
    with suppress(sqlite3.DatabaseError, layout.NoDatabase), closing(layout.open_database(folder)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return False


def _last_left(commands: list[int], lost: set[int]) -> int:
    """A lost command gives way only to an older one, since a rollback to it withdrew those that are newer."""
    return next(number for number in itertools.accumulate(reversed(commands), min) if number not in lost)


def _decision_key(row: Row) -> tuple[object, ...]:
    """A trial is decided once, but the same rollback may be made again and again."""
    return row["kind"], row["active"], row["time"] if row["trial"] is None else row["trial"]


class _Draft:
    """A row that is left in the database goes before its copy in the event log, and that before one made anew."""

    def __init__(self, book: Logbook, remains: Remains) -> None:
        self._book, self._folder, self._rows, self._damaged = book, book.folder, remains.rows, remains.damaged
        self._events, self._losses = event_rows(book.folder), list[str]()

    def fill(self) -> Decision:
        book = self._book
        files = {row["path"]: FileEntry(**row) for row in self._rows["files"]}
        files |= {entry.path: entry for entry in self._unlisted(files)}
        book.add_rows("files", [entry._asdict() for entry in files.values()])
        book.add_rows("facts", self._rows["facts"])
        if "facts" in self._damaged:
            self._add_lost_facts(files)
        book.add_rows("runs", self._runs(files))
        book.add_rows("trials", [row for row in self._rows["trials"] + self._events["trials"] if row["file"] in files])
        self._add_other_trials(files)
        book.add_rows("decisions", self._decisions())
        lost, history = self._add_commands(), book.decisions()
        decided = {decision.trial for decision in history}  # another trial may yet be learned from, and fitted again
        book.add_rows("models", [row for row in self._rows["models"] if row["trial"] in decided])
        active = _last_left([decision.active for decision in history], lost)
        baseline = _last_left([decision.baseline for decision in history], lost)
        last = None
        if is_afresh := bool(lost or self._damaged & _HISTORY):
            # Naming the last trial keeps a run from learning from it, as it may have awaited approval.
            last = trial.index if (trial := book.undecided_trial()) else None
            book.facts.learner = book.facts.earlier_bounds = None
            self._losses.append("the learner begins again, from the next trial")
        decision = Decision(REBUILT, last, active, baseline, tuple(self._losses), {"learner_reset": is_afresh})
        book.add_decision(decision)
        return decision

    def _unlisted(self, files: dict[str, FileEntry]) -> Iterator[FileEntry]:
        for part in (layout.BETWEEN, layout.TRIALS):
            for path in sorted((self._folder / part).glob("[!.]*")):
                if (name := f"{part}/{path.name}") in files or not path.is_file():
                    continue
                is_ticks = path.suffix == ".mcap" and "-source" not in path.name
                yield (
                    take_stock(self._folder, name)[0]
                    if is_ticks
                    else FileEntry(name, None, layout.digest(path), 0, True)
                )

    def _segment(self, name: str) -> Segment | None:
        with suppress(DamagedFile, OSError):
            return take_stock(self._folder, name)[1]
        return None

    def _add_lost_facts(self, files: dict[str, FileEntry]) -> None:
        """Those of a new logbook of the same inputs."""
        book = self._book
        if not book.facts.inputs:
            found = [
                path.relative_to(self._folder) for path in (self._folder / layout.INPUTS).rglob("*") if path.is_file()
            ]
            book.facts.inputs = [str(path) for path in sorted(found, key=lambda path: (path.suffix != ".toml", path))]
        if not (inputs := book.facts.inputs):
            raise InputError(f"{self._folder}: it cannot be rebuilt without the experiment in {layout.INPUTS}/")
        own: Row = {"input_sha256": {name: layout.digest(self._folder / name) for name in inputs}, "origin": {}}
        by_run = sorted((entry.run, entry.path) for entry in files.values() if entry.ticks)
        openings = [segment.opening for _, name in by_run[:1] + by_run[-1:] if (segment := self._segment(name))]
        if openings:
            book.facts.limits = openings[-1]["limits"]  # they may have been tightened since the inputs were copied
        if not (openings and "names" in openings[0]) and book.facts.motion_steps:
            own["reading_rules"] = None  # it may have been begun under the first rules, and its inputs stay read so
        else:
            own["reading_rules"] = READING_RULES
        book.add_rows("facts", [{"name": name, "value": pack(value)} for name, value in own.items()])
        planned = plan_copies(book)
        binding = bind_trials(planned) if isinstance(planned, Planned) else bind_cycles(planned)
        with tempfile.TemporaryDirectory() as scratch, binding.create(Path(scratch)) as new:
            book.add_rows("facts", salvage(new.folder).rows["facts"])
        self._losses.append("settings that were lost are planned again from inputs/, and receipts may be incomplete")

    def _runs(self, files: dict[str, FileEntry]) -> list[Row]:
        known = self._rows["runs"] + self._events["runs"]
        last = max(
            [*(row["id"] for row in known), *(entry.run for entry in files.values() if entry.run is not None)],
            default=-1,
        )
        unknown = {"started": _LONG_AGO, "conditions": json.dumps(_UNKNOWN_RUN), "ending": "its record was lost"}
        return known + [{"id": number} | unknown for number in range(last + 1)]

    def _add_other_trials(self, files: dict[str, FileEntry]) -> None:
        known = {trial.index for trial in self._book.trials()}
        for path in map(Path, files):
            if path.parent.name != layout.TRIALS or not path.stem.isdigit() or (index := int(path.stem)) in known:
                continue
            segment = None if is_imported(name := str(path)) else self._segment(name)
            if segment:
                trial = assess(index, segment.opening["command"], name, segment, self._book.facts.names)
                trial.metrics.update(self._book.facts.slot(index))
            else:
                trial = Trial(index, 0, name, False, "its entry in the database was lost", None)
                self._losses.append(f"trial {index} is kept, but no longer counts")
            self._book.add_trial(trial)

    def _decisions(self) -> list[Row]:
        rows = self._rows["decisions"]
        if "decisions" not in self._damaged:
            return rows
        first = {"time": _LONG_AGO, "kind": "baseline", "trial": None, "active": 0, "baseline": 0}
        rows = rows if rows and rows[0]["id"] == 1 else [first | {"reasons": "[]", "figures": "{}"}, *rows]
        left = {_decision_key(row) for row in rows}
        more = [row for row in self._events["decisions"] if _decision_key(row) not in left]
        self._losses.append("decisions were read from events.jsonl, which lacks any rollback made with version 0.1.0")
        return [row | {"id": None} for row in sorted(rows + more, key=lambda row: row["time"])]

    def _add_commands(self) -> set[int]:
        """Returns those that are lost. Each keeps its number, so that no other command is taken for it."""
        book, left = self._book, {row["id"]: row for row in self._rows["commands"]}
        trials, decisions = book.trials(), book.decisions()
        named = [*left, *(trial.command for trial in trials), *(decision.active for decision in decisions)]
        parents = {after.active: before.active for before, after in reversed(list(itertools.pairwise(decisions)))}
        for number in sorted(set(range(max(named) + 1)) - left.keys()):
            tables = (self._played(trial) for trial in trials if trial.command == number)
            table = next((table for table in tables if table is not None), None)
            if table is None and number == 0:
                table = plan_copies(book).baseline
                self._losses.append("command 0 is planned again from inputs/")
            origin = LOST if table is None else "recovered" if number else "baseline"
            left[number] = command_row(number, parents.get(number) if number else None, origin, table)
            self._losses += [f"command {number} is lost"] * (table is None)
        book.add_rows("commands", list(left.values()))
        return {number for number, row in left.items() if row["origin"] == LOST}

    def _played(self, trial: Trial) -> Matrix | None:
        """The command, from the trial's own file. A cycle of a wearable has none."""
        if not is_imported(trial.file):
            segment = self._segment(trial.file)
            plans = segment.plans.values() if segment and segment.opening["trial"] == trial.index else ()
            return next((plan["inputs"]["feedforward"] for plan in plans), None)
        if trial.rms_error is None:
            return None
        book, cycle = self._book, self._book.facts.cycle
        log, names = read_imported(self._folder, book.file(trial.file)), book.facts.names
        played = np.column_stack([log[f"{names[joint]}.feedforward"] for joint in book.facts.driven])
        self._losses.append(f"command {trial.command} is interpolated from the log of trial {trial.index}")
        return resample(log["time_s"], played, cycle.times - cycle.motion_start)
