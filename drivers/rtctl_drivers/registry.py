"""Finds drivers, ours and other packages' alike, through entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from rtctl_safety.errors import InputError

if TYPE_CHECKING:
    from rtctl_drivers.driver import Driver
    from rtctl_drivers.sensors.sensor import Sensor

GROUP, SENSOR_GROUP = "rtctl.drivers", "rtctl.sensors"


def find_driver(kind: str) -> "type[Driver]":
    return _find(GROUP, kind, "driver")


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
