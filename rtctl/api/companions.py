"""Starts the processes that stand between a service and its clients."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from rtctl.api.address import printable
from rtctl.service.child import Child


@contextmanager
def companion(name: str, module: str, settings: dict[str, Any], descriptors: Sequence[int] = ()) -> Iterator[Child]:
    child = Child(name, module, descriptors)
    try:
        child.tell(settings)
        while not child.news.get("ready"):
            child.check()
            time.sleep(0.005)
        yield child
    finally:
        child.end(2.0)


def gateway(
    address: Path, logbook: Path, stops: tuple[int, int] | None, service: str | None = None
) -> AbstractContextManager[Child]:
    """`stops` is the rig's `stop_counter`. With no `service` behind the gateway, a stop interrupts this process."""
    settings = {"address": str(address), "logbook": printable(logbook.absolute()), "stops": stops, "service": service}
    return companion("gateway", "rtctl.api.gateway", settings | {"parent": os.getpid()}, stops[:1] if stops else ())
