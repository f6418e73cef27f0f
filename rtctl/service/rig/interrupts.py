"""Keeps a second Ctrl-C from cutting short the stop that the first one began."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def end_on_signals() -> None:
    """Each of them then ends a command as Ctrl-C does."""
    for number in ENDING_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) == signal.SIG_DFL:  # nohup keeps its meaning
            signal.signal(number, signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Yields the signals that have been kept off."""
    heard: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda came, _: heard.append(came)) for number in ENDING_SIGNALS if is_main
    }
    try:
        yield heard
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
