"""The logbook's folder: its lock, and a creation that either happens whole or can be done again."""

import fcntl
import hashlib
import itertools
import os
import shutil
import sqlite3
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from rtctl_safety.errors import InputError

DATABASE, UNFINISHED, REBUILDING = "logbook.sqlite", "logbook.sqlite.new", "logbook.sqlite.rebuilt"
INPUTS, TRIALS, BETWEEN, EVENTS = "inputs", "trials", "between", "events.jsonl"
SEAL, DAMAGED = "seal.json", "damaged"
REBUILD_ADVICE = "`rtctl rebuild` makes it anew from what is left"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"rtcl")


class NoDatabase(InputError):
    """It is absent, or the file of that name is something else."""


def exists(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def holding(file: Path) -> Path | None:
    """The logbook that a trial's or another tick file lies in, if it does."""
    part = file.resolve().parent
    return part.parent if part.name in (TRIALS, BETWEEN) else None


def lock(folder: Path) -> int:
    """The lock dies with its process, and children do not inherit it, so no orphan can block a resume."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"{folder}: another rtctl is writing to this logbook") from None
    return descriptor


def require_room_for_new(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{folder}: cannot make a logbook here, as {nearest} is not a writable folder")
    taken = [name for name in (DATABASE, INPUTS, TRIALS, BETWEEN, EVENTS, SEAL) if (folder / name).exists()]
    if taken and not (folder / UNFINISHED).exists():
        raise InputError(f"{folder}: it is not a logbook, yet it holds {taken[0]}; choose another folder")


def begin_database(folder: Path) -> sqlite3.Connection:
    """Under a provisional name, which marks everything beside it as ours to redo."""
    (folder / UNFINISHED).touch()
    for name in (INPUTS, TRIALS, BETWEEN):
        (folder / name).mkdir(exist_ok=True)
    return new_database(folder / UNFINISHED)


def new_database(path: Path) -> sqlite3.Connection:
    path.write_bytes(b"")
    Path(f"{path}-journal").unlink(missing_ok=True)
    database = sqlite3.connect(path)
    schema = resources.files(__package__).joinpath("schema.sql").read_text()
    marks = f"PRAGMA user_version = {FORMAT_VERSION}; PRAGMA application_id = {APPLICATION_ID};"
    database.executescript(f"BEGIN; {schema} {marks} COMMIT;")
    return database


def copy_inputs(folder: Path, files: Iterable[Path]) -> dict[Path, str]:
    """They keep their places relative to each other, so the copy of an experiment loads. Returns those places."""
    sources = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 (links must stay unresolved)
    root = os.path.commonpath([source.parent for source in sources.values()])
    places = {file: str(INPUTS / source.relative_to(root)) for file, source in sources.items()}
    for file, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / place)
        sync(folder / place)
    return places


def finish_database(folder: Path) -> None:
    (folder / UNFINISHED).rename(folder / DATABASE)
    sync(folder)


def replace_database(folder: Path) -> None:
    """The old one and its seal are first copied to a new folder, so a kill at any step loses neither."""
    kept = next(path for number in itertools.count(1) if not (path := folder / DAMAGED / str(number)).exists())
    kept.mkdir(parents=True)
    for name in (DATABASE, f"{DATABASE}-journal", SEAL):
        if (folder / name).exists():
            sync(shutil.copyfile(folder / name, kept / name))
    for path in (kept, kept.parent, folder):
        sync(path)
    (folder / f"{DATABASE}-journal").unlink(missing_ok=True)
    (folder / REBUILDING).replace(folder / DATABASE)
    sync(folder)


def open_database(folder: Path) -> sqlite3.Connection:
    """With a rollback journal, not a write-ahead log, so that the one file is always the whole database."""
    if not exists(folder):
        advice = f", or its {DATABASE} is gone; {REBUILD_ADVICE}" if (folder / TRIALS).is_dir() else ""
        raise NoDatabase(f"{folder}: there is no logbook here{advice}")
    database = sqlite3.connect(folder / DATABASE, timeout=30)
    try:
        application, version = (
            database.execute(f"PRAGMA {mark}").fetchone()[0] for mark in ("application_id", "user_version")
        )
        if application != APPLICATION_ID:
            raise NoDatabase(f"{folder / DATABASE}: it is not the database of a logbook; {REBUILD_ADVICE}")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder}: its format version {version} is newer than this rtctl's, {FORMAT_VERSION}; upgrade rtctl"
            )
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        database.close()
        raise
    return database


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
