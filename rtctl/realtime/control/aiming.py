"""Moves the setpoint along the plan, at the phase that time, a person's pace or each leg's events give."""

import math

from rtctl.realtime.control.circular import (
    LONGEST,
    STEADY_CYCLES,
    advance_legs,
    begin_circle,
    look_up_legs,
    offer_tables,
)
from rtctl.realtime.control.controller import Controller
from rtctl.realtime.control.pacing import advance_pacing, begin_pacing, played_tempo
from rtctl.realtime.control.plan import Plan, duration, look_up
from rtctl.realtime.control.settings import Source
from rtctl_native.kernels import kernel_part
from rtctl_safety.faults import NO_CHANNEL, Fault, latch
from rtctl_safety.modes import Mode, is_armed, is_moving


@kernel_part
def is_continuous(controller: Controller) -> bool:
    return controller.settings.head.source == Source.CYCLES


@kernel_part
def begin_move(controller: Controller, plan: Plan) -> None:
    memory, now = controller.memory, controller.monitor.head.time
    memory.start_time, memory.phase, memory.tempo = now + plan.head.settle, -plan.head.settle, 1.0
    memory.loose = plan.head.loose
    if not is_continuous(controller):
        memory.blend = 0.0
        begin_pacing(controller.settings, controller.pacing, plan.head.motion_start)
    elif memory.preloading:
        memory.blend = 0.0
        begin_circle(controller.circle, now)
        controller.observer.fill(0.0)
    else:
        offer_tables(controller.circle, plan)


@kernel_part
def aim(controller: Controller, plan: Plan) -> bool:
    """Returns whether the plan has been played to its end."""
    if is_continuous(controller):
        return is_armed(controller.memory.mode) and _aim_legs(controller, plan)
    return is_moving(controller.memory.mode) and _aim_once(controller, plan)


@kernel_part
def _aim_once(controller: Controller, plan: Plan) -> bool:
    memory, clock = controller.memory, controller.monitor.head.time - controller.memory.start_time
    paced = memory.mode == Mode.RUNNING and controller.settings.head.source != Source.TIME and memory.phase >= 0.0
    memory.phase = _follow_person(controller, plan) if paced else clock
    before = memory.blend
    _settle(controller, plan, clock)
    share = (memory.blend - before) / (1.0 - before) if memory.blend < 1.0 else 1.0
    look_up(plan, memory.phase, share, controller.setpoint)
    arrived = memory.phase >= duration(plan) - 1e-6 * plan.head.step
    if paced and not arrived:
        _scale_to_tempo(controller)
    return arrived


@kernel_part
def _settle(controller: Controller, plan: Plan, clock: float) -> None:
    share = min(1.0, 1.0 + clock / plan.head.settle)
    controller.memory.blend = share * share * (3.0 - 2.0 * share)
    controller.memory.preloading &= clock < 0.0


@kernel_part
def _follow_person(controller: Controller, plan: Plan) -> float:
    settings, pacing, memory, monitor = (
        controller.settings,
        controller.pacing,
        controller.memory,
        controller.monitor.head,
    )
    played, span = memory.phase - plan.head.motion_start, plan.head.motion_end - plan.head.motion_start
    step = advance_pacing(settings, pacing, controller.sample.signals, monitor.time, monitor.elapsed, played, span)
    if pacing.waited > settings.head.patience:
        latch(monitor.fault, Fault.NO_PACE, NO_CHANNEL, pacing.waited, settings.head.patience)
    age, max_age = monitor.time - pacing.read_at, controller.limits.signals[settings.pacers[0].signal].max_age
    if max_age < age < math.inf:  # the driver host sees to silence, but this signal may be sending NaN
        latch(monitor.fault, Fault.SIGNAL_LOST, NO_CHANNEL, age, max_age)
    # Around the motion the rig is at rest, and what was learned there holds it up at any tempo.
    ramp = min(max(min(memory.phase, duration(plan) - memory.phase) / plan.head.motion_start, 0.0), 1.0)
    memory.tempo = 1.0 + ramp * ((played_tempo(settings, pacing) if played < span else pacing.speed) - 1.0)
    return memory.phase + step


@kernel_part
def _scale_to_tempo(controller: Controller) -> None:
    setpoint, tempo = controller.setpoint, controller.memory.tempo
    for channel in range(len(setpoint.targets)):
        setpoint.targets[channel].rate *= tempo
    scale = tempo**controller.settings.head.tempo_power
    for index in range(len(setpoint.inputs)):
        now = setpoint.inputs[index]
        now.feedforward = now.support + scale * (now.feedforward - now.support)


@kernel_part
def _aim_legs(controller: Controller, plan: Plan) -> bool:
    """Arming is a move that only fades the feedback in, and any other move goes by the clock. A run has no end."""
    memory, now, elapsed = controller.memory, controller.monitor.head.time, controller.monitor.head.elapsed
    timed = memory.mode == Mode.HOMING and not memory.preloading
    if memory.preloading:
        _settle(controller, plan, now - memory.start_time)
    memory.phase = 0.0
    unattended = (now - memory.ordered_at) / (plan.head.rows * plan.head.step)
    running = memory.mode == Mode.RUNNING
    settings, circle = controller.settings, controller.circle
    turned = advance_legs(settings, circle, plan, controller.sample.signals, now, elapsed, running)
    memory.at_boundary |= running and (turned or unattended > LONGEST)  # or the service would wait for ever
    look_up_legs(settings, circle, plan, elapsed, controller.setpoint)
    if timed:
        look_up(plan, now - memory.start_time, 1.0, controller.setpoint)
        return now - memory.start_time >= duration(plan)
    return memory.mode == Mode.HOMING and not memory.preloading


@kernel_part
def scheduled_outputs(controller: Controller, plan: Plan) -> int:
    """A bit for each pulse that is on. In continuous mode they follow the first leg, while it is sure of its phase."""
    pulses, outputs = controller.settings.pulses, 0
    legs = controller.circle.legs
    if len(legs) and not (legs[0].steady >= STEADY_CYCLES and legs[0].credit > 0):
        return 0
    phase = legs[0].phase if len(legs) else controller.memory.phase - plan.head.motion_start
    for index in range(len(pulses)):
        if pulses[index].start <= phase + 1e-9 < pulses[index].end:
            outputs |= 1 << index
    return outputs
