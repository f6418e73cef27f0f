"""Watches the feedback between two ticks, which costs the way from sample to command nothing.

Its verdict reaches `tick` as a recorded input, like a fault of the driver host, so replay needs none of its state.
"""

from rtctl.realtime.control.controller import Controller
from rtctl.realtime.control.plan import Regime
from rtctl_native.kernels import kernel
from rtctl_safety.faults import clear
from rtctl_safety.modes import is_armed
from rtctl_safety.oscillation import check_oscillation
from rtctl_safety.windup import check_windup


@kernel
def watch_feedback(controller: Controller) -> None:
    """Set the next order's fault from the last tick's efforts. A rig that coasts is meant to swing."""
    monitor, watch, fault = controller.monitor, controller.watch, controller.order.fault
    clear(fault)
    if is_armed(controller.memory.mode) and controller.memory.loose != Regime.COASTING:
        time, targets = monitor.head.time, controller.setpoint.targets
        check_oscillation(controller.limits, watch, time, controller.efforts, monitor.estimates, targets, fault)
        check_windup(controller.limits, controller.effort_at_change, controller.efforts, monitor.estimates, fault)
    else:
        watch.head.started = 0
        controller.effort_at_change.fill(0.0)
