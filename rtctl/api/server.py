"""The service's end of the API: one thread that answers requests and publishes frames, and never waits for a client."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, get_args

import zmq

from rtctl.api.archive import Archive
from rtctl.api.desk import Desk
from rtctl.api.refusals import CONTROLS
from rtctl.api.requests import Readings, Request
from rtctl.api.telemetry import FRAME_S
from rtctl.realtime.gateway.address import frames_address, printable, service_address
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError, RunError

NO_RIG = "No rig is attached"
READER_FRAME_S = 0.1
QUEUED_FRAMES = 50  # for each subscriber; a slower one misses frames
MAX_READINGS = 64


class Server:
    def __init__(self, archive: Archive, desk: Desk | None, context: zmq.Context[Any], address: Path) -> None:
        self._archive, self._desk = archive, desk
        self._requests, self._frames = context.socket(zmq.DEALER), context.socket(zmq.PUB)
        self._frames.sndhwm, self._requests.sndhwm = QUEUED_FRAMES, 0
        self._files = service_address(address), frames_address(address)
        self._requests.bind(f"ipc://{self._files[0]}")
        self._frames.bind(f"ipc://{self._files[1]}")
        self._reader = ThreadPoolExecutor(1, "archive")
        self._readings: list[tuple[bytes, int | None, Future[Any]]] = []
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="api", daemon=True)
        self._thread.start()

    def check(self) -> None:
        if not self._thread.is_alive():
            raise RunError("the service can no longer answer its clients")

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._reader.shutdown(cancel_futures=True)
        for file in self._files:
            file.unlink(missing_ok=True)

    def _serve(self) -> None:
        desk, due = self._desk, time.monotonic()
        try:
            while not self._closing:
                self._requests.poll(max(1, round(1e3 * (due - time.monotonic()))))
                while self._requests.poll(0):  # all of them, before anyone is taken for silent
                    self._take(*self._requests.recv_multipart())
                self._send_readings()
                if (now := time.monotonic()) >= due:
                    due = max(now, due + (FRAME_S if desk else READER_FRAME_S))
                    self._publish()
        finally:
            if desk and not self._closing:
                desk.obey(Request(do="stop"))  # nobody could be heard any more

    def _publish(self) -> None:
        if self._desk:
            self._desk.watch()
        frame = self._desk.telemetry.frame() if self._desk else None
        self._frames.send(pack({"frame": frame, "state": self._state()}))

    def _state(self) -> dict[str, Any]:
        desk = self._desk
        state = desk.state() if desk else {"mode": "logbook", "refusals": dict.fromkeys(CONTROLS, NO_RIG)}
        patience = {"patience_s": desk.patience_s} if desk else {}
        return state | patience | {"stamp": time.monotonic(), "revision": self._archive.revision()}

    def _take(self, sender: bytes, data: bytes) -> None:
        message = unpack(data)
        try:
            request = Request(do="stop") if message["do"] == "stop" else Request.read(message)
            if self._desk:
                self._desk.hear(request)
            if request.do in get_args(Readings) or (request.do == "note" and self._desk):
                self._read(sender, request)
            elif request.do == "stop" and self._desk:
                self._desk.obey(request)  # the gateway has answered
            elif request.do not in ("stop", "heartbeat"):
                self._reply(sender, request.id, result=self._answer(request))
        except (InputError, RunError, ValueError) as error:
            self._reply(sender, message.get("id"), error=printable(error))

    def _answer(self, request: Request) -> Any:
        if request.do == "state":
            return self._state()
        if self._desk is None:
            raise RunError(NO_RIG)
        return self._desk.obey(request)

    def _read(self, sender: bytes, request: Request) -> None:
        if len(self._readings) >= MAX_READINGS:
            raise RunError("The service has too much to read; ask again")
        self._readings.append((sender, request.id, self._reader.submit(self._archive.answer, request)))

    def _send_readings(self) -> None:
        while self._readings and self._readings[0][2].done():
            sender, number, reading = self._readings.pop(0)
            error = reading.exception()
            self._reply(sender, number, **({"error": printable(error)} if error else {"result": reading.result()}))

    def _reply(self, sender: bytes, number: Any, **reply: Any) -> None:
        self._requests.send_multipart([sender, pack({"id": number} | reply)])


@contextmanager
def serving(archive: Archive, desk: Desk | None, address: Path) -> Iterator[Server]:
    with ExitStack() as stack:
        context = zmq.Context()
        stack.callback(context.destroy, linger=0)
        server = Server(archive, desk, context, address)
        stack.callback(server.close)
        yield server
