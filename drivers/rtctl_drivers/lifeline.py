"""How a child process hears from its parent, and notices at once when the parent is gone.

The parent keeps the child's standard input open. Its end, like SIGTERM or SIGINT, means: stop the rig and exit.
"""

import contextlib
import importlib
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

from rtctl_drivers.messages import pack, unpack
from rtctl_drivers.printing import printable_output

_LENGTH_BYTES = 8


def write_message(stream: BinaryIO, message: Any) -> None:
    data = pack(message)
    stream.write(len(data).to_bytes(_LENGTH_BYTES, "little") + data)
    stream.flush()


def read_message(stream: BinaryIO) -> Any:
    """None once the other end has gone."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
    data = stream.read(length)
    return unpack(data) if length and len(data) == length else None


class Parent:
    """Until `on_farewell` says otherwise nothing is armed, and a farewell ends the process on the spot."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # a library that prints must not garble our messages
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._act: Callable[[], None] = lambda: os._exit(0)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._act())
        threading.Thread(target=self._listen, daemon=True).start()

    def hear(self) -> Any:
        return self._messages.get()

    def tell(self, message: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            write_message(self._output, message)

    def on_farewell(self, act: Callable[[], None]) -> None:
        self._act = act

    def _listen(self) -> None:
        with os.fdopen(os.dup(0), "rb") as stream:
            while (message := read_message(stream)) is not None:
                self._messages.put(message)
        self._act()


def live(module: str) -> None:
    """Run the module's `main`. Importing it takes seconds, and an orphan must not wait for that."""
    parent, status = Parent(), 0
    with printable_output():  # it shares its parent's terminal
        try:
            importlib.import_module(module).main(parent)
        except Exception:
            traceback.print_exc()
            status = 1
    os._exit(status)  # tearing down the interpreter takes longer than the rest of an orphan's exit
