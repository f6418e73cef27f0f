"""Enters files of ticks in the database. A run and a recovery after a crash do it the same way, from the disk."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rtctl.logbook.book import Logbook, storage_errors
from rtctl.logbook.entries import Trial
from rtctl.logbook.folder import BETWEEN, TRIALS
from rtctl.logbook.segment import take_stock
from rtctl.service.recording.assess import UNFINISHED, assess
from rtctl.service.recording.settling import why_off_pose


def file_away(book: Logbook, names: Iterable[str], cause: str = "") -> list[Trial]:
    """`cause` is what ended the run, for a trial whose own ticks do not say."""
    trials = []
    with book.transaction():
        for name in names:
            entry, segment = take_stock(book.folder, name)
            book.add_file(entry)
            if Path(name).parent.name == TRIALS:
                command = segment.opening["command"] if segment else book.latest().active
                trial = assess(int(Path(name).stem), command, name, segment, book.facts.names)
                trial.metrics.update(book.facts.slot(trial.index))
                if trial.valid and segment and (reason := why_off_pose(book, trial, segment)):
                    trial = replace(trial, valid=False, reason=reason)
                trials.append(
                    replace(trial, reason=f"fault: {cause}") if cause and trial.reason == UNFINISHED else trial
                )
                book.add_trial(trials[-1])
    return trials


def unfiled(book: Logbook) -> list[str]:
    """Whatever a run wrote and has not entered, or did not live to."""
    known = {entry.path for entry in book.files()}
    with storage_errors(book.folder):
        for part in (BETWEEN, TRIALS):
            (book.folder / part).mkdir(exist_ok=True)  # some ways of copying leave empty folders out
        patterns = (f"{BETWEEN}/run-*.mcap", f"{TRIALS}/{'[0-9]' * 6}.mcap")
        found = [str(path.relative_to(book.folder)) for pattern in patterns for path in book.folder.glob(pattern)]
    return sorted(set(found) - known)
