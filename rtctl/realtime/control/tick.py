"""One pure step of the controller. The live loop, rehearsals, campaigns and replay all run this.

    command = feedforward(phase) + K(phase) [reference - position; reference rate - velocity]

It has no clock and no I/O: everything it knows is in its arguments, and those are recorded.
"""

from rtctl.realtime.control.aiming import aim, begin_move, is_continuous, scheduled_outputs
from rtctl.realtime.control.circular import offer_tables
from rtctl.realtime.control.commissioning_limits import check_commissioning_limits, restrain
from rtctl.realtime.control.controller import Controller
from rtctl.realtime.control.plan import Plan, Regime, Stage, stage_at
from rtctl_drivers.frames import Drive, Request, copy_into
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.command_filter import filter_command
from rtctl_safety.faults import Fault, adopt, clear, latch
from rtctl_safety.modes import Event, Mode, is_armed, is_moving, next_mode
from rtctl_safety.monitor import check_motion, check_tracking, forget_targets, observe, spend_heat
from rtctl_safety.sinking import check_sinking

START_TOLERANCE = 0.1  # of the tracking limit


@kernel
def tick(controller: Controller, plan: Plan) -> None:
    """Turn the controller's `sample` and `order` into its `command` and `trace`."""
    _sense(controller)
    _obey(controller, plan)
    _aim(controller, plan)
    _check(controller)
    _act(controller, plan)


@kernel
def is_waiting(controller: Controller) -> bool:
    """Whether nothing more will happen without an order."""
    memory = controller.memory
    busy = (is_moving(memory.mode) and not memory.at_boundary) or memory.mode == Mode.STOPPING or memory.resetting
    return controller.monitor.head.started != 0 and not busy


@kernel_part
def _signal(controller: Controller, event: int) -> None:
    faulted = controller.monitor.head.fault.code != Fault.NONE
    controller.memory.mode = next_mode(controller.memory.mode, event, faulted)


@kernel_part
def _sense(controller: Controller) -> None:
    limits, monitor, sample, memory = (
        controller.limits,
        controller.monitor,
        controller.sample,
        controller.memory,
    )
    fault, armed = monitor.head.fault, is_armed(memory.mode)
    adopt(fault, controller.order.fault)
    adopt(fault, sample.head.fault)
    silent = controller.order.fault.code == Fault.DRIVER_SILENT
    if not silent:
        observe(limits, monitor, sample.head.time, sample.readings, armed or memory.mode == Mode.STOPPING)
        spend_heat(limits, monitor, sample.applied, armed)
    _signal(controller, Event.NONE.value)
    if silent or sample.head.drive == Drive.OFF or sample.head.drive == Drive.STOPPED:
        _signal(controller, Event.AT_REST.value)


@kernel_part
def _obey(controller: Controller, plan: Plan) -> None:
    memory, event = controller.memory, controller.order.event
    if event != Event.NONE:
        memory.ordered_at, memory.at_boundary = controller.monitor.head.time, 0
    if event == Event.SWAP:
        offer_tables(controller.circle, plan)
    if event == Event.RESET:
        memory.resetting = memory.mode == Mode.FAULTED
    if memory.resetting and controller.sample.head.fault.code == Fault.NONE:  # the driver's latch opens first
        clear(controller.monitor.head.fault)
        memory.resetting = 0
        _signal(controller, Event.RESET.value)
    if not Event.ARM <= event <= Event.STOP:
        return
    before = memory.mode
    _signal(controller, event)
    if is_moving(memory.mode) and not is_moving(before):
        memory.preloading = before == Mode.DISABLED
        if memory.preloading:
            _hold_here(controller)
        begin_move(controller, plan)
        if not is_continuous(controller):
            _check_start(controller, plan)


@kernel_part
def _hold_here(controller: Controller) -> None:
    """Start from what the device has now, so that arming gives no kick."""
    setpoint = controller.setpoint
    _let_go(controller)
    setpoint.gains.fill(0.0)
    for index in range(len(setpoint.inputs)):
        setpoint.inputs[index].feedforward = setpoint.inputs[index].support = controller.sample.applied[index]
        controller.previous[index] = controller.sample.applied[index]


@kernel_part
def _let_go(controller: Controller) -> None:
    estimates, targets = controller.monitor.estimates, controller.setpoint.targets
    forget_targets(estimates)
    for channel in range(len(targets)):
        targets[channel].value = estimates[channel].value
        targets[channel].rate = 0.0


@kernel_part
def _check_start(controller: Controller, plan: Plan) -> None:
    """A plan must begin where the rig is held, or the blend into it would be a move that nobody planned."""
    for channel in range(0 if plan.head.loose == Regime.COASTING else len(controller.setpoint.targets)):
        distance = plan.targets[0, channel].value - controller.setpoint.targets[channel].value
        allowed = START_TOLERANCE * controller.limits.measured[channel].tracking
        if not abs(distance) <= allowed:
            latch(controller.monitor.head.fault, Fault.START_POSE, channel, distance, allowed)


@kernel_part
def _aim(controller: Controller, plan: Plan) -> None:
    if aim(controller, plan):
        _signal(controller, Event.ARRIVED.value)
    if controller.memory.loose == Regime.COASTING:
        _let_go(controller)


@kernel_part
def _check(controller: Controller) -> None:
    limits, monitor = controller.limits, controller.monitor
    targets, support = controller.setpoint.targets, controller.command.support
    for index in range(len(support)):  # in every mode: the frame is not part of the memory that is replayed
        support[index] = controller.setpoint.inputs[index].support
    if is_armed(controller.memory.mode):
        check_motion(limits, monitor.estimates, monitor.head.fault)
        check_tracking(limits, monitor.estimates, targets, 0.0, monitor.head.fault)
        check_sinking(limits, monitor.estimates, targets, controller.previous, support, monitor.head.fault)
        if controller.memory.loose == Regime.COMMISSIONING:
            check_commissioning_limits(controller)
        _signal(controller, Event.NONE.value)


@kernel_part
def _act(controller: Controller, plan: Plan) -> None:
    command, monitor = controller.command, controller.monitor
    if is_armed(controller.memory.mode):
        _apply_law(controller)
        if controller.memory.loose == Regime.COMMISSIONING:
            restrain(controller)
        controller.trace.limited = filter_command(
            controller.limits,
            controller.wanted,
            controller.previous,
            monitor.head.elapsed,
            command.values,
            monitor.head.fault,
        )
        _remember(controller)
        _signal(controller, Event.NONE.value)
    if not is_armed(controller.memory.mode):
        _stand_by(controller)
    copy_into(controller.previous, 0, command.values)
    _address(controller, plan)


@kernel_part
def _apply_law(controller: Controller) -> None:
    setpoint, estimates, observer = controller.setpoint, controller.monitor.estimates, controller.observer
    channels = len(estimates)
    for row in range(len(controller.law)):
        total = 0.0
        for channel in range(channels):
            target, estimate = setpoint.targets[channel], estimates[channel]
            total += setpoint.gains[row, channel] * (target.value - estimate.value)
            total += setpoint.gains[row, channels + channel] * (target.rate - estimate.rate)
        for state in range(len(observer)):
            total += controller.settings.observer[row, state] * observer[state]
        controller.law[row] = total
    # An observer needs its full gains from the first tick, so there it is the result that fades in.
    share = controller.memory.blend if is_continuous(controller) else 1.0
    for index in range(len(controller.wanted)):
        effort = controller.efforts[index]
        effort.feedforward, effort.feedback = setpoint.inputs[index].feedforward, share * controller.law[index]
        controller.wanted[index] = effort.feedforward + effort.feedback


@kernel_part
def _remember(controller: Controller) -> None:
    """The observer is told what passed the filter, so that saturation does not mislead it."""
    values = controller.command.values
    if len(controller.observer):
        place = copy_into(controller.observer, 0, controller.law[len(values) :])
        for index in range(len(values)):
            controller.observer[place + index] = values[index] - controller.setpoint.inputs[index].support


@kernel_part
def _stand_by(controller: Controller) -> None:
    """The driver host has the rig. Repeating its command puts the stop on record."""
    controller.trace.limited = 0
    for index in range(len(controller.wanted)):
        controller.command.values[index] = controller.sample.applied[index]
        controller.efforts[index].feedforward = controller.efforts[index].feedback = 0.0


@kernel_part
def _address(controller: Controller, plan: Plan) -> None:
    head, memory, trace = controller.command.head, controller.memory, controller.trace
    head.sequence = controller.sample.head.sequence
    head.time = controller.sample.head.time
    clear(head.fault)
    adopt(head.fault, controller.monitor.head.fault)
    running = memory.mode == Mode.RUNNING
    head.trial = plan.head.trial if running else -1
    head.motion_time = controller.monitor.head.time - memory.start_time - plan.head.motion_start if running else 0.0
    head.outputs = scheduled_outputs(controller, plan) if running else 0
    copy_into(controller.command.targets, 0, controller.setpoint.targets)
    trace.mode = memory.mode
    trace.phase, trace.tempo = memory.phase, memory.tempo
    trace.heat = controller.monitor.head.hottest
    trace.waiting = is_waiting(controller)
    if is_armed(memory.mode):
        driving = Request.PROBE if memory.loose == Regime.COMMISSIONING else Request.DRIVE
        head.request = Request.PRELOAD if memory.preloading else driving
        trace.stage = stage_at(plan.head, memory.phase) if is_moving(memory.mode) else Stage.HOLD.value
    elif memory.mode == Mode.STOPPING:
        head.request, trace.stage = Request.STOP, Stage.STOP
    else:
        head.request = Request.RESET if memory.resetting else Request.IDLE
        trace.stage = Stage.IDLE
