"""A child process that stops the rig and exits when its parent goes, however that happens."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from rtctl_drivers.lifeline import read_message, write_message
from rtctl_safety.errors import InputError, RunError

CHECK_S = 0.05
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Child:
    def __init__(self, name: str, module: str, descriptors: Sequence[int] = ()) -> None:
        """It has its own session, so a Ctrl-C reaches only the service, which stops things in order."""
        self.name = name
        self.news: dict[str, Any] = {}
        self._has_news = threading.Event()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._input: Any = self._process.stdin
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def tell(self, message: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # `check` says what became of it
            write_message(self._input, message)

    def check(self) -> None:
        """Raises if it has exited."""
        code = self._process.poll()
        if code is None:
            return
        self._listener.join()
        if "input_error" in self.news:
            raise InputError(self.news["input_error"])
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        raise RunError(f"the {self.name} process {how}")

    def wait_for(self, key: str, check: Callable[[], None] | None = None) -> Any:
        """That piece of its news. Raises if it exits without, or if `check` finds no point in waiting longer."""
        while key not in self.news:
            try:
                (check or self.check)()
            except RunError:
                if key not in self.news:  # it may have been its last word
                    raise
            self._has_news.wait(CHECK_S)
            self._has_news.clear()
        return self.news[key]

    def dismiss(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()

    def end(self, patience: float) -> None:
        self.dismiss()
        self._process.send_signal(signal.SIGCONT)  # a frozen one can still stop the rig itself
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._listener.join()

    def _listen(self) -> None:
        output: Any = self._process.stdout
        with output:
            while (message := read_message(output)) is not None:
                self.news |= message
                self._has_news.set()
