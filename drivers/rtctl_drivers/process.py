"""The driver process, as the service starts it."""

import os
import shutil
import threading

from rtctl_drivers.driver import Commission
from rtctl_drivers.host import compile_host, serve
from rtctl_drivers.lifeline import Parent
from rtctl_drivers.realtime import Placement
from rtctl_drivers.registry import find_driver
from rtctl_drivers.sockets import Address
from rtctl_safety.errors import InputError


def main(parent: Parent) -> None:
    compile_host()
    setup = parent.hear()
    quitting = threading.Event()

    def leave() -> None:
        shutil.rmtree(setup["runtime_folder"], ignore_errors=True)  # a killed service cannot
        os._exit(0)

    parent.on_farewell(leave)
    try:
        commission = Commission.from_message(setup["commission"])
        driver = find_driver(commission.settings["kind"])(commission)
        parent.on_farewell(quitting.set)
        placement = Placement(*setup["placement"])
        report = serve(driver, Address(*setup["address"]), placement, quitting.is_set, parent.tell, setup["sensors"])
        parent.tell({"fault": report.fault, "device_error": report.device_error})
    except InputError as error:
        parent.tell({"input_error": str(error)})
    leave()
