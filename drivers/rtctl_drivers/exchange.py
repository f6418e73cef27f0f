"""The driver host's half of a round trip: check the sample, send it, and wait for its answer."""

import math

from rtctl_drivers.alarm import Alarm, set_alarm, wait_for_socket_or_alarm
from rtctl_drivers.clock import monotonic
from rtctl_drivers.link import Link, receive, send
from rtctl_drivers.pacer import Pacer, next_tick, wait_until
from rtctl_drivers.supervisor import Supervisor, inspect
from rtctl_native.kernels import kernel, kernel_part

ANSWER_SHARE = 0.8  # of a period, so that a missing answer does not cost the next deadline too
LOCKSTEP_WAIT_S = 0.05  # between looks at whether to quit
MOST_STRAYS = 64  # frames taken in one go, so that a flood cannot hold the host


@kernel
def begin_tick(pacer: Pacer, alarm: Alarm) -> tuple[float, float]:
    """Returns the time since the pacer began, and the moment for which the alarm is set."""
    due, allowed = next_tick(pacer.head, monotonic(pacer.timespec)), ANSWER_SHARE * pacer.head.period
    set_alarm(alarm, due + allowed)
    now = wait_until(pacer, due)
    if now - due > 0.25 * allowed:  # the loop is not to blame for that
        due = now
        set_alarm(alarm, due + allowed)
    return now - pacer.head.origin, due + allowed


@kernel
def trade(host: Supervisor, link: Link, alarm: Alarm, deadline: float) -> None:
    """A late answer to an earlier sample stays in the inbox, to be used if no better one comes.

    ZeroMQ signals a frame only to a reader that has found its queue empty. After a prompt answer that is
    done here, once the answer is in, so that the next round trip can go straight to waiting.
    """
    head = host.sample.head
    is_quiet = host.inbox.head.sequence == head.sequence
    inspect(host)
    now = sent = monotonic(link.timespec)
    send(link)
    answered = not is_quiet and _take_answer(host, link)
    while not answered and now < deadline:
        wait_for_socket_or_alarm(alarm)
        answered = _take_answer(host, link)
        now = monotonic(link.timespec)
    head.round_trip = monotonic(link.timespec) - sent if answered else math.nan
    if answered:
        _take_answer(host, link)


@kernel
def offer_in_lockstep(host: Supervisor, link: Link) -> bool:
    """The driver's clock stands still during the round trip, which therefore takes no time."""
    inspect(host)
    send(link)
    host.sample.head.round_trip = 0.0
    return await_in_lockstep(host, link)


@kernel
def await_in_lockstep(host: Supervisor, link: Link) -> bool:
    return _take_answer(host, link, 0.0 if host.head.quitting else monotonic(link.timespec) + LOCKSTEP_WAIT_S)


@kernel_part
def _take_answer(host: Supervisor, link: Link, deadline: float = 0.0) -> bool:
    for _ in range(MOST_STRAYS):
        if not receive(link, deadline):
            break
        if host.inbox.head.sequence == host.sample.head.sequence:
            return True
    return False
