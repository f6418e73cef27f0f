"""Ends `rtctl run` in every way, at every prompt, rest and stage, and checks that none of them starts a move.

The rigs are simulators that claim to be hardware. They run in real time, with a terminal.
Usage: python -m tools.ending_campaign [--moments NAME ...] [--endings NAME ...]. Exits with 1 on any failure.
"""

import argparse
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import rtctl
from tests.stations import write_patient
from tests.support.endings import ENDINGS, MOMENTS, PATIENCE_S, Ambush, judge, write_case
from tests.support.mock_hardware import install


def _serve(folder: Path, moment: str, ending: str) -> None:
    os.environ |= {"RTCTL_PARTICIPANTS": str(folder / "people"), "RTCTL_DEVICES": str(folder / "devices")}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # a shell's background job ignores it
    sys.stdout = sys.stderr = (folder / "said").open("w", buffering=1)
    sys.exit(Ambush(write_case(folder, moment), moment, ending).run())


def suffer(folder: Path, moment: str, ending: str) -> list[str]:
    service = multiprocessing.get_context("fork").Process(target=_serve, args=(folder, moment, ending))
    service.start()
    children, deadline = set(), time.monotonic() + PATIENCE_S
    while service.is_alive() and time.monotonic() < deadline:
        with suppress(psutil.Error):
            children |= set(psutil.Process(service.pid).children())
        service.join(0.2)
    service.kill()
    service.join()
    psutil.wait_procs(children, timeout=10)
    said, problems = (folder / "said").read_text(), list(judge(folder, moment))
    expected = -signal.Signals[ending] if ending in ("SIGQUIT", "SIGKILL") else 1
    if problems or service.exitcode != expected or "Traceback" in said:
        problems.append(f"exit status {service.exitcode}: {said[-300:]!r}")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moments", nargs="+", choices=MOMENTS, default=MOMENTS)
    parser.add_argument("--endings", nargs="+", choices=ENDINGS, default=ENDINGS)
    options, failures = parser.parse_args(), 0
    # Before its logbook is open, a run has no address for `rtctl stop`.
    pairs = itertools.product(options.endings, options.moments)
    cases = [pair for pair in pairs if pair != ("rtctl stop", "arming prompt")]
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        os.environ |= {"PYTHONPATH": install(Path(scratch)), "RTCTL_RUNTIME": scratch}
        sys.path.append(scratch)
        rtctl.run(write_patient(Path(scratch, "warm")), Path(scratch, "warm/book"), 1, in_process=True)
        for ending, moment in cases:
            problems = suffer(Path(tempfile.mkdtemp(dir=scratch)), moment, ending)
            print(f"{ending} at {moment}:", "; ".join(problems) or "ok", flush=True)
            failures += bool(problems)
    print(f"{len(cases)} cases, {failures} failures")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
