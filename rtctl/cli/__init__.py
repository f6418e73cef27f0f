"""The command line. Exit status: 0 done; 1 a fault ended the run or a check failed; 2 bad input.

Commands import what they need when they run, so that `--help` and `status` answer at once.
"""

import io
import os
import signal
import sys
from contextlib import nullcontext
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from rtctl.cli import console, drivers, evidence, exchange, files, host, identify, logbooks, people, prepare, trials
from rtctl_drivers.printing import printable, printable_output
from rtctl_safety.errors import InputError, RunError

app = App(
    name="rtctl",
    help="Real-time control that learns a motion from trial to trial.",
    version=lambda: version("rtctl"),
    help_format="plaintext",  # Markdown and its highlighter would take a third of the time that help takes
    default_parameter=Parameter(negative=()),
)
for module in (trials, console, prepare, logbooks, evidence, identify, exchange, people, files, drivers, host):
    for command in module.COMMANDS:
        app.command(command)


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, where the locale lacks a character
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        is_help = isinstance(getattr(command, "__self__", None), App)  # it has colours, and nobody else's text
        with nullcontext() if is_help else printable_output():
            status = command(*given.args, **given.kwargs) or 0
        sys.stdout.flush()  # here, where a failure can still be reported
        return status
    except (CycloptsError, InputError) as error:
        return _fail(str(error), 2)
    except RunError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # all has stopped, and another would only print a traceback
        return _fail("interrupted", 1)
    except OSError as error:
        if error.filename is None:  # what could not be printed would fail again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1 if isinstance(error, BrokenPipeError) else _fail(str(error), 1)


def _fail(message: str, status: int) -> int:
    print(f"rtctl: {printable(message)}", file=sys.stderr)
    return status
