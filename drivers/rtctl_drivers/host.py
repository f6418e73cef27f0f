"""Runs a driver: it keeps the clock, trades frames with the loop, and leaves the rig stopped on every exit."""

import gc
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import zmq

from rtctl_drivers import realtime
from rtctl_drivers.alarm import Alarm, open_alarm, set_alarm
from rtctl_drivers.clock import monotonic
from rtctl_drivers.driver import Driver
from rtctl_drivers.exchange import await_in_lockstep, begin_tick, offer_in_lockstep, trade
from rtctl_drivers.frames import Drive
from rtctl_drivers.handshake import POLL_MS
from rtctl_drivers.link import Link, new_link
from rtctl_drivers.pacer import new_pacer
from rtctl_drivers.sensors.feed import Feed, listen, new_feed
from rtctl_drivers.sockets import DRIVER, Address, open_socket
from rtctl_drivers.supervisor import Supervisor, decide, keep_holding, new_supervisor, note_silence
from rtctl_native.kernels import compiled_for, kernel
from rtctl_native.pinning import pin
from rtctl_safety.compiled import Record
from rtctl_safety.faults import NO_CHANNEL, Fault, latch
from rtctl_safety.limits import Limits, Quantity, blank_limits

START_S = 180.0  # for the other end to appear, with a cold cache on a slow, busy machine
ABANDONED_S = 1.0  # without an answer, beyond the watchdog
_RELEASED, _RESET, _ABANDONED = 1, 2, 4


@dataclass
class Report:
    """How a host's run ended."""

    fault: Record = None
    device_error: str = ""


def serve(
    driver: Driver,
    address: Address,
    agreed: tuple[Limits, bool],
    placement: realtime.Placement,
    quitting: Callable[[], bool],
    tell: Callable[[dict[str, Any]], None],
    sensors: Sequence[tuple[str, int]] = (),
    abandon: Callable[[], None] | None = None,
) -> Report:
    """Run with the handshake's limits until `quitting` and the rig has stopped. `tell` hears what the system refused.

    `sensors` has the endpoint at which each reports, and its number of channels. `abandon` is called when the
    controller has gone, for a host that is not its child and would not hear of that.
    """
    report = Report()
    host = Host(driver, *agreed, quitting, report, abandon)
    gc.freeze()  # a full collection of everything imported takes tens of milliseconds
    with ExitStack() as sockets:
        for endpoint, channels in sensors:  # first, so that their I/O threads stay off the real-time core
            host.listen_to(sockets.enter_context(open_socket(Address(endpoint), DRIVER, zmq.PAIR)), channels)
        tell({"refused": realtime.claim(placement)})
        socket = sockets.enter_context(open_socket(address.for_frames(), DRIVER, zmq.PAIR))
        began = time.monotonic()
        while not quitting():
            if socket.poll(POLL_MS, zmq.POLLOUT):
                host.run(socket)
            elif abandon and time.monotonic() - began > START_S:
                abandon()
    return report


class Host:
    def __init__(
        self,
        driver: Driver,
        limits: Limits,
        lockstep: bool,
        quitting: Callable[[], bool],
        report: Report,
        abandon: Callable[[], None] | None = None,
    ) -> None:
        self._driver, self._lockstep, self._quitting, self._report = driver, lockstep, quitting, report
        self._supervisor, self._sample, self._inbox = new_supervisor(limits, driver.describe().unaided == "limp")
        self._pinned = pin(self._supervisor)
        self._period, self._times = float(limits.rig.period), self._sample.row["head"]["time"]
        self._efforts = limits.commanded["quantity"] != Quantity.POSITION
        report.fault = self._supervisor.monitor.head.fault
        self._feeds: list[Feed] = []
        self._abandon, self._state = abandon, 0
        self._postponed: list[Exception] | None = None
        self._outputs, self._switched = self._sample.row["head"]["outputs"], 0
        self._signals_taken = len(driver.describe().signals)
        self._answer: Any = None if driver.answer_within_s is None else self._compile_answer()
        driver.attach(self._sample, self._inbox)

    def listen_to(self, socket: zmq.Socket[bytes], channels: int) -> None:
        host, own = self._supervisor, slice(self._signals_taken, self._signals_taken + channels)
        self._feeds.append(new_feed(socket, host.sample.signals[own], host.limits.signals[own]))
        self._signals_taken += channels

    def run(self, socket: zmq.Socket[bytes]) -> None:
        link = new_link(socket, self._sample, self._inbox)
        with open_alarm(link) as alarm:
            if self._lockstep or self._driver.answer_within_s is None:
                self._keep_time(socket, link, alarm)
            else:
                self._follow_device(link, alarm, self._driver.answer_within_s)

    def _keep_time(self, socket: zmq.Socket[bytes], link: Link, alarm: Alarm) -> None:
        supervisor = self._pinned
        for now, deadline in self._ticks(alarm):
            if self._is_done():
                return
            if not note_silence(supervisor, now, self._read(now)):
                continue
            for feed in self._feeds:
                listen(feed, self._times[0])
            if deadline is None:
                self._trade_in_lockstep(supervisor, link, socket)
            else:
                trade(supervisor, link, alarm, deadline)
            self._driver.intercept()
            self._apply(_decide(supervisor))

    def _follow_device(self, link: Link, alarm: Alarm, within: float) -> None:
        """`read` does the waiting. One that fails, or does not wait, must not make this thread freeze its core."""
        arguments, answer = (self._pinned, link, alarm, within), self._answer
        origin = earliest = time.monotonic()
        while not self._is_done():
            now = time.monotonic() - origin
            fresh = self._read(now)
            for feed in self._feeds:
                listen(feed, self._times[0])
            if (state := answer(*arguments, now, fresh)) >= 0:
                self._apply(state)
            now = time.monotonic()
            earliest = max(earliest + self._period / 2, now - self._period) if fresh else now + self._period
            if earliest > now:
                time.sleep(earliest - now)

    def _compile_answer(self) -> Any:
        """The compiled function itself, so that no tick spends time on looking up its arguments' types."""
        link = new_link(None, self._sample, self._inbox)
        with open_alarm(link) as alarm:
            return compiled_for(_answer, self._pinned, link, alarm, 0.0, 0.0, True)

    def _is_done(self) -> bool:
        """Only once all effort is off, or a motor would be left pushing against its brake."""
        if not self._quitting():
            return False
        supervisor = self._supervisor
        supervisor.head.quitting = 1
        return bool(supervisor.head.drive == Drive.OFF and not supervisor.sample.applied[self._efforts].any())

    def _trade_in_lockstep(self, supervisor: Supervisor, link: Link, socket: zmq.Socket[bytes]) -> None:
        answered = offer_in_lockstep(supervisor, link)
        while not answered and not self._quitting():
            if self._abandon and not socket.poll(0, zmq.POLLOUT):  # here a live controller may think for ever
                self._abandon()
            answered = await_in_lockstep(supervisor, link)

    def _ticks(self, alarm: Alarm) -> Iterator[tuple[float, float | None]]:
        """Each tick's time since the start, and the moment at which to give up on its answer."""
        if self._lockstep:
            yield from ((tick * self._period, None) for tick in itertools.count(1))
        pacer = new_pacer(self._period)
        while True:
            yield begin_tick(pacer, alarm)

    def _read(self, now: float) -> bool:
        self._times[0] = now
        try:
            return self._driver.read(self._supervisor.sample)
        except Exception as error:
            self._fail(error)
            return False

    def _apply(self, state: int) -> None:
        try:
            if state != self._state:
                self._change(state)
            self._driver.write(self._supervisor.sample.applied)
            if self._outputs[0] != self._switched:
                self._driver.set_outputs(int(self._outputs[0]))
                self._switched = int(self._outputs[0])
        except Exception as error:
            self._fail(error)

    def _change(self, state: int) -> None:
        changed, self._state = state ^ self._state, state
        if changed & state & _ABANDONED and self._abandon:
            self._abandon()
        if changed & state & _RELEASED:
            self._driver.release()
        elif changed & _RELEASED:
            self._stop()
        # The loop asks until it sees one sample without a fault, so an error that outlasts a reset waits for that.
        errors, self._postponed = self._postponed, [] if state & _RESET else None
        if state & _RESET:
            self._report.device_error = ""
            self._driver.reset()
        elif errors:
            raise errors[0]

    def _stop(self) -> None:
        """Until `stop` returns, the rig is not the device's: the motors go on holding it, and each tick tries again."""
        try:
            self._driver.stop()
        except Exception as error:
            self._state |= _RELEASED
            self._report.device_error = self._report.device_error or str(error)
            keep_holding(self._pinned)

    def _fail(self, error: Exception) -> None:
        if self._postponed is not None:
            self._postponed.append(error)
            return
        self._report.device_error = self._report.device_error or str(error)
        latch(self._report.fault, Fault.DEVICE.value, NO_CHANNEL, 0.0, 0.0)


def compile_host() -> None:
    """Compile now, so that no tick has to."""
    supervisor, sample, inbox = new_supervisor(blank_limits(1, 1), False)
    link = new_link(None, sample, inbox)
    supervisor.head.quitting, pinned = 1, pin(supervisor)
    with open_alarm(link) as alarm:
        trade(pinned, link, alarm, begin_tick(new_pacer(1e-6), alarm)[1])
    offer_in_lockstep(pinned, link)
    await_in_lockstep(pinned, link)
    _decide(pinned)
    keep_holding(pinned)
    listen(new_feed(None, supervisor.sample.signals, supervisor.limits.signals), 0.0)
    note_silence(pinned, 0.0, True)
    latch(supervisor.monitor.head.fault, Fault.DEVICE.value, NO_CHANNEL, 0.0, 0.0)


@kernel
def _decide(host: Supervisor) -> int:
    fault, rig = host.monitor.head.fault, host.limits.rig
    faulted = fault.code != Fault.NONE
    decide(host)
    unanswered = (host.sample.head.sequence - host.sample.head.answered) * rig.period
    reset, abandoned = faulted and fault.code == Fault.NONE, unanswered > rig.watchdog + ABANDONED_S
    return _RELEASED * (host.head.released != 0) + _RESET * reset + _ABANDONED * abandoned


@kernel
def _answer(host: Supervisor, link: Link, alarm: Alarm, within: float, now: float, fresh: bool) -> int:
    """A whole tick in one call, as the device's own deadline is running. Returns -1 if there was no sample."""
    if not note_silence(host, now, fresh):
        return -1
    deadline = monotonic(link.timespec) + within
    set_alarm(alarm, deadline)
    trade(host, link, alarm, deadline)
    return _decide(host)
