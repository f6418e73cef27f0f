"""The service's end of a driver host: a child process here, or a host that another computer serves."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import astuple

import zmq

from rtctl.planning.plan.setup import Runnable
from rtctl.service.rig.child import Child
from rtctl.service.rig.rig import driver_config
from rtctl_drivers import handshake
from rtctl_drivers.driver import Description, DriverConfig
from rtctl_drivers.host import START_S
from rtctl_drivers.realtime import Placement
from rtctl_drivers.remote import REMOTE, Remote
from rtctl_drivers.sockets import CONTROLLER, Address, open_socket, open_watched
from rtctl_drivers.supervisor import LOWERING_S, PATIENCE_S
from rtctl_safety.errors import InputError, RunError

REMOTE_S = 20.0  # a served driver listens again a few seconds after its last run
SOCKET_PATH_BYTES = 60  # the folder's share of the 107 that an ipc:// path may have


class DriverProcess:
    """The child starts at once, and imports and compiles while the service plans."""

    def __init__(self, placement: Placement) -> None:
        self.child, self._placement = Child("driver", "rtctl_drivers"), placement
        self.sensors: list[Child] = []
        self._folder, self._stop_time, self.is_remote = "", 0.0, False

    def connect(self, planned: Runnable, seed: int) -> Description:
        setup, self._folder = planned.setup, _private_folder()
        self._stop_time = setup.limits.rig.stop_time
        reporting = []  # for the driver host: where each sensor reports, and how many channels it has
        for index, sensor in enumerate(setup.sensors):
            endpoint = f"ipc://{self._folder}/sensor-{index}"
            self.sensors.append(child := Child(f"{sensor.kind} sensor", "rtctl_drivers.sensors"))
            child.tell(sensor.model_dump(mode="json") | {"folder": str(setup.folder), "endpoint": endpoint})
            reporting.append((endpoint, len(sensor.channels)))
        self.address = Address(f"ipc://{self._folder}/driver")
        if setup.link is not None:
            self.address = Address(setup.link.endpoint, str(setup.link.keys) if setup.link.keys else None)
        order = driver_config(planned, seed)
        if order.settings["kind"] == REMOTE:
            return self._reach(order)
        places = {"address": astuple(self.address), "placement": self._placement, "runtime_folder": self._folder}
        self.child.tell(places | {"sensors": reporting, "config": order.to_message()})
        self.begin_waiting()
        with open_socket(self.address, CONTROLLER, zmq.REQ) as socket:
            return handshake.ask_description(socket, self.check_start)

    def begin_waiting(self) -> None:
        self._asked_at = time.monotonic()

    def await_sensors(self) -> None:
        self.begin_waiting()
        for sensor in self.sensors:
            sensor.wait_for("ready", self.check_start)

    def check_start(self, patience: float = START_S) -> None:
        self.check()
        for sensor in self.sensors:
            sensor.check()
        if time.monotonic() - self._asked_at > patience:
            raise RunError(f"the driver did not answer at {self.address.endpoint} within {patience:.0f} s")

    def check(self) -> None:
        """Raises if the child has exited. A remote host shows that only by its silence."""
        if not self.is_remote:
            self.child.check()

    def refused(self, check: Callable[[], None]) -> list[str]:
        """Waits for what the system refused the host. A remote host reports that where it runs."""
        return [] if self.is_remote else self.child.wait_for("refused", check)

    def close(self) -> str | None:
        """Leaves the rig stopped. Returns what the device said if it failed."""
        self.child.end(self._stop_time + PATIENCE_S + LOWERING_S[1] + 2.0)
        for sensor in self.sensors:
            sensor.end(1.0)
        shutil.rmtree(self._folder, ignore_errors=True)
        return self.child.news.get("device_error") or None

    def _reach(self, order: DriverConfig) -> Description:
        Remote.preview(order)
        self.is_remote = True
        self.child.dismiss()
        self.begin_waiting()
        experiment = {key: value for key, value in order.to_message().items() if key not in ("settings", "folder")}
        with open_watched(self.address) as (socket, is_turned_away):

            def check_peer() -> None:
                if is_turned_away():
                    raise InputError(
                        f"link.keys: the driver at {self.address.endpoint} refused the link; "
                        "both ends need keys from the same `rtctl keys` folder"
                    )
                self.check_start(REMOTE_S)

            return handshake.ask_description(socket, check_peer, experiment)


def _private_folder() -> str:
    """Only the user can open it. A long temporary path would not leave room for a socket's name."""
    parent = tempfile.gettempdir()
    return tempfile.mkdtemp(prefix="rtctl-", dir=parent if len(os.fsencode(parent)) < SOCKET_PATH_BYTES else "/tmp")
