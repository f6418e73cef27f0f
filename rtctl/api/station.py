"""A service that waits for its clients: a rig with its logbook, or a logbook alone."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from rtctl.api.archive import Archive
from rtctl.api.desk import Desk
from rtctl.api.server import serving
from rtctl.api.work import POLL_S, Work
from rtctl.realtime.gateway.address import reader_address, rig_address
from rtctl.service.session.companions import gateway
from rtctl.service.session.session import Session
from rtctl_safety.errors import InputError

PATIENCE_S = (0.5, 10.0)


class Station:
    """Opening one powers nothing, and leaving it in any way stops the rig."""

    def __init__(self, experiment: Path | None, logbook: Path, *, seed: int = 0, patience_s: float = 3.0) -> None:
        if not PATIENCE_S[0] <= patience_s <= PATIENCE_S[1]:
            raise InputError(f"the patience should be {PATIENCE_S[0]:g} to {PATIENCE_S[1]:g} s, not {patience_s:g}")
        self.address = rig_address(logbook) if experiment else reader_address()
        self._work: Work | None = None
        with ExitStack() as stack:
            desk = None
            if experiment:
                session = Session(experiment, logbook, seed=seed, listener=self._notice, on_stop="serve")
                self._work = Work(stack.enter_context(session))
                desk, self._check_gateway = Desk(self._work, patience_s), session.connection.require_not_stopped
            self._server = stack.enter_context(serving(Archive(logbook), desk, self.address))
            if desk is None:
                self._check_gateway = stack.enter_context(gateway(self.address, logbook, None, "serve")).check
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *ending: Any) -> None:
        self._resources.__exit__(*ending)

    def step(self) -> None:
        """Do the next job that a client has asked for, or return within a moment."""
        self._check_gateway()
        self._server.check()
        if self._work:
            self._work.step()
        else:
            time.sleep(POLL_S)

    def _notice(self, event: dict[str, Any]) -> None:
        if self._work:
            self._work.notice(event)
