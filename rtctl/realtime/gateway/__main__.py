"""The process that takes every request. It passes a stop straight to the loop, and the rest to the service.

A thread of the service would wait for the interpreter's lock, which the learner can hold for long.
"""

import contextlib
import mmap
import os
import signal
import sys
from pathlib import Path
from typing import Any

import zmq

from rtctl_drivers.lifeline import read_message, write_message
from rtctl_drivers.messages import pack, unpack

MAX_REQUEST_BYTES = 1 << 17
ONLY_STOPS = "this rig has no console, so it takes no request but a stop"


class Gateway:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, context = settings, zmq.Context()
        self._clients, self._service = context.socket(zmq.ROUTER), context.socket(zmq.DEALER)
        self._clients.maxmsgsize, self._service.sndhwm = MAX_REQUEST_BYTES, 0
        self._clients.bind(f"ipc://{settings['address']}")
        if settings["service"]:
            self._service.connect(settings["service"])
        self._stops = None
        if settings["stops"]:
            descriptor, offset = settings["stops"]
            self._stops = memoryview(mmap.mmap(descriptor, offset + 8))[offset:].cast("q")

    def serve(self, lifeline: int) -> None:
        poller = zmq.Poller()
        for source in (self._clients, self._service, lifeline):
            poller.register(source, zmq.POLLIN)
        while lifeline not in (ready := dict(poller.poll())):
            if self._clients in ready:
                sender, *_, data = self._clients.recv_multipart()
                self._take(sender, data)
            if self._service in ready:
                self._clients.send_multipart(self._service.recv_multipart())

    def _take(self, sender: bytes, data: bytes) -> None:
        try:
            request = unpack(data)
            action, number = request["do"], request.get("id")
        except (ValueError, TypeError, KeyError, IndexError):
            self._answer(sender, {"id": None, "error": "a request is a msgpack map with the key `do`"})
            return
        is_stop = isinstance(action, str) and action == "stop"
        if is_stop and self._stops is not None:
            self._stops[0] += 1  # the service counts here too; an increment is lost only to another stop
        if self._settings["service"]:
            self._service.send_multipart([sender, data])
        elif is_stop:
            self._end_the_run()
        else:
            self._answer(sender, {"id": number, "error": ONLY_STOPS})
        if is_stop:
            self._answer(sender, {"id": number, "result": self._settings["logbook"]})

    def _end_the_run(self) -> None:
        with contextlib.suppress(ProcessLookupError, BrokenPipeError):  # it has ended already
            write_message(sys.stdout.buffer, {"stopped": True})
            if parent := self._settings["interrupt"]:
                os.kill(parent, signal.SIGINT)  # as after Ctrl-C, even at a prompt

    def _answer(self, sender: bytes, reply: dict[str, Any]) -> None:
        self._clients.send_multipart([sender, pack(reply)])


def main() -> None:
    if (settings := read_message(sys.stdin.buffer)) is None:
        return
    gateway, address = Gateway(settings), Path(settings["address"])
    ours = address.stat().st_ino
    try:
        write_message(sys.stdout.buffer, {"ready": True})
        gateway.serve(sys.stdin.fileno())
    finally:
        with contextlib.suppress(FileNotFoundError):
            if address.stat().st_ino == ours:  # a resumed run may have taken the name already
                address.unlink()
        os._exit(0)  # answers that nobody collects must not keep it alive


if __name__ == "__main__":
    main()
