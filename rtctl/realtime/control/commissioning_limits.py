"""The tighter limits of commissioning, while a wrong sign or gravity convention may still be driving the rig."""

from rtctl.realtime.control.controller import Controller
from rtctl.realtime.control.plan import COMMISSIONING_SHARE
from rtctl_native.kernels import kernel_part
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Quantity


@kernel_part
def check_commissioning_limits(controller: Controller) -> None:
    limits, fault = controller.limits, controller.monitor.head.fault
    for index in range(len(limits.commanded)):
        channel = limits.commanded[index].channel
        estimate, limit = controller.monitor.estimates[channel], limits.measured[channel]
        error = controller.setpoint.targets[channel].value - estimate.value
        if not abs(error) <= COMMISSIONING_SHARE * limit.tracking:
            latch(fault, Fault.TRACKING, channel, error, COMMISSIONING_SHARE * limit.tracking)
        if not abs(estimate.rate) <= COMMISSIONING_SHARE * limit.speed:
            latch(fault, Fault.VELOCITY, channel, estimate.rate, COMMISSIONING_SHARE * limit.speed)


@kernel_part
def restrain(controller: Controller) -> None:
    """Keep each torque near the model's gravity torque. A NaN passes, for the safety filter to catch."""
    for index in range(len(controller.wanted)):
        limit, support = controller.limits.commanded[index], controller.setpoint.inputs[index].support
        reach, extra = COMMISSIONING_SHARE * max(limit.upper, -limit.lower), controller.wanted[index] - support
        if limit.quantity == Quantity.TORQUE and abs(extra) > reach:
            controller.wanted[index] = support + reach * extra / abs(extra)
