"""Serves a driver to a controller elsewhere. Each run gets a fresh driver process."""

from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

from rtctl.config.experiment import LinkSettings, read_table
from rtctl.service.rig.child import Child
from rtctl_drivers.registry import anchor, find_driver
from rtctl_drivers.remote import REMOTE
from rtctl_drivers.section import read_section
from rtctl_drivers.sockets import Address
from rtctl_safety.errors import InputError, RunError, about
from rtctl_safety.faults import describe

STOP_S = 20.0  # the longest stop, and the longest way down after it


def serve_driver(path: Path, say: Callable[[str], None]) -> None:
    """Returns only by an exception, with the rig stopped. The device is opened when a controller asks for it."""
    table = read_table(path)
    with about(path):
        settings, address = _read(table, path.parent)
        config = {"settings": settings, "folder": str(path.parent)}
        while True:
            child = Child("driver", "rtctl_drivers")
            try:
                child.tell({"address": astuple(address), "runtime_folder": "", "sensors": [], "config": config})
                _follow(child, f"{settings['kind']} at {address.endpoint}", say)
            finally:
                child.end(STOP_S)


def _read(table: dict[str, Any], folder: Path) -> tuple[dict[str, Any], Address]:
    settings = table.get("driver")
    if not isinstance(settings, dict) or not isinstance(settings.get("kind"), str) or settings["kind"] == REMOTE:
        raise InputError('driver.kind should name the driver to serve; only the controller\'s file says "remote"')
    settings |= {"kind": anchor(settings["kind"], folder)}
    find_driver(settings["kind"])
    if not isinstance(table.get("link"), dict):
        raise InputError("there is no [link] table to say where the driver is to listen")
    link = read_section(LinkSettings, table["link"], folder, "link")
    address = Address(link.endpoint, str(link.keys) if link.keys else None)
    address.for_frames()
    return settings, address


def _follow(child: Child, what: str, say: Callable[[str], None]) -> None:
    """Report on one run. A driver that dies before it listens would die again, so that ends the serving."""
    try:
        child.wait_for("listening")
        say(f"serving {what}")
        refused = ", ".join(child.wait_for("refused"))
        say("a run began" + (f", without {refused}" if refused else ""))
        child.wait_for("fault")
    except RunError as error:
        if "listening" not in child.news:
            raise
        say(str(error))
    else:
        said = child.news["device_error"]
        say(f"the run ended: {describe(child.news['fault'], [])}" + (f"; the device said: {said}" if said else ""))
