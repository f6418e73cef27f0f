"""Kills and freezes the service, the loop and the driver of `rtctl run` at random moments.

Each run resumes the logbook of the one before. Real-time runs drive a simulator that claims to be hardware.
Usage: python -m tools.kill_campaign [--cases N] [--seed S]. Exits with 1 on any failure.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import rtctl
from rtctl import cli
from rtctl.logbook.folder import EVENTS, TRIALS, exists
from tests.rigs import write_experiment
from tests.support.judge import Judge
from tests.support.mock_hardware import DIARY, install, read_diary

CHILDREN = {"loop": "rtctl.realtime.loop", "driver": "rtctl_drivers"}
BLOWS = list(itertools.product(("service", *CHILDREN), ("killed", "frozen")))
CHAIN = 12  # runs on one logbook
ORPHAN_S, PATIENCE_S, STOPPED_BY_S = 1.0, 120.0, 0.7
SAFE_ANGLES = (0.2, 0.85)  # the lever swings from 0.3 to 0.7 rad, and would fall to zero


@dataclass(frozen=True)
class Case:
    victim: str
    blow: str
    is_early: bool  # timed from the launch of the processes, not from arming
    after_s: float
    frozen_s: float


class Chain:
    """One logbook and the runs on it."""

    def __init__(self, folder: Path, lockstep: bool) -> None:
        keys: dict[str, Any] = {"driver.kind": "witness" if lockstep else "bench", "limits.continuous_torque": 19}
        keys |= {"limits.tracking_error": 0.5, "learning.ask_before_update": False}
        self.experiment = write_experiment(folder, keys)
        self.folder, self.logbook, self.lockstep = folder, folder / "logbook", lockstep
        self.slowest_orphan_s = 0.0
        self._known: dict[str, Any] = {"trials": [], "commands": [], "decisions": []}

    def suffer(self, case: Case) -> Iterator[str]:
        """Yields whatever went wrong."""
        armings, service = len(self._events("arming")), self._launch(10_000)
        processes = {"service": psutil.Process(service.pid)}
        try:
            _await(lambda: not service.is_alive() or _find_children(processes))
            _await(lambda: not service.is_alive() or case.is_early or len(self._events("arming")) > armings)
            time.sleep(case.after_s)
            if not service.is_alive():
                yield f"the run did not resume: {self._said()}"
                return
            yield from self._strike(case, service, processes)
        finally:
            for process in processes.values():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            service.join()
        yield from self._judge_rig(case)
        yield from self._judge_logbook()

    def conclude(self) -> Iterator[str]:
        service = self._launch(1)
        service.join(PATIENCE_S)
        if service.exitcode != 0:
            service.kill()
            yield f"the last run did not resume: {self._said()}"
        yield from self._judge_logbook()
        if len(self._known["trials"]) != len(list((self.logbook / TRIALS).iterdir())):
            yield "a trial's file was not recovered"
        if not (replay := rtctl.replay_logbook(self.logbook)).identical:
            yield f"replay: {replay.difference}"

    def _strike(self, case: Case, service: Any, processes: dict[str, psutil.Process]) -> Iterator[str]:
        victim = processes[case.victim]
        victim.send_signal(signal.SIGKILL if case.blow == "killed" else signal.SIGSTOP)
        struck = time.monotonic()
        if case.blow == "frozen":
            time.sleep(case.frozen_s)
            must_be_braked = case.victim == "loop" and case.frozen_s > STOPPED_BY_S and not self.lockstep
            if must_be_braked and read_diary(self.folder)["released"][-1:].any():
                yield "the driver did not stop the rig by itself"
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.resume()
            service.join(0.5)
            if service.is_alive():
                os.kill(service.pid, signal.SIGINT)
        _await(lambda: not any(map(_is_alive, processes.values())))
        if (case.victim, case.blow) == ("service", "killed"):
            lingered = time.monotonic() - struck
            self.slowest_orphan_s = max(self.slowest_orphan_s, lingered)
            if lingered > ORPHAN_S:
                yield f"an orphan lived for {lingered:.2f} s"
        else:
            service.join()
            if service.exitcode != 1 or "Traceback" in self._said():
                yield f"exit status {service.exitcode}: {self._said()}"

    def _judge_rig(self, case: Case) -> Iterator[str]:
        diary = read_diary(self.folder)
        if not diary["released"].any():
            return
        yield from Judge.of(self.experiment).broken_limits(diary["positions"], diary["torques"])
        if not SAFE_ANGLES[0] < diary["positions"].min() <= diary["positions"].max() < SAFE_ANGLES[1]:
            yield f"the lever strayed, from {diary['positions'].min():.3f} to {diary['positions'].max():.3f} rad"
        if (case.victim, case.blow) != ("driver", "killed") and (diary[-1]["released"] or diary[-1]["torques"].any()):
            yield "the rig was left powered"
        if case.blow == "killed" and not self.lockstep and not rtctl.status(self.logbook)["latched_fault"]:
            yield "no fault was latched"

    def _judge_logbook(self) -> Iterator[str]:
        if not exists(self.logbook):
            return
        status = rtctl.status(self.logbook)
        yield from (f"{key} were lost" for key, old in self._known.items() if status[key][: len(old)] != old)
        self._known = {key: status[key] for key in self._known}
        filed = {(trial["index"], trial["valid"]) for trial in status["trials"]}
        if not {(event["index"], event["valid"]) for event in self._events("trial")} <= filed:
            yield "a trial that was reported is missing"
        if not {event["active"] for event in self._events("decision")} <= {row["id"] for row in status["commands"]}:
            yield "a command that was reported is missing"
        if status["latched_fault"]:
            rtctl.reset(self.logbook)

    def _launch(self, trials: int) -> Any:
        """Forked from this process, which has loaded everything, so that a run starts in half the time."""
        (self.folder / DIARY).unlink(missing_ok=True)
        words = ["run", self.experiment, "--logbook", self.logbook, "--trials", trials]
        words.append("--lockstep" if self.lockstep else "--armed")
        service = multiprocessing.get_context("fork").Process(target=_serve, args=(words, self.folder / "said"))
        service.start()
        return service

    def _events(self, name: str) -> list[dict[str, Any]]:
        path = self.logbook / EVENTS
        events = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [event for event in events if event["event"] == name]

    def _said(self) -> str:
        return (self.folder / "said").read_text()


def _serve(words: list[Any], errors: Path) -> None:
    sys.stdout, sys.stderr = Path(os.devnull).open("w"), errors.open("w", buffering=1)  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), 2)
    sys.exit(cli.main(list(map(str, words))))


def _find_children(processes: dict[str, psutil.Process]) -> bool:
    with contextlib.suppress(psutil.Error):
        for child in processes["service"].children():
            processes |= {name: child for name, module in CHILDREN.items() if module in child.cmdline()}
    return CHILDREN.keys() <= processes.keys()


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _await(is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the run hung for {PATIENCE_S:g} s")
        time.sleep(0.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=17 * CHAIN)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, failures, slowest = np.random.default_rng(options.seed), 0, 0.0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PYTHONPATH"] = install(Path(scratch))
        os.environ["RTCTL_DEVICES"] = str(Path(scratch, "devices"))
        sys.path.append(scratch)
        rtctl.run(write_experiment(Path(scratch, "warm")), Path(scratch, "warm/logbook"), 1, in_process=True)
        for first in range(0, options.cases, CHAIN):
            chain = Chain(Path(scratch, str(first)), lockstep=first // CHAIN % 3 == 1)
            for number in range(first, min(first + CHAIN, options.cases)):
                span = 1.0 if chain.lockstep else 2.5  # a few trials, or the way to the start and one
                frozen_s = float(np.exp(random.uniform(np.log(0.02), np.log(2.0))))
                case = Case(*BLOWS[number % len(BLOWS)], random.random() < 0.1, random.uniform(0, span), frozen_s)
                problems = list(chain.suffer(case))
                print(number, "lockstep" if chain.lockstep else "real time", case, *problems or ["ok"], flush=True)
                failures += len(problems)
            problems = list(chain.conclude())
            print("resumed and replayed:", *problems or ["ok"], flush=True)
            failures, slowest = failures + len(problems), max(slowest, chain.slowest_orphan_s)
    print(f"{options.cases} cases, {failures} failures; the slowest orphan lived for {slowest:.2f} s")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
