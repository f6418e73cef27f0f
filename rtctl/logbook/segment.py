"""A file of ticks with all that replays it: the limits, the controller's memory at its start, and the plans."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from rtctl.logbook.entries import FileEntry
from rtctl.logbook.folder import FORMAT_VERSION, digest
from rtctl.logbook.provenance import arithmetic
from rtctl.logbook.seal import fault_of
from rtctl.logbook.tickfile import DamagedFile, TickFile, TickWriter, read_ticks, salvage_ticks
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError

if TYPE_CHECKING:
    from rtctl_safety.compiled import Records

OPENING, PLAN = "opening", "plan-from-tick-"


class Opening(TypedDict):
    """All that replays a file's ticks, but for the plans."""

    run: int
    simulated: bool
    trial: int | None
    command: int  # None, too, in a file of no trial
    signals: list[str]
    outputs: list[str]
    limits: dict[str, Any]
    wiring: dict[str, Any]  # the controller's settings
    memory: "Records"
    names: NotRequired[list[str]]
    arithmetic: NotRequired[dict[str, str]]


class SegmentWriter:
    def __init__(self, path: Path, layout: Any, opening: dict[str, Any]) -> None:
        self.path, self.ticks = path, 0
        self._origin: float | None = None
        self._file = TickWriter(path, layout, time.time_ns())
        self._file.attach(OPENING, pack(opening | {"format_version": FORMAT_VERSION, "arithmetic": arithmetic()}))
        self.finish = self._file.finish

    def add_plan(self, plan: dict[str, Any]) -> None:
        self._file.attach(f"{PLAN}{self.ticks}", pack(plan))

    def append(self, ticks: "Records") -> None:
        times = ticks["sample"]["head"]["time"]
        self._origin = times[0] if self._origin is None else self._origin
        self._file.append(ticks, times - self._origin)
        self.ticks += len(ticks)


@dataclass(frozen=True)
class Segment:
    ticks: "Records"
    opening: Opening
    plans: dict[int, dict[str, Any]]  # by the tick from which each was loaded

    @staticmethod
    def of(file: TickFile) -> "Segment":
        plans = {
            int(name.removeprefix(PLAN)): unpack(data) for name, data in file.attachments.items() if name != OPENING
        }
        return Segment(file.rows, unpack(file.attachments[OPENING]), dict(sorted(plans.items())))


def take_stock(folder: Path, name: str) -> tuple[FileEntry, Segment | None]:
    """What a file that is not yet in the database holds. A killed file is read as far as it goes, and left as it is."""
    path = folder / name
    try:
        file, whole = read_ticks(path), True
        segment: Segment | None = Segment.of(file)
    except DamagedFile:
        saved, whole = salvage_ticks(path), False
        segment = Segment.of(saved) if saved else None
    run, ticks = (segment.opening["run"], len(segment.ticks)) if segment else (None, 0)
    return FileEntry(name, run, digest(path), ticks, whole), segment


def read_alone(path: Path) -> tuple[Segment, str | None]:
    """As much of a file as is whole, without its logbook, and what is wrong with the rest."""
    file: TickFile | None
    try:
        file, damage = read_ticks(path), None
    except DamagedFile as error:
        file, damage = salvage_ticks(path), str(error)
    if file is None or not len(file.rows) or OPENING not in file.attachments:
        raise InputError(damage or f"{path}: it holds no ticks of rtctl's")
    return Segment.of(file), damage


def read_segment(folder: Path, entry: FileEntry) -> Segment | None:
    """None if no tick of it was saved. Raises DamagedFile if it is not the file that was recorded."""
    path = require_intact(folder, entry)
    if not entry.ticks:
        return None
    file = read_ticks(path) if entry.whole else salvage_ticks(path)
    return Segment.of(file) if file else None


def require_intact(folder: Path, entry: FileEntry) -> Path:
    path = folder / entry.path
    if fault := fault_of(path, entry.sha256):
        raise DamagedFile(f"{path} {fault}")
    return path
