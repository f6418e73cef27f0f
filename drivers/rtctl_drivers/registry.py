"""Finds drivers, ours and other packages' alike, through entry points."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from rtctl_safety.errors import InputError

if TYPE_CHECKING:
    from rtctl_drivers.driver import Driver
    from rtctl_drivers.sensors.sensor import Sensor

GROUP, SENSOR_GROUP = "rtctl.drivers", "rtctl.sensors"


def find_driver(kind: str) -> "type[Driver]":
    return _load(GROUP, kind, "driver.kind: there is no driver")


def find_sensor(kind: str) -> "type[Sensor]":
    return _load(SENSOR_GROUP, kind, "sensors.kind: there is no sensor")


def _load(group: str, kind: str, refusal: str) -> Any:
    installed = entry_points(group=group)
    if kind not in installed.names:
        raise InputError(f"{refusal} {kind!r}; installed are {', '.join(sorted(installed.names))}")
    return installed[kind].load()
