"""Runs the conformance suite on an experiment's driver."""

from contextlib import ExitStack
from pathlib import Path

from rtctl.config.experiment import load_experiment
from rtctl.service.rig.arming import refuse_injection_on_hardware, require_fit_to_arm
from rtctl.service.rig.device_record import device_name, open_record
from rtctl.service.rig.driver_process import DriverProcess
from rtctl.service.rig.rig import driver_config
from rtctl.service.study.participation import plan_for_participant
from rtctl_drivers.conformance.device import check_class
from rtctl_drivers.conformance.findings import Finding, after_failure
from rtctl_drivers.conformance.wire import check_host
from rtctl_drivers.realtime import choose_placement
from rtctl_drivers.registry import find_driver
from rtctl_drivers.remote import Remote
from rtctl_safety.errors import InputError, about


def check_driver(experiment: str | Path, *, armed: bool = False) -> list[Finding]:
    """Real hardware is powered only if `armed`, and then held where it stands."""
    path = Path(experiment)
    planned = plan_for_participant(path, load_experiment(path))
    with about(path), ExitStack() as stack:
        if planned.experiment.touches_person or planned.experiment.participant:
            raise InputError("a driver is checked with nobody in the rig, so use an experiment without a person")
        refuse_injection_on_hardware(planned)
        order = driver_config(planned, 0)
        kind, host = find_driver(order.settings["kind"]), DriverProcess(choose_placement(lockstep=False))
        try:
            findings = [] if kind is Remote else check_class(kind, order)
            if after_failure(findings):
                return findings
            device = host.connect(planned, 0)
            require_fit_to_arm(planned, device, lockstep=False)
            if armed and not device.simulated:
                stack.enter_context(open_record(device_name(planned.setup), None)).require_unlatched(None)
            host.await_sensors()
            findings += check_host(
                host.address,
                device,
                planned.limits,
                lambda pose: planned.model.gravity(pose[None])[0],
                host.check_start,
                armed or device.simulated,
            )
        finally:
            device_error = host.close()
    return findings + ([Finding("the device reports no error", "failed", device_error)] if device_error else [])
