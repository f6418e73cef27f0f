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


def main() -> None:
    parent = Parent()
    compile_host()
    setup = parent.hear()
    quitting = threading.Event()
    try:
        commission = Commission.from_message(setup["commission"])
        driver = find_driver(commission.settings["kind"])(commission)
        parent.on_farewell(quitting.set)
        placement = Placement(*setup["placement"])
        report = serve(driver, Address(*setup["address"]), placement, quitting.is_set, parent.tell)
        parent.tell({"fault": report.fault, "device_error": report.device_error})
    except InputError as error:
        parent.tell({"input_error": str(error)})
    finally:
        shutil.rmtree(setup["runtime_folder"], ignore_errors=True)  # a killed service cannot


if __name__ == "__main__":
    main()
    os._exit(0)  # tearing down the interpreter takes longer than the rest of an orphan's exit
