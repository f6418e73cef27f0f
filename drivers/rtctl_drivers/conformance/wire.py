"""Checks of a running driver host, which see only its sockets."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import numpy as np
import zmq

from rtctl_drivers import handshake
from rtctl_drivers.conformance.findings import Check, Finding, Nonconforming, after_failure, expect, run_checks
from rtctl_drivers.conformance.probe import Probe
from rtctl_drivers.driver import Description
from rtctl_drivers.frames import Drive, Request
from rtctl_drivers.realtime import own_priority
from rtctl_drivers.sockets import CONTROLLER, Address, open_socket
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError
from rtctl_safety.faults import Fault, describe
from rtctl_safety.limits import Limits, Quantity, blank_limits

NUDGE = 0.05  # of the torque limit, or of the tracking limit in position mode
STILL, HELD = 0.02, 0.2  # of the tracking limit
DWELL_S = 0.3


def check_host(
    address: Address,
    device: Description,
    limits: Limits,
    gravity: Callable[[Vector], Vector],
    check_peer: Callable[[], None],
    may_power: bool,
) -> list[Finding]:
    """The host has described itself as `device`. `check_peer` raises when there is no point in waiting for it."""
    with _undisturbed(), ExitStack() as sockets:
        host = _Host(address, device, limits, gravity, check_peer, sockets)
        findings = run_checks(
            [
                ("refuses limits that allow nothing", host.refuse_blank_limits),
                ("accepts the experiment's limits, and sends samples", host.begin),
                ("ignores malformed and expired commands", host.ignore_bad_frames),
            ]
        )
        powered: list[Check] = [
            ("moves nothing until it is released", host.preload),
            ("holds the rig still once released", host.hold),
            ("stops by itself when commands stop", host.fall_silent),
            ("stays stopped until it is reset", host.reset),
            ("can be released and stopped again", host.hold_again),
        ]
        unarmed = "" if may_power else "it powers real hardware: pass --armed"
        return findings + run_checks(powered, after_failure(findings) or unarmed)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """The probe must answer within the watchdog, which one garbage collection or a busy core can outlast."""
    with own_priority(), ExitStack() as stack:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))  # it always waits for the next sample
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


class _Host:
    def __init__(
        self,
        address: Address,
        device: Description,
        limits: Limits,
        gravity: Callable[[Vector], Vector],
        check_peer: Callable[[], None],
        sockets: ExitStack,
    ) -> None:
        self._address, self._limits, self._gravity = address, limits, gravity
        self._check_peer, self._sockets = check_peer, sockets
        self._names = [channel.name for channel in device.measured]
        self._stop_s = limits.rig.reaction + limits.rig.stop_time + DWELL_S

    def refuse_blank_limits(self) -> None:
        try:
            self._configure(blank_limits(len(self._limits.measured), len(self._limits.commanded)))
        except InputError:
            return
        raise Nonconforming("it took limits that are all zero")

    def begin(self) -> None:
        self._configure(self._limits)
        socket = self._sockets.enter_context(open_socket(self._address.for_frames(), CONTROLLER, zmq.PAIR))
        self._probe = probe = Probe(socket, self._limits, self._gravity)
        self._request(Request.IDLE, DWELL_S, Drive.OFF)
        expect(probe.sample.head.answered > 0, "it accepted no command")

    def ignore_bad_frames(self) -> None:
        probe, watchdog = self._probe, self._limits.rig.watchdog
        for frame in (
            lambda: probe.answer(Request.PRELOAD)[:-8],
            lambda: b"\0" + probe.answer(Request.PRELOAD)[1:],
            lambda: probe.answer(Request.PRELOAD, age=2 * watchdog),
        ):
            probe.play(10 * self._limits.rig.period, frame, lambda: probe.sample.head.drive != Drive.OFF)
            self._expect_state(Drive.OFF)
            self._request(Request.IDLE, 2 * self._limits.rig.period, Drive.OFF)

    def preload(self) -> None:
        probe, drives = self._probe, self._limits.commanded
        tracking = self._limits.measured["tracking"][drives["channel"]]
        nudge = NUDGE * np.where(drives["quantity"] == Quantity.POSITION, tracking, drives["upper"])
        probe.hold_here()
        moved = probe.play(DWELL_S, lambda: probe.answer(Request.PRELOAD, nudge))
        expect(moved < STILL, "the rig moved while it was stopped: write must do nothing before release")
        self._expect_state(Drive.PRELOADING)

    def hold(self) -> None:
        probe = self._probe
        self._request(Request.PRELOAD, DWELL_S, Drive.PRELOADING)
        # Until the hold has worked, a stop must not use feedback, which a reversed sign would turn into a push.
        for request, seconds in ((Request.PROBE, DWELL_S), (Request.DRIVE, self._limits.rig.watchdog)):
            moved = probe.play(seconds, partial(probe.answer, request), lambda: probe.departure >= HELD)
            expect(moved < HELD, f"a joint moved by {moved:.0%} of its tracking limit; check signs and gravity")
            self._expect_state(Drive.DRIVING)

    def fall_silent(self) -> None:
        probe, head, rig = self._probe, self._probe.sample.head, self._limits.rig
        probe.play(rig.watchdog + 3 * rig.period, None, lambda: head.fault.code != Fault.NONE)
        expect(head.fault.code == Fault.WATCHDOG, f"after one watchdog period it reports {self._fault}")
        probe.play(self._stop_s, lambda: probe.answer(Request.IDLE), self._is_stopped)
        expect(self._is_stopped() and head.fault.code == Fault.WATCHDOG, f"it did not stop in order: {self._fault}")

    def reset(self) -> None:
        probe, head = self._probe, self._probe.sample.head
        probe.hold_here()
        probe.play(DWELL_S, lambda: probe.answer(Request.PRELOAD), lambda: not self._is_stopped())
        expect(self._is_stopped() and head.fault.code != Fault.NONE, "it armed again without a reset")
        probe.play(DWELL_S, lambda: probe.answer(Request.RESET), lambda: head.fault.code == Fault.NONE)
        expect(head.fault.code == Fault.NONE, f"after a reset it still reports {self._fault}")

    def hold_again(self) -> None:
        probe = self._probe
        self.hold()
        probe.play(self._stop_s, lambda: probe.answer(Request.STOP), self._is_stopped)
        self._expect_state(Drive.OFF, Drive.STOPPED)

    @property
    def _fault(self) -> str:
        return describe(self._probe.sample.head.fault, self._names)

    def _is_stopped(self) -> bool:
        return self._probe.sample.head.drive in (Drive.OFF, Drive.STOPPED)

    def _configure(self, limits: Limits) -> None:
        with open_socket(self._address, CONTROLLER, zmq.REQ) as socket:
            handshake.configure(socket, limits, False, self._check_peer)

    def _request(self, request: Request, seconds: float, state: Drive) -> None:
        self._probe.play(seconds, lambda: self._probe.answer(request))
        self._expect_state(state)

    def _expect_state(self, *states: Drive) -> None:
        head = self._probe.sample.head
        expect(head.fault.code == Fault.NONE, f"it reports a fault: {self._fault}")
        expect(head.drive in states, f"its state is {head.drive}, not {states[0]:d} ({states[0].name.lower()})")
