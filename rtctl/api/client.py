"""Watches, operates or stops a rig from another process."""

import time
import uuid
from pathlib import Path
from typing import Any, Self

import zmq

from rtctl.realtime.gateway.address import is_served, rig_address, running_rigs
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import RunError

POLL_S = 0.05


class Client:
    """It sends nothing in the background, so a script that hangs loses control as a closed page does.

    with Client("logbooks/swing") as rig:
        rig.do("take_control")
        rig.do("arm")
        rig.wait()
    """

    def __init__(self, logbook: str | Path, *, timeout_s: float = 10.0, address: Path | None = None) -> None:
        address = address or rig_address(Path(logbook))
        if not is_served(address):
            raise RunError(f"{logbook}: no rig is running on this logbook")
        self.name, self._timeout_s, self._asked = uuid.uuid4().hex, timeout_s, 0
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.connect(f"ipc://{address}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def do(self, action: str, **arguments: Any) -> Any:
        """Returns once the request is accepted, and raises RunError with the reason if it is not."""
        return self.answer(self.send(action, **arguments))

    def send(self, action: str, **arguments: Any) -> int:
        self._asked += 1
        # A socket in a folder never leaves this computer, so both ends read the same clock.
        envelope = {"do": action, "id": self._asked, "client": self.name, "seen": time.monotonic()}
        self._socket.send(pack(envelope | arguments))
        return self._asked

    def answer(self, number: int) -> Any:
        while self._socket.poll(round(1e3 * self._timeout_s)):
            reply = unpack(self._socket.recv())
            if reply["id"] == number and "error" in reply:
                raise RunError(reply["error"])
            if reply["id"] == number:
                return reply["result"]
        raise RunError(f"the service did not answer within {self._timeout_s:g} s")

    def state(self) -> dict[str, Any]:
        return self.do("state")

    def wait(self) -> dict[str, Any]:
        """Keep control until the work is done or has a question. Returns the state then."""
        while (state := self.state())["activity"] and not state["question"]:
            time.sleep(POLL_S)
        return state


def stop(logbook: str | Path | None = None) -> list[str]:
    """Stop the rig of that logbook, or every rig that this user runs. Returns their logbooks."""
    clients, stopped, failures = [], [], []
    for address in running_rigs() if logbook is None else [None]:
        try:
            client = Client(logbook or "", address=address)
            clients.append((client, client.send("stop")))  # to all before waiting for any
        except RunError as error:
            failures += [str(error)] if logbook else []  # otherwise it has just ended by itself
    for client, number in clients:
        with client:
            try:
                stopped.append(client.answer(number))
            except RunError as error:
                failures.append(f"a rig may still be moving: {error}")
    if failures or not stopped:
        raise RunError("; ".join(failures) or "no rig is running")
    return stopped
