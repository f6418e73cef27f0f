"""The driver host's judgement: it repeats the loop's checks, keeps the watchdog, and stops the rig alone.

Pure, like `tick`: time comes from the sample.
"""

import math
from typing import NamedTuple

import numpy as np

from rtctl_drivers.frames import (
    Command,
    Drive,
    Frame,
    Request,
    Sample,
    Words,
    command_layout,
    copy_into,
    sample_layout,
)
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.command_filter import filter_command
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, Vector, blank, record
from rtctl_safety.faults import FAULT, NO_CHANNEL, Fault, adopt, blinds_feedback, clear, latch
from rtctl_safety.limits import Limits, Quantity, Stop
from rtctl_safety.monitor import (
    TARGET,
    Monitor,
    check_motion,
    check_tracking,
    forget_targets,
    new_monitor,
    observe,
    spend_heat,
)
from rtctl_safety.oscillation import EFFORT, Watch, check_oscillation, new_watch
from rtctl_safety.signals import check_signals
from rtctl_safety.sinking import check_sinking
from rtctl_safety.stopping import REST_TIME, Stopping, begin_stop, idle_command, new_stopping, stop_command

RUNAWAY_REST_SPEEDS = 8.0  # in a healthy stop, one joint's braking speeds up another a little
LOWER_AT_HEAT = 0.95  # of the budget: the rest is for the way down
LOWERING_S = (0.25, 5.0)  # long enough to see whether the rig sinks, and the longest that it may take
PATIENCE_S = 5.0  # a host that must quit waits this long for a device that fails to stop, and then lowers the rig
SOFTEST = 0.875  # a stop that oscillates halves its bandwidth, three times at most

SUPERVISOR = record(
    drive=WHOLE,
    released=WHOLE,
    drops=WHOLE,  # the device would let go of a rig that must be held
    catches=WHOLE,  # the device can stop a rig that the motors cannot
    quitting=WHOLE,
    probing=WHOLE,
    read_at=REAL,
    stamped=REAL,
    aged=WHOLE,
    lowered=REAL,  # for how long
    in_stop=FAULT,  # found in a stop, which keeps the name of its own cause
    misread=WHOLE,  # a sensor has failed since the rig was armed
    is_over=WHOLE,  # the stop
    refused=WHOLE,  # the device has failed to take the rig in this stop
    waited=REAL,  # for that device, since the order to quit
)


class Supervisor(NamedTuple):
    head: Record
    limits: Limits
    monitor: Monitor
    stopping: Stopping
    sample: Sample  # its `applied` is the command to write
    inbox: Command  # the last frame to arrive, whatever it holds
    inbox_words: Words
    accepted: Command
    accepted_words: Words
    wanted: Vector
    at_trip: Records  # positions and velocities
    watch: Watch  # of the stop's own feedback
    efforts: Records
    before_handover: Vector  # the command that the device had


def new_supervisor(limits: Limits, limp: bool) -> tuple[Supervisor, Frame, Frame]:
    """Also returns its sample and command frames. `limp` says that the device cannot hold the rig."""
    sizes = len(limits.measured), len(limits.commanded)
    sample = Frame(sample_layout(*sizes, len(limits.signals)))
    inbox, accepted = Frame(command_layout(*sizes)), Frame(command_layout(*sizes))
    sample.sample().signals["time"] = -np.inf
    head = blank(SUPERVISOR)
    head.drops, head.catches = limp and limits.rig.stop == Stop.HOLD, not limp and limits.rig.stop != Stop.FADE
    sample.row["readings"]["rate"] = np.nan
    sample.row["truth"]["phase"] = sample.row["truth"]["positions"]["value"] = np.nan
    parts = new_monitor(*sizes), new_stopping(*sizes), sample.sample(), inbox.command(), inbox.words
    scratch = np.zeros(sizes[1]), np.zeros(sizes[0], TARGET)
    watch, efforts, before = new_watch(sizes[1]), np.zeros(sizes[1], EFFORT), np.zeros(sizes[1])
    host = Supervisor(head, limits, *parts, accepted.command(), accepted.words, *scratch, watch, efforts, before)
    return host, sample, inbox


@kernel
def note_silence(host: Supervisor, now: float, fresh: bool) -> bool:
    """Whether there is a sample to judge. A device that stays silent is judged on its old readings."""
    head, sample = host.head, host.sample
    if fresh:
        head.read_at, head.stamped = now, sample.head.time
    silence = now - head.read_at
    if not fresh or head.aged:
        sample.head.time = head.stamped + silence
        for channel in range(len(sample.readings)):
            sample.readings[channel].age = silence
    head.aged = not fresh
    return fresh or silence > host.limits.rig.watchdog or host.monitor.head.fault.code == Fault.DEVICE


@kernel
def inspect(host: Supervisor) -> None:
    """Check the sample that the driver has just read, and stamp it for the loop."""
    limits, monitor, sample, drive = host.limits, host.monitor, host.sample, host.head.drive
    _observe(host)
    spend_heat(limits, monitor, sample.applied, _is_following(drive))
    fault = monitor.head.fault if _is_following(drive) else monitor.head.unarmed_fault
    sample.head.stop_test = check_signals(limits, sample.signals, monitor.head.time, sample.head.stop_test, fault)
    if _is_following(drive):
        accepted = host.accepted
        age = monitor.head.time - accepted.head.time
        check_motion(limits, monitor.estimates, monitor.head.fault)
        check_tracking(limits, monitor.estimates, accepted.targets, age, monitor.head.fault)
        check_sinking(limits, monitor.estimates, accepted.targets, sample.applied, accepted.support, monitor.head.fault)
    else:
        forget_targets(monitor.estimates)
    if drive == Drive.OFF:
        for index in range(len(sample.applied)):
            limit = limits.commanded[index]
            if limit.quantity == Quantity.POSITION:  # or arming would pull the rig back to an old target
                sample.applied[index] = monitor.estimates[limit.channel].value
    sample.head.sequence += 1
    sample.head.drive = drive
    clear(sample.head.fault)
    adopt(sample.head.fault, monitor.head.fault)


@kernel
def decide(host: Supervisor) -> None:
    """Choose what the device gets, whether or not the loop has answered."""
    limits, monitor, applied = host.limits, host.monitor, host.sample.applied
    request = _accept(host)
    if _is_following(host.head.drive):
        _follow(host, request)
    else:
        _wait(host, request)
    if host.head.drive == Drive.STOPPING or host.head.drive == Drive.STOPPED:
        _stop(host)
    if _is_following(host.head.drive):
        copy_into(host.wanted, 0, host.accepted.values)
    elif host.head.drive == Drive.OFF:
        idle_command(limits, applied, host.wanted)
    host.sample.head.outputs = host.accepted.head.outputs if host.head.drive == Drive.DRIVING else 0
    filter_command(limits, host.wanted, applied, monitor.head.elapsed, applied, monitor.head.fault)


@kernel
def keep_holding(host: Supervisor) -> None:
    """The device failed to take the rig, so take back what `decide` just chose. The next tick offers it again."""
    head, monitor, stop = host.head, host.monitor, host.stopping
    latch(monitor.head.fault, Fault.STOP_FAILED, NO_CHANNEL, 0.0, 0.0)
    if not head.catches or _is_down(host):  # its stop would only have cut the torque, as `decide` does
        return
    head.drive = Drive.STOPPED if head.is_over else Drive.STOPPING
    head.released = head.refused = 1
    head.waited += monitor.head.elapsed * head.quitting
    stop_command(host.limits, stop, monitor.estimates, 0.0, host.before_handover, host.wanted)
    elapsed, applied = monitor.head.elapsed, host.sample.applied
    filter_command(host.limits, host.wanted, host.before_handover, elapsed, applied, monitor.head.fault)


@kernel_part
def _observe(host: Supervisor) -> None:
    """A bad sensor is noted apart from the latch, where a failure of the device would hide it."""
    head, found = host.monitor.head, host.monitor.head.unarmed_fault
    clear(found)
    observe(host.limits, host.monitor, host.sample.head.time, host.sample.readings, False)
    if host.head.drive != Drive.OFF:
        host.head.misread |= blinds_feedback(found.code) or _is_frozen(head.fault.code)
        adopt(head.fault, found)


@kernel_part
def _is_frozen(code: int) -> bool:
    return code == Fault.FROZEN or code == Fault.WINDUP


@kernel_part
def _is_following(drive: int) -> bool:
    return drive == Drive.PRELOADING or drive == Drive.DRIVING


@kernel_part
def _accept(host: Supervisor) -> int:
    """Take the inbox if it is new, fresh and finite. Returns its request, or -1."""
    new, sample, fault = host.inbox.head, host.sample.head, host.monitor.head.fault
    if not (
        sample.answered < new.sequence <= sample.sequence
        and 0.0 <= sample.time - new.time <= host.limits.rig.watchdog
        and Request.IDLE <= new.request <= Request.PROBE
    ):
        new.sequence = 0  # or a frame from the future would wait here until its time came
        return -1
    for index in range(len(host.wanted)):
        for value in (host.inbox.values[index], host.inbox.support[index]):
            if not math.isfinite(value):
                latch(fault, Fault.BAD_COMMAND, host.limits.commanded[index].channel, value, 0.0)
                return -1
    sample.answered = new.sequence
    copy_into(host.accepted_words, 0, host.inbox_words)
    if new.request == Request.STOP:
        adopt(fault, new.fault)
    return new.request


@kernel_part
def _follow(host: Supervisor, request: int) -> None:
    head, monitor, watchdog = host.head, host.monitor, host.limits.rig.watchdog
    fault = monitor.head.fault
    silence = monitor.head.time - host.accepted.head.time
    if not silence <= watchdog:
        latch(fault, Fault.WATCHDOG, NO_CHANNEL, silence, watchdog)
    if head.quitting:
        latch(fault, Fault.SHUTDOWN, NO_CHANNEL, 0.0, 0.0)
    if fault.code != Fault.NONE or request == Request.IDLE or Request.STOP <= request <= Request.RESET:
        begin_stop(host.limits, host.stopping, monitor.estimates, host.sample.applied, host.accepted.support)
        head.drive, head.lowered = Drive.STOPPING if head.released else Drive.OFF, 0.0
        head.refused = host.watch.head.started = 0
        for channel in range(len(monitor.estimates)):
            estimate = monitor.estimates[channel]
            host.at_trip[channel].value, host.at_trip[channel].rate = estimate.value, estimate.rate
    elif request == Request.DRIVE or request == Request.PROBE:
        head.drive = Drive.DRIVING
        head.released = 1
        head.probing = request == Request.PROBE


@kernel_part
def _wait(host: Supervisor, request: int) -> None:
    fault = host.monitor.head.fault
    is_sinking = host.head.drive == Drive.STOPPED and host.head.lowered
    if host.head.drive == Drive.STOPPING or is_sinking or host.head.quitting:
        return
    if request == Request.RESET:
        clear(fault)
    elif request == Request.PRELOAD and fault.code == Fault.NONE:
        host.head.drive, host.head.misread = Drive.PRELOADING, 0


@kernel_part
def _stop(host: Supervisor) -> None:
    head, limits, monitor, stop = host.head, host.limits, host.monitor, host.stopping
    code, applied = monitor.head.fault.code, host.sample.applied
    must_quit = head.quitting and (not head.refused or head.waited >= PATIENCE_S)
    if head.drive == Drive.STOPPED and (head.lowered or must_quit or monitor.head.hottest >= LOWER_AT_HEAT):
        _lower(host)
    if head.misread or head.probing or _is_frozen(code):
        stop.head.softened = 1.0  # should the device fail to take the rig, the gravity torque is all that is safe
    elif code == Fault.OSCILLATION:
        stop.head.softened = max(stop.head.softened, 0.5)
    head.is_over = stop_command(limits, stop, monitor.estimates, monitor.head.elapsed, applied, host.wanted)
    shakes = _soften_if_unstable(host) or code == Fault.OSCILLATION
    blind = (blinds_feedback(code) or head.probing != 0) and limits.rig.stop != Stop.FADE
    must_catch = head.catches and (head.refused or shakes or _is_running_away(host))
    if blind or must_catch or _is_down(host) or (head.is_over and not head.drops):
        head.drive = Drive.OFF
        head.released = 0
        copy_into(host.before_handover, 0, applied)
    elif head.is_over:
        head.drive = Drive.STOPPED


@kernel_part
def _soften_if_unstable(host: Supervisor) -> bool:
    """The stop's feedback is watched like the loop's. Returns whether it was found to oscillate."""
    stop, monitor, found = host.stopping, host.monitor, host.head.in_stop
    for index in range(len(host.efforts)):
        is_torque = host.limits.commanded[index].quantity == Quantity.TORQUE
        host.efforts[index].feedback = host.wanted[index] - stop.base[index] if is_torque else 0.0
    clear(found)
    check_oscillation(host.limits, host.watch, monitor.head.time, host.efforts, monitor.estimates, host.at_trip, found)
    if found.code == Fault.NONE:
        return False
    stop.head.softened = max(stop.head.softened, min(0.5 + 0.5 * stop.head.softened, SOFTEST))
    host.watch.head.started = 0
    return True


@kernel_part
def _is_down(host: Supervisor) -> bool:
    return host.head.lowered >= LOWERING_S[0 if host.stopping.head.rested >= REST_TIME else 1]


@kernel_part
def _lower(host: Supervisor) -> None:
    """The hold must end and nothing will take over, so the rig sinks against the stop's damping alone."""
    host.head.lowered += host.monitor.head.elapsed
    host.stopping.base.fill(0.0)
    for channel in range(len(host.stopping.pose)):
        host.stopping.pose[channel] = host.monitor.estimates[channel].value


@kernel_part
def _is_running_away(host: Supervisor) -> bool:
    """Whether a driven joint sinks or still gains speed away from the trip, as with a weak motor or a heavy load.

    One that is past its tracking limit has no room left to slow down in, so it is enough that it keeps moving away.
    """
    limits, stop = host.limits, host.stopping
    clear(host.head.in_stop)
    check_sinking(limits, host.monitor.estimates, host.at_trip, host.sample.applied, stop.base, host.head.in_stop)
    away = host.monitor.head.fault.code == Fault.SINKING or host.head.in_stop.code == Fault.SINKING
    for index in range(len(limits.commanded)):
        channel = limits.commanded[index].channel
        estimate, limit = host.monitor.estimates[channel], limits.measured[channel]
        outward = math.copysign(1.0, estimate.value - stop.pose[channel]) * estimate.rate
        is_astray = abs(host.accepted.targets[channel].value - estimate.value) > limit.tracking
        credit = 0.0 if is_astray else abs(host.at_trip[channel].rate)
        gaining = outward > credit + RUNAWAY_REST_SPEEDS * limit.rest_speed
        away |= abs(estimate.rate) > limit.speed + limit.rest_speed
        ahead = estimate.value + estimate.rate * (limits.rig.reaction - limits.rig.watchdog)
        away |= (gaining and stop.head.elapsed > limits.rig.reaction) or not limit.lower <= ahead <= limit.upper
    return away
