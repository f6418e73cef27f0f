"""What must be so before a rig is powered."""

import math
from typing import Any

from rtctl.planning.plan.homing import move_to, park_pose
from rtctl.planning.plan.planner import Planned
from rtctl.planning.plan.setup import Setup
from rtctl.service.rig.device_fit import require_fit_for_device, require_trusted_stop
from rtctl.service.study.participation import require_protected
from rtctl_drivers.driver import Description
from rtctl_drivers.handshake import find_mismatch
from rtctl_drivers.registry import find_sensor
from rtctl_drivers.section import per_joint
from rtctl_drivers.sockets import Address
from rtctl_safety.errors import InputError, about


def require_matching_device(setup: Setup, device: Description, lockstep: bool) -> None:
    if mismatch := find_mismatch(setup.wanted, device):
        raise InputError(mismatch)
    if lockstep and not device.simulated:
        raise InputError("real hardware cannot run in lockstep")
    if lockstep and setup.sensors:
        raise InputError("sensor drivers keep real time, so an experiment with [[sensors]] cannot run in lockstep")
    for sensor in setup.sensors:
        find_sensor(sensor.kind).preview(sensor.settings, sensor.channels, setup.folder)
    require_trusted_stop(setup)
    if setup.link:
        Address(setup.link.endpoint, str(setup.link.keys) if setup.link.keys else None).for_frames()


def require_fit_to_arm(planned: Planned, device: Description, lockstep: bool) -> None:
    experiment, model, limits = planned.experiment, planned.model, planned.limits
    require_matching_device(planned.setup, device, lockstep)
    require_fit_for_device(planned, device)
    require_protected(experiment, device.simulated)
    if not device.simulated:
        _require_every_limit(planned)
    if (park := park_pose(planned)) is not None:
        with about("on the straight way from the start to stop.park"):
            move_to(planned, planned.start, park)
    if experiment.stop.kind == "fade" and device.unaided == "brake":
        raise InputError('stop.kind = "fade" is for a rig that must not lock, but this device brakes when it stops')
    if device.unaided == "limp" and planned.actuation.is_gravity_loaded(model, limits, planned.cycle.motion):
        if not experiment.stop.may_fall:
            raise InputError(
                "gravity loads this rig and its device goes limp unaided, so it falls if the driver dies or a "
                "sensor fails; keep its way down clear, and acknowledge that with stop.may_fall = true"
            )
        if experiment.stop.kind == "hold" and park_pose(planned) is None:
            raise InputError("this device has no brake, so stop.park must give a pose where the rig rests unpowered")


def refuse_injection_on_hardware(planned: Planned) -> None:
    """Checked before the driver is built, so that it never opens the device."""
    driver = planned.experiment.driver or {"kind": "sim"}
    if driver["kind"] != "sim" and "faults" in driver:
        raise InputError(f"driver.faults is for the simulator; faults are never injected into {driver['kind']}")


def _require_every_limit(planned: Planned) -> None:
    measured, commanded = planned.limits.measured, planned.limits.commanded
    endless, mechanism = planned.experiment.limits.endless_joints, planned.mechanism
    widths = [
        0.0 if name in endless else limit.upper - limit.lower
        for name, limit in zip(planned.names, measured, strict=True)
    ]
    stated_tracking = per_joint(
        planned.experiment.limits.tracking_error, planned.names, "limits.tracking_error", math.inf
    )
    needed: list[tuple[str, list[str], Any]] = [
        ("limits.position (or limits.endless_joints)", planned.names, widths),
        ("limits.velocity", planned.names, measured["speed"]),
        ("limits.tracking_error", planned.names, stated_tracking),
        *((key, mechanism.driven_names, commanded[field]) for key, field in planned.actuation.needed_limits.items()),
    ]
    for key, names, values in needed:
        if unset := [name for name, value in zip(names, values, strict=True) if math.isinf(value)]:
            raise InputError(f"real hardware does not arm with a limit left unset: give {key} for {', '.join(unset)}")
