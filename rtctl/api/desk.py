"""Decides who may operate the rig, and what becomes of it when they go silent."""

import time
from typing import Any

from rtctl.api.refusals import refusals
from rtctl.api.requests import Request
from rtctl.api.telemetry import Telemetry
from rtctl.api.work import Work
from rtctl.service.session.connection import ARMED
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError, RunError


class Desk:
    """`patience_s` is how long the client in control may be silent, and how old a request may be."""

    def __init__(self, work: Work, patience_s: float) -> None:
        self._work, self._live, self.patience_s = work, work.session.live, patience_s
        self._holder: str | None = None
        self._heard = 0.0
        setup = self._live.setup
        self.telemetry = Telemetry(setup.limits, list(setup.signal_names), self._live.last)
        self._live.commander.watchers.append(self._follow)

    def hear(self, request: Request) -> None:
        """A request that was held up on its way does not show that anyone is still there."""
        if request.client == self._holder:
            self._heard = max(self._heard, min(request.seen, time.monotonic()))

    def watch(self) -> None:
        if self._holder and time.monotonic() - self._heard > self.patience_s:
            self._release("The client in control went silent")

    def obey(self, request: Request) -> Any:
        if request.do == "stop":
            return self._work.halt()
        if request.do == "recent":
            return list(self.telemetry.recent)
        if request.do == "proposal":
            return self._work.proposal
        if time.monotonic() - request.seen > self.patience_s:
            raise RunError("The request came late, so it was dropped")
        if request.do == "take_control":
            return self._hand_to(request.client)
        if request.client != self._holder:
            raise RunError("Take control first")
        if request.do == "release_control":
            return self._release("Control was given up")
        if reason := refusals(self._work)[request.do]:
            raise RunError(reason)
        return self._carry_out(request)

    def state(self) -> dict[str, Any]:
        work, live = self._work, self._live
        return {
            "activity": work.activity,  # first: once it is over, all that follows shows its result
            "mode": live.mode.name.lower(),
            "fault": live.fault or (str(live.failure) if live.failure else None),
            "question": work.question,
            "message": work.message,
            "done": work.done,
            "wanted": work.wanted,
            "paused": work.paused.is_set(),
            "review": work.session.must_ask or work.session.ask_first,
            "controller": self._holder,
            "refusals": refusals(work),
            "health": self.telemetry.health() | {"stop_tested": not live.awaits_stop_test},
            "visit": work.visit.summary() if work.visit else None,
        }

    def _carry_out(self, request: Request) -> None:
        work, session = self._work, self._work.session
        match request.do:
            case "arm":
                work.begin("arming", work.arm)
            case "run":
                work.begin("running", work.run, request.trials)
            case "pause":
                work.pause()
            case "review":
                session.ask_first = request.on
            case "rollback":
                work.begin("rolling back", lambda: session.rollback(request.command))
            case "promote":
                work.begin("promoting", lambda: session.promote(request.command))
            case "reset":
                work.begin("resetting", session.reset)
            case _:
                self._answer(request, work.question or {})

    def _answer(self, request: Request, question: dict[str, Any]) -> None:
        """It names its trial, so that a second click cannot approve an update that nobody has seen."""
        if request.trial != question["trial"]:
            raise InputError(f"The question is about trial {question['trial']}, not {request.trial}")
        if request.do == "outcome" and len(request.values) != question["count"]:
            raise InputError(f"The outcome's count of numbers should be {question['count']}, not {len(request.values)}")
        self._work.answer(request.values if request.do == "outcome" else request.do == "approve")

    def _hand_to(self, client: str) -> None:
        if not client:
            raise InputError("client: it needs a name to hold control")
        if self._holder not in (None, client):
            raise RunError("Another client has control")
        self._holder, self._heard = client, time.monotonic()

    def _release(self, why: str) -> None:
        work, self._holder = self._work, None
        if work.session.task.has_person and (work.activity or self._live.mode in ARMED):
            work.halt()
            work.message = f"{why}, so the rig was stopped"
        elif work.wanted:
            work.pause()
            work.message = f"{why}, so no further trial starts"

    def _follow(self, ticks: Records) -> None:
        self.telemetry.take(ticks)
        if self._work.halted and ticks["trace"]["mode"][-1] in ARMED:
            self._work.session.stop()  # the stop overtook an order to arm that was already on its way
