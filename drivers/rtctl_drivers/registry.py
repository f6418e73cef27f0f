"""Finds drivers, ours and other packages' alike, through entry points, and a user's own by `module:Class`."""

import functools
import hashlib
import importlib
import os
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rtctl_safety.errors import InputError

if TYPE_CHECKING:
    from rtctl_drivers.driver import Driver
    from rtctl_drivers.sensors.sensor import Sensor

GROUP, SENSOR_GROUP = "rtctl.drivers", "rtctl.sensors"


def anchor(kind: str, folder: Path) -> str:
    """The kind as it reads from anywhere: a module that is a file in `folder` is named by its whole path."""
    module, colon, name = kind.rpartition(":")
    file = folder.absolute() / (module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    return f"{file}:{name}" if colon and (module.endswith(".py") or os.path.isfile(file)) else kind  # noqa: PTH113


def find_driver(kind: str) -> "type[Driver]":
    """An installed kind, `module:Class`, or `/path/file.py:Class`."""
    from rtctl_drivers.driver import Driver

    module, colon, name = kind.rpartition(":")
    if not colon:
        return _find(GROUP, kind, "driver")
    try:
        found = getattr(_import(module), name, None)
    except Exception as error:
        raise InputError(f"driver.kind: {module} cannot be loaded: {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise InputError(f"driver.kind: {module} has no subclass of rtctl_drivers.driver.Driver named {name!r}")
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"driver.kind: {name} lacks the methods {', '.join(missing)}")
    return found


def is_users_own(kind: str) -> bool:
    """Whether it names a driver that did not come with rtctl."""
    return ":" in kind or any(
        not entry.module.startswith("rtctl_drivers.") for entry in entry_points(group=GROUP, name=kind)
    )


def find_sensor(kind: str) -> "type[Sensor]":
    return _find(SENSOR_GROUP, kind, "sensor")


def list_kinds(group: str) -> list[dict[str, Any]]:
    """`problem` says why a kind cannot be used here, and what to install."""
    kinds = []
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            summary, problem = (_load(entry).__doc__ or "").partition("\n")[0], None
        except InputError as error:
            summary, problem = "", str(error)
        found = {"package": entry.dist and entry.dist.name, "summary": summary, "problem": problem}
        kinds.append({"kind": entry.name, "available": problem is None, **found})
    return kinds


def _import(module: str) -> ModuleType:
    if not module.endswith(".py"):
        return importlib.import_module(module)
    return _run_file(Path(module), Path(module).read_bytes())


@functools.cache
def _run_file(file: Path, source: bytes) -> ModuleType:
    """Under a name of its own, so that it is mistaken neither for a library nor for another experiment's file."""
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # for the files beside it that it imports
    name = f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(compile(source, file, "exec"), vars(module))
    return module


def _find(group: str, kind: str, what: str) -> Any:
    installed, key = entry_points(group=group), "driver.kind" if group == GROUP else "sensors.kind"
    if kind not in installed.names:
        raise InputError(f"{key}: there is no {what} {kind!r}; installed are {', '.join(sorted(installed.names))}")
    try:
        return _load(installed[kind])
    except InputError as error:
        raise InputError(f"{key}: {kind} {error}") from error


def _load(entry: EntryPoint) -> Any:
    """An entry point names the extras that it needs, as in `module:Class [extra]`."""
    try:
        return entry.load()
    except Exception as error:  # one broken package must not hide the others
        if isinstance(error, ImportError) and entry.extras and entry.dist:
            needed = f"{entry.dist.name}[{','.join(entry.extras)}]"
            raise InputError(f'needs an extra ({error}): pip install "{needed}"') from error
        raise InputError(f"cannot be loaded: {error!r}") from error
