import signal
import subprocess
import sys

import pytest

from rtctl.cli import main
from rtctl.service.rig.interrupts import ENDING_SIGNALS


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and returns its exit status and all that it printed."""
    handlers = {number: signal.getsignal(number) for number in ENDING_SIGNALS}

    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    yield cli
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def launch():
    """Starts a command as a shell would, in a process group of its own."""
    started = []

    def launch(*arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "rtctl", *map(str, arguments)]
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **pipes | options))
        return started[-1]

    yield launch
    for process in started:
        with process:
            process.kill()
