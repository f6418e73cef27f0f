"""Finds drivers, ours and other packages' alike, through the entry point group `rtctl.drivers`."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from rtctl_safety.errors import InputError

if TYPE_CHECKING:
    from rtctl_drivers.driver import Driver

GROUP = "rtctl.drivers"


def driver_kinds() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def find_driver(kind: str) -> "type[Driver]":
    if kind not in driver_kinds():
        raise InputError(f"driver.kind: there is no driver {kind!r}; installed are {', '.join(driver_kinds())}")
    return entry_points(group=GROUP)[kind].load()
