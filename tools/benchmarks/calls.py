"""Times a command, as a new process or as a call in this one."""

import contextlib
import io
import subprocess
from collections.abc import Sequence

from rtctl.cli import main
from tools.benchmarks.run import RTCTL, timed


def as_process(words: Sequence[str]) -> float:
    return timed(lambda: subprocess.run([*RTCTL, *words], check=True, stdout=subprocess.DEVNULL))


def as_call(words: Sequence[str]) -> float:
    """A command is a thin layer over its function in the Python API, so this is what that function takes."""

    def call() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if status := main(list(words)):
                raise RuntimeError(f"rtctl {' '.join(words)} ended with status {status}")

    return timed(call)
