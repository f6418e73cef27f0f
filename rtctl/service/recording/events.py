"""A run's events, as JSON lines in the logbook and to whoever listens."""

import contextlib
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import structlog

Listener = Callable[[dict[str, Any]], None]


class _Lines:
    def __init__(self, path: Path) -> None:
        self._path = path

    def info(self, line: str) -> None:
        # The database has all that matters, and a full disk must not keep the rig from being stopped.
        with contextlib.suppress(OSError), self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def event_log(path: Path, listener: Listener | None) -> Any:
    """Not structlog's global configuration, which belongs to the user's program."""

    def pass_on(logger: Any, method: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        if listener:
            listener(dict(event))
        if event["event"] == "decision":
            raise structlog.DropEvent  # the logbook wrote that line when it committed the decision
        return event

    steps: list[Any] = [
        structlog.processors.TimeStamper(fmt="iso"),
        pass_on,
        structlog.processors.JSONRenderer(),
    ]
    return structlog.wrap_logger(_Lines(path), processors=steps, wrapper_class=structlog.BoundLogger)
