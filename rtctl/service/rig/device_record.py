"""A real device's latched fault and heat. They outlive any logbook, so they are kept in the user's state folder."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_state_path
from pydantic import BaseModel

from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook, storage_errors
from rtctl.logbook.entries import Decision
from rtctl.people.clock import Moment, system_clock
from rtctl.planning.plan.setup import Setup
from rtctl_drivers.remote import REMOTE
from rtctl_safety.errors import InputError, RunError
from rtctl_safety.limits import Limits

FOLDER_VARIABLE = "RTCTL_DEVICES"
STATE = "state.json"
# The driver settings that say where a device is. The others, such as a joint's zero, change after a fault.
ADDRESS_KEYS = ("address", "channel", "device", "endpoint", "host", "interface", "ip", "port", "serial", "url")


class Cooling(BaseModel):
    seconds: float = 0.0
    since: Moment | None = None  # None: it begins only when the next run does

    def left_s(self) -> float:
        return max(0.0, self.seconds - (system_clock().since(self.since) if self.since else 0.0))


class DeviceState(BaseModel):
    latched_fault: str | None = None
    logbooks: list[str] = []  # `rtctl reset` takes any of these: the one that has the fault, then those refused for it
    may_reset: bool = False
    cooling: Cooling = Cooling()


class DeviceRecord:
    """`book` gets a copy of the latch and the heat, so that they also hold if it is moved to another computer."""

    def __init__(self, folder: Path, book: Logbook | None) -> None:
        self._path, self.book, self.state = folder / STATE, book, _read(folder)

    def require_unlatched(self, logbook: Path | None) -> None:
        own = self.book and self.book.facts.latched_fault
        if not (fault := self.state.latched_fault or own):
            return
        names = [*self.state.logbooks, *([os.path.realpath(logbook)] if logbook else [])]
        self._update(latched_fault=fault, logbooks=list(dict.fromkeys(names)))
        where = logbook if own else names[0]
        raise RunError(f"a fault is latched: {fault}. Check the rig, then run `rtctl reset {where}`")

    def set_latch(self, fault: str | None) -> None:
        self._update(latched_fault=fault, logbooks=[os.path.realpath(self.book.folder)] if fault and self.book else [])
        if book := self.book:
            with book.transaction():
                book.facts.latched_fault, book.facts.device = fault, self._path.parent.name

    def release(self) -> None:
        self._update(latched_fault=None, logbooks=[], may_reset=True)

    def take_reset(self) -> bool:
        """Whether the operator has run `rtctl reset` since this was last asked."""
        if allowed := bool(self.state.may_reset or (self.book and self.book.facts.device_may_reset)):
            self._update(may_reset=False)
            if self.book:
                with self.book.transaction():
                    self.book.facts.device_may_reset = False
        return allowed

    def cooling_left_s(self) -> float:
        copy = Cooling.model_validate((self.book and self.book.facts.cooling) or {})
        return max(self.state.cooling.left_s(), copy.left_s())

    def note_heat(self, limits: Limits, heat: float | None) -> None:
        """`heat` is a fraction of the budget. Unknown heat counts as all of it, in the motor that cools slowest."""
        rated = limits.commanded[np.isfinite(limits.commanded["heat"])]
        whole_s = float(np.max(rated["heat"] / rated["continuous"] ** 2, initial=0.0))
        cooling = Cooling(seconds=whole_s) if heat is None else Cooling(seconds=heat * whole_s, since=system_clock())
        self._update(cooling=cooling)
        if self.book:
            with self.book.transaction():
                self.book.facts.cooling = cooling.model_dump()

    def _update(self, **changes: Any) -> None:
        self.state, draft = self.state.model_copy(update=changes), self._path.with_suffix(".new")
        with storage_errors(self._path.parent):
            draft.write_text(json.dumps(self.state.model_dump()))
            layout.sync(draft)
            draft.replace(self._path)
            layout.sync(self._path.parent)


@contextmanager
def open_record(name: str, book: Logbook | None) -> Iterator[DeviceRecord]:
    """Only one run at a time has a device."""
    folder = _devices_folder() / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = layout.lock(folder)
    except InputError:
        raise InputError("another rtctl is running this device; end that run first") from None
    except OSError as error:
        raise InputError(f"{folder}: a device's faults cannot be kept here; set {FOLDER_VARIABLE}") from error
    try:
        yield DeviceRecord(folder, book)
    finally:
        os.close(lock)


def device_name(setup: Setup) -> str:
    """A device is known by its driver and its address or, where it has none, by its channels' names."""
    driver = setup.driver or {}
    address = {key: str(driver[key]) for key in ADDRESS_KEYS if key in driver}
    if driver["kind"] == REMOTE and setup.link:
        address["endpoint"] = setup.link.endpoint
    place = [driver["kind"], address or sorted(channel.name for channel in setup.wanted.measured)]
    return hashlib.sha256(json.dumps(place).encode()).hexdigest()[:16]


def reset(logbook: str | Path) -> str | None:
    """Clear the fault that keeps this logbook's real hardware from arming. Returns what it was.

    The logbook need not exist: it may have been deleted since, or refused before it was made.
    """
    folder, place = Path(logbook), os.path.realpath(logbook)
    names = {path.parent.name for path in _devices_folder().glob(f"*/{STATE}") if place in _read(path.parent).logbooks}
    with ExitStack() as stack:
        book = stack.enter_context(Logbook.open(folder, write=True)) if layout.exists(folder) or not names else None
        if book and book.facts.device:
            names.add(book.facts.device)
        records = [stack.enter_context(open_record(name, None)) for name in names]
        own = book.facts.latched_fault if book else None
        fault = next(filter(None, (record.state.latched_fault for record in records)), own)
        for record in records if fault else ():
            record.release()
        if book and fault:
            latest = book.latest()
            with book.transaction():
                book.facts.latched_fault, book.facts.device_may_reset = None, not records
                book.add_decision(Decision("reset", None, latest.active, latest.baseline, (fault,)))
        return fault


def _devices_folder() -> Path:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or user_state_path("rtctl") / "devices").expanduser()
    if not folder.is_absolute():  # each working directory would have its own latch
        raise InputError(f"{FOLDER_VARIABLE} should be an absolute path, not {folder}")
    return folder


def _read(folder: Path) -> DeviceState:
    try:
        return DeviceState.model_validate(json.loads((folder / STATE).read_bytes()))
    except FileNotFoundError:
        return DeviceState()
    except ValueError as error:
        raise RunError(f"{folder / STATE} is damaged. Check the rig and let it cool, then delete that file") from error
