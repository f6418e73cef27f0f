"""Starts the processes that stand between a service and its clients."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Literal

from rtctl.realtime.gateway.address import printable, service_address
from rtctl.service.rig.child import Child

# What follows a stop from another process: the session arms no more; that, and a Ctrl-C; or the API's server decides.
OnStop = Literal["end", "interrupt", "serve"]


@contextmanager
def companion(name: str, module: str, settings: dict[str, Any], descriptors: Sequence[int] = ()) -> Iterator[Child]:
    child = Child(name, module, descriptors)
    try:
        child.tell(settings)
        child.wait_for("ready")
        yield child
    finally:
        child.end(2.0)


def gateway(
    address: Path, logbook: Path, stops: tuple[int, int] | None, on_stop: OnStop
) -> AbstractContextManager[Child]:
    """`stops` is the rig's `stop_counter`."""
    settings = {
        "address": str(address),
        "logbook": printable(logbook.absolute()),
        "stops": stops,
        "service": f"ipc://{service_address(address)}" if on_stop == "serve" else None,
        "interrupt": os.getpid() if on_stop == "interrupt" else None,
    }
    return companion("gateway", "rtctl.realtime.gateway", settings, stops[:1] if stops else ())
