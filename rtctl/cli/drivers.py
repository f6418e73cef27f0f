"""The driver kit's commands."""

import contextlib
import functools
from dataclasses import asdict
from pathlib import Path

from cyclopts import App

import rtctl
from rtctl.cli.output import print_json

driver = App(name="driver", help="List, check and serve drivers.")


@driver.command(name="list")
def list_drivers(*, json: bool = False) -> None:
    """List the kinds of driver and sensor, and what to install for those that need an extra.

    Parameters
    ----------
    json
        Print the list as JSON.
    """
    from rtctl_drivers.registry import GROUP, SENSOR_GROUP, list_kinds

    found = {"drivers": list_kinds(GROUP), "sensors": list_kinds(SENSOR_GROUP)}
    if json:
        print_json(found)
        return
    for title, kinds in found.items():
        print(title)
        for kind in kinds:
            print(f"  {kind['kind']:12} {kind['problem'] or kind['summary']}".rstrip())


@driver.command
def check(experiment: Path, *, armed: bool = False, json: bool = False) -> int:
    """Run the conformance suite on an experiment's driver. This opens the device.

    Parameters
    ----------
    experiment
        The TOML file.
    armed
        Also power real hardware, and hold it where it stands.
    json
        Print the findings as JSON.
    """
    findings = rtctl.check_driver(experiment, armed=armed)
    failed = any(finding.result == "failed" for finding in findings)
    if json:
        print_json({"passed": not failed, "checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{finding.result:8} {finding.check}" + (f": {finding.detail}" if finding.detail else ""))
    return int(failed)


@driver.command
def zero(experiment: Path, *, pose: dict[str, float] | None = None, json: bool = False) -> None:
    """Print the zero of each Feetech servo, while you hold the arm in a known pose. This powers nothing.

    Parameters
    ----------
    experiment
        The TOML file.
    pose
        The model's angle of a joint that is not at 0, in radians, as in --pose.elbow_flex 1.57.
    json
        Print the zeros as JSON.
    """
    zeros = rtctl.find_zeros(experiment, pose)
    if json:
        print_json({"zeros": zeros})
    else:
        print(*(f"{name}.zero = {angle:.4f}" for name, angle in zeros.items()), sep="\n")


@driver.command
def serve(experiment: Path) -> None:
    """Serve a driver to a controller on another computer, run after run, until Ctrl-C.

    Parameters
    ----------
    experiment
        A TOML file, of which only the driver and link tables are read.
    """
    from rtctl.service.rig.driver_server import serve_driver
    from rtctl.service.rig.interrupts import end_on_signals

    end_on_signals()
    with contextlib.suppress(KeyboardInterrupt):
        serve_driver(experiment, functools.partial(print, flush=True))


def commission(experiment: Path, *, logbook: Path, armed: bool = False, json: bool = False) -> None:
    """Power a rig where it stands, check its signs, gravity convention and delay at low torque, and stop.

    Parameters
    ----------
    experiment
        The TOML file.
    logbook
        The folder that keeps the ticks and the findings.
    armed
        Power real hardware without asking.
    json
        Print the findings as JSON.
    """
    from rtctl.cli.progress import Progress
    from rtctl.service.rig.interrupts import end_on_signals
    from rtctl.service.session.operator import Operator

    end_on_signals()
    with Progress(lines_to_stderr=True) as progress:
        admit = Operator(progress.operator, armed).admit
        listener = lambda event: None if event["event"] == "run started" else progress(event)  # noqa: E731
        with rtctl.Session(experiment, logbook, listener=listener, admit=admit) as session:
            found = session.commission()
    if json:
        print_json(found)


COMMANDS = (driver, commission)
