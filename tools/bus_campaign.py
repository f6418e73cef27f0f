"""Runs the CAN, Dynamixel, Feetech and ROS 2 examples through `rtctl run`, in real time, against their emulators.

    python -m tools.bus_campaign can check commission learn
    python -m tools.bus_campaign current cut unplug corrupt kill-loop kill-driver

It needs an otherwise idle computer, as the emulator must answer within a tick.
"""

import argparse
import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

import rtctl
from tests.support.emulators import examples, feetech, ros2
from tests.support.emulators.examples import EXAMPLES, garble

TRIALS, SWINGING_RAD_S, AT_REST_RAD_S, WATCH_S = 6, 1.5, 0.1, 1.0
MODULES = {
    "kill-loop": "rtctl.realtime.loop",
    "kill-driver": "rtctl_drivers",
    "kill-bridge": "rtctl_drivers.devices.ros2",
}
BLOWS = ("cut", "unplug", "corrupt", "kill-all", *MODULES)
Emulator = examples.Emulator | feetech.Arm | ros2.Robot
RIGS: dict[str, Callable[..., tuple[Path, Emulator]]] = {
    **{example: functools.partial(examples.emulate, example) for example in EXAMPLES},
    "so101": feetech.emulate,
    "ros2-position": functools.partial(ros2.emulate, "position"),
    "ros2-effort": functools.partial(ros2.emulate, "effort"),
}


def start(*words: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "rtctl", *map(str, words), "--armed"]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def learn(experiment: Path) -> bool:
    run = start("run", experiment, "--logbook", experiment.parent / "book", "--trials", TRIALS)
    output = run.communicate()[0]
    if run.returncode:
        print(output)
        return False
    trials = rtctl.status(experiment.parent / "book")["trials"]
    errors = [trial["rms_error"] for trial in trials if trial["valid"]]
    print("  RMS error in mrad:", *(f"{1e3 * error:.2f}" for error in errors), f"({len(trials) - TRIALS} invalid)")
    return bool(errors[-1] < errors[0] / 5)


def passes(*words: object) -> bool:
    run = start(*words)
    print(run.communicate()[0])
    return run.returncode == 0


def strike(blow: str, emulator: Emulator, service: int) -> None:
    if blow == "cut":
        emulator.cut_cable()
    elif blow == "kill-all":
        for process in (*psutil.Process(service).children(), psutil.Process(service)):
            process.kill()
    elif blow in MODULES:
        children = psutil.Process(service).children(recursive=True)
        next(child for child in children if child.cmdline()[-1] == MODULES[blow]).kill()
    elif isinstance(emulator, ros2.Robot):
        raise SystemExit(f"{blow} needs a serial line")
    elif blow == "unplug":
        emulator.pull_adapter()
    else:
        emulator.spoil = garble


def survive(blow: str, experiment: Path, emulator: Emulator, holds: bool) -> bool:
    """Strike at speed, and judge by the emulator's own plant."""
    run = start("run", experiment, "--logbook", experiment.parent / "book", "--trials", TRIALS)
    while emulator.data.qvel[0] < SWINGING_RAD_S and run.poll() is None:
        time.sleep(0.002)
    if run.poll() is not None or not emulator.data.qfrc_applied.any():
        print("  the run ended before the blow:", run.communicate()[0])
        return False
    strike(blow, emulator, run.pid)
    began, pose, rows = emulator.clock(), emulator.data.qpos[0], []
    while (now := emulator.clock() - began) < WATCH_S or run.poll() is None:
        emulator.catch_up()
        pushing = np.abs(emulator.data.qfrc_applied).max()
        rows.append((now, pushing, emulator.data.qpos[0] - pose, emulator.data.qvel[0]))
        time.sleep(0.002)
    times, torques, travel, speeds = np.array(rows).T
    limp_at, rest = times[torques > 0].max(initial=0), np.argmax(np.abs(speeds) < AT_REST_RAD_S)
    print(*(f"  {line}" for line in run.communicate()[0].splitlines()[-2:]), sep="\n")
    ending = "holds" if torques[-1] else f"limp from {limp_at:.3f} s"
    print(f"  first at rest after {times[rest]:.3f} s and {travel[rest]:.3f} rad; {ending}")
    if blow == "kill-all":  # nothing is left to latch a fault
        is_latched = True
    else:
        is_latched = run.returncode == 1 and bool(rtctl.status(experiment.parent / "book")["latched_fault"])
    if holds:
        return is_latched and bool(torques[-1] > 0 and np.abs(travel).max() < 0.25)
    if blow == "kill-loop":
        return is_latched and bool(times[rest] < limp_at and travel[rest] < 0.25 and not torques[-1])
    return is_latched and bool(limp_at < 0.15)


def run_case(example: str, case: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RTCTL_DEVICES"] = str(Path(folder, "devices"))
        experiment, emulator = RIGS[example](Path(folder), {"learning.ask_before_update": False})
        with emulator:
            with contextlib.suppress(PermissionError):  # a real device does not wait for this computer's scheduler
                for thread in (0, emulator.thread_id):  # both, as they share the interpreter's lock
                    os.sched_setscheduler(thread, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(50))
            if case in BLOWS:
                return survive(case, experiment, emulator, holds=example not in ("can", "current"))
            if case == "commission":
                return passes(case, experiment, "--logbook", Path(folder, "book"))
            return learn(experiment) if case == "learn" else passes("driver", "check", experiment)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=RIGS)
    parser.add_argument("cases", nargs="+", choices=("learn", "check", "commission", *BLOWS))
    chosen, results = parser.parse_args(), []
    if chosen.example.startswith("ros2") and not ros2.is_isolated():
        if reason := ros2.why_not():
            parser.error(reason)
        return subprocess.call(ros2.isolated(*sys.orig_argv, as_root=os.geteuid() == 0))
    for case in chosen.cases:
        results.append(run_case(chosen.example, case))
        print(chosen.example, case, "passed" if results[-1] else "FAILED", flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
