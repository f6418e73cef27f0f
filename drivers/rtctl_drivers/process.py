"""The driver process, as the service or `rtctl driver serve` starts it."""

import os
import shutil
import threading
from typing import Any

import zmq

from rtctl_drivers.driver import Description, Driver, DriverConfig
from rtctl_drivers.handshake import await_limits
from rtctl_drivers.host import compile_host, serve
from rtctl_drivers.lifeline import Parent
from rtctl_drivers.realtime import Placement, choose_placement
from rtctl_drivers.registry import find_driver
from rtctl_drivers.sockets import DRIVER, Address, open_socket
from rtctl_safety.errors import InputError


class Device:
    """`own` has the settings and their folder. A served host hears the rest of its config from the controller."""

    def __init__(self, own: dict[str, Any]) -> None:
        self._own, self.is_served = own, "wanted" not in own
        self._driver: Driver | None = None
        if not self.is_served:
            self._open({})

    @property
    def driver(self) -> Driver:
        if self._driver is None:
            raise InputError("it opens its device only for a describe request that gives the experiment")
        return self._driver

    def describe(self, experiment: Any) -> Description:
        if self.is_served and experiment is not None:
            self.close()
            self._open(experiment)
        return self.driver.describe()

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver is not None:
            try:
                driver.stop()
            finally:
                driver.close()

    def _open(self, experiment: dict[str, Any]) -> None:
        config = DriverConfig.from_message(experiment | self._own)
        self._driver = find_driver(config.settings["kind"])(config)


def main(parent: Parent) -> None:
    compile_host()
    setup = parent.hear()
    quitting = threading.Event()

    def leave() -> None:
        shutil.rmtree(setup["runtime_folder"], ignore_errors=True)  # a killed service cannot
        os._exit(0)

    parent.on_farewell(leave)
    try:
        device = Device(setup["config"])
        parent.on_farewell(quitting.set)
        try:
            _host(device, setup, quitting, parent)
        finally:
            device.close()
    except InputError as error:
        parent.tell({"input_error": str(error)})
    leave()


def _host(device: Device, setup: dict[str, Any], quitting: threading.Event, parent: Parent) -> None:
    address = Address(*setup["address"])
    with open_socket(address, DRIVER, zmq.REP) as socket:
        parent.tell({"listening": True})
        agreed = await_limits(socket, device.describe, quitting.is_set)
    if agreed is None:
        return
    placement = choose_placement(lockstep=agreed[1]) if device.is_served else Placement(*setup["placement"])
    abandon = quitting.set if device.is_served else None
    report = serve(device.driver, address, agreed, placement, quitting.is_set, parent.tell, setup["sensors"], abandon)
    parent.tell({"fault": report.fault, "device_error": report.device_error})
