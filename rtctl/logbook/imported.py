"""A trial that another system ran: the user's file as it came, and the columns that were read from it."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtctl.logbook.entries import FileEntry
from rtctl.logbook.figures import known_rms
from rtctl.logbook.folder import TRIALS, digest, sync
from rtctl.logbook.segment import require_intact

Columns = dict[str, NDArray[Any]]


def is_imported(name: str) -> bool:
    return name.endswith(".npz")


def write_imported(folder: Path, index: int, columns: Columns, source: Path) -> list[FileEntry]:
    """The first entry is the trial's. Until they are in the database, the files may be written again."""
    names = [f"{TRIALS}/{index:06}.npz"]
    np.savez_compressed(folder / names[0], **columns)  # type: ignore[arg-type]
    if source.is_file():  # and not a bag's folder
        names.append(f"{TRIALS}/{index:06}-source{source.suffix}")
        shutil.copyfile(source, folder / names[1])
    for name in (*names, TRIALS):
        sync(folder / name)
    return [FileEntry(name, None, digest(folder / name), 0, True) for name in names]


def read_imported(folder: Path, entry: FileEntry) -> Columns:
    with np.load(require_intact(folder, entry)) as file:
        return dict(file)


def errors_of(columns: Columns, names: Sequence[str]) -> NDArray[np.float64]:
    """Rows by those joints, of any trial's table."""
    return np.column_stack([columns[f"{name}.reference"] - columns[f"{name}.position"] for name in names])


def efforts_of(columns: Columns, names: Sequence[str]) -> NDArray[np.float64]:
    """Each joint's command, or what comes nearest to it."""
    keys = ([f"{name}.{kind}" for kind in ("command", "torque", "feedforward")] for name in names)
    return np.column_stack([next(columns[key] for key in own if key in columns) for own in keys])


def motion_error(columns: Columns, names: Sequence[str]) -> float | None:
    """RMS, over those joints."""
    return known_rms(errors_of(columns, names)[columns["stage"] == "motion"])
