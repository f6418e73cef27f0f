"""Stands in for the console's page: it asks what the page asks, and draws nothing."""

import contextlib
import json
import math
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any, Self

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

HEARTBEAT_FRAMES = 8
TIMEOUT_S = 120.0


def stalled_page(url: str) -> Any:
    """It stops reading at its first frame."""
    return _connect(url, max_queue=1, ping_interval=None, close_timeout=0.1)


def _connect(url: str, **options: Any) -> Any:
    return connect(url.replace("http", "ws", 1).replace("/?", "/socket?"), proxy=None, max_size=None, **options)


class Page:
    def __init__(self, url: str) -> None:
        self._resources = contextlib.ExitStack()
        self._socket: ClientConnection = self._resources.enter_context(_connect(url))
        self._name, self._known = uuid.uuid4().hex, dict.fromkeys(("trials", "decisions", "commands", "notes"), 0)
        self.state: dict[str, Any] = {}
        self.frames = 0
        self.offset = math.inf  # from the driver's clock to this one

    def __enter__(self) -> Self:
        threading.Thread(target=self._listen, daemon=True).start()
        self.until(bool)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def ask(self, action: str, **more: Any) -> None:
        self._socket.send(json.dumps({"do": action, "client": self._name, "seen": self.state["stamp"]} | more))

    def until(self, is_so: Callable[[dict[str, Any]], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not is_so(self.state):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the console stays at {self.state}")
            time.sleep(0.005)

    def get_running(self) -> None:
        """From any state, since a busy machine may trip the watchdog."""
        deadline = time.monotonic() + TIMEOUT_S
        while (state := self.state)["mode"] != "running":
            if time.monotonic() > deadline:
                raise TimeoutError(f"the console stays at {state}")
            if not state["activity"]:
                self.ask("take_control")
                self.ask({"faulted": "reset", "disabled": "arm"}.get(state["mode"], "run"), trials=10**6)
            time.sleep(0.1)

    def _listen(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            for count, text in enumerate(self._socket):
                message = json.loads(text)
                if "state" in message:
                    self._follow(message, count)
                elif isinstance(news := message.get("result"), dict) and "decisions" in news:
                    self._known = {part: known + len(news[part]) for part, known in self._known.items()}

    def _follow(self, message: dict[str, Any], count: int) -> None:
        before, self.state = self.state, message["state"]
        if frame := message["frame"]:
            self.frames += 1
            self.offset = min(self.offset, self.state["stamp"] - frame["time"][-1])
        if count % HEARTBEAT_FRAMES == 0:
            self.ask("heartbeat")
        if self.state["revision"] != before.get("revision"):
            self.ask("history", known=self._known)
