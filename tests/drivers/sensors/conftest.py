import contextlib
import os
import threading
import tty

import pytest


class Board:
    """Prints `line` over and over on a pseudo-terminal, as a microcontroller would."""

    def __init__(self):
        self.line, self._done = b"", threading.Event()
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self._thread = threading.Thread(target=self._print)
        self._thread.start()

    def fall_silent(self):
        self._done.set()
        self._thread.join()

    def unplug(self):
        self.fall_silent()
        if self.master is not None:
            os.close(self.master)
            os.close(self._slave)
            self.master = None

    def _print(self):
        os.set_blocking(self.master, False)
        while not self._done.wait(0.005):
            with contextlib.suppress(BlockingIOError):
                os.write(self.master, self.line)


@pytest.fixture
def board():
    made = Board()
    yield made
    made.unplug()
