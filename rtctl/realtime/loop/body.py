"""The loop: receive, tick, send, record. It holds no GIL and allocates nothing."""

from rtctl.realtime.control.controller import Controller, Row, store
from rtctl.realtime.control.tick import is_waiting, tick
from rtctl.realtime.control.watching import watch_feedback
from rtctl.realtime.loop.arena import Shared
from rtctl_drivers.clock import monotonic, sleep_until
from rtctl_drivers.link import Link, receive, send
from rtctl_native.foreign import fence
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.faults import NO_CHANNEL, Fault, latch
from rtctl_safety.modes import Event, Mode

POLL_S = 0.05  # between looks at whether to quit
SILENCE_S = 0.25  # a driver is given up on after this, or after two watchdog periods if that is longer
LOCKSTEP_SILENCE_S = 10.0  # no simulated time passes, so this only keeps a frozen simulator from hanging a run
NAP_S = 1e-4
RING_TRIP = 0.9  # the rest of the ring records the stop


@kernel
def run_loop(controller: Controller, row: Row, shared: Shared, link: Link, lockstep: bool) -> None:
    """Answer each sample at once, until told to quit. The driver host finishes whatever stop that begins."""
    desk, rig = shared.desk, controller.limits.rig
    patience = LOCKSTEP_SILENCE_S if lockstep else max(SILENCE_S, 2.0 * rig.watchdog)
    heard = monotonic(link.timespec)
    while not desk.quit:
        watch_feedback(controller)
        if _await_sample(controller, link, heard):
            if lockstep:
                _await_order(controller, shared, link)
            heard = monotonic(link.timespec)
        else:
            silence = monotonic(link.timespec) - heard
            if silence < patience or not desk.written:
                continue
            latch(controller.order.fault, Fault.DRIVER_SILENT, NO_CHANNEL, silence, patience)
        if desk.written - desk.read == len(shared.ring):
            continue  # the rig stopped as the ring filled, and a tick that cannot be recorded does not happen
        _take_order(controller, shared)
        tick(controller, shared.plan)
        send(link)
        _record(row, shared)


@kernel_part
def _await_sample(controller: Controller, link: Link, heard: float) -> bool:
    """The newest sample. After a stall the older ones are skipped, never answered in a burst."""
    head, answered = controller.sample.head, controller.command.head.sequence
    fence()
    if not receive(link, monotonic(link.timespec) + POLL_S):
        return False
    if monotonic(link.timespec) - heard > 1.5 * controller.limits.rig.period:
        while receive(link, 0.0):
            pass
    return head.sequence > answered


@kernel_part
def _await_order(controller: Controller, shared: Shared, link: Link) -> None:
    """In lockstep, time stands still while the service thinks, so that a seed gives identical trials."""
    desk = shared.desk
    while not desk.quit:
        ordered = desk.orders != desk.orders_taken or desk.stops != desk.stops_taken
        if desk.written - desk.read < len(shared.ring) // 2 and (ordered or not is_waiting(controller)):
            return
        sleep_until(link.timespec, monotonic(link.timespec) + NAP_S)
        fence()


@kernel_part
def _take_order(controller: Controller, shared: Shared) -> None:
    desk, order = shared.desk, controller.order
    orders, stops = desk.orders, desk.stops
    fence()
    order.event = Event.NONE
    if stops != desk.stops_taken or desk.quit:
        order.event = Event.STOP
    elif orders != desk.orders_taken:
        order.event = desk.event
    desk.orders_taken, desk.stops_taken = orders, stops
    behind = desk.written - desk.read
    if behind > RING_TRIP * len(shared.ring) and controller.memory.mode != Mode.DISABLED:
        latch(order.fault, Fault.RECORDER_BEHIND, NO_CHANNEL, float(behind), RING_TRIP * len(shared.ring))


@kernel_part
def _record(row: Row, shared: Shared) -> None:
    desk = shared.desk
    store(row, shared.ring[desk.written % len(shared.ring)])
    fence()
    desk.written += 1
