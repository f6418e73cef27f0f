"""Ends a run on mock hardware at a chosen moment, and judges whether the rig moved afterwards."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import rtctl
from rtctl import cli
from rtctl.cli.progress import Progress
from rtctl.realtime.control.plan import Stage
from rtctl.service.rig.processes import ProcessRig
from rtctl_safety.modes import Event, Mode
from tests.service.tasks.cycles.walks import PATIENT, write_walk
from tests.stations import write_patient
from tests.support.mock_hardware import read_diary

SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
ENDINGS = (*SIGNALS, "SIGQUIT", "SIGKILL", "hang-up", "rtctl stop")
PROMPTS = {"arming prompt": "Arm it", "update prompt": "update", "re-arming prompt": "Arm again"}
EVENTS = ("stop test", "cooling", "arming", "commissioning", "slowed run", "trial started", "trial", "decision", "rest")
STAGES = ("settle", "approach", "motion", "brake", "return")
WORN = ("commissioning", "motion", "rest", "re-arming prompt", "second stop test")
MOMENTS = (
    *("arming prompt", "update prompt", "outcome prompt", *EVENTS, *STAGES, "park", "console"),
    *(f"worn {moment}" for moment in WORN),
)
MOVES = (Event.ARM, Event.HOME, Event.RUN, Event.SWAP)
PARK, LOWEST = -1.0, 0.0  # rad: the lever swings between 0.3 and 0.6
ORDERS, STRUCK, PATIENCE_S = "orders.txt", "struck", 120.0


def write_case(folder: Path, moment: str) -> Path:
    person = {"participant.id": "P07", "protocol.max_trials": 99, "protocol.max_exposure_s": 999}
    person |= {"protocol.rest_s": 30 if moment.endswith("rest") else 0.5, "protocol.rest_every": 1}
    if moment.startswith("worn"):
        keys = {"driver.kind": "worn", "learning.ask_before_update": False, "limits.tracking_error": 100}
        return write_walk(folder, PATIENT | person | keys)
    keys = {"driver.kind": "bench", "learning.law": "pd", "limits.continuous_torque": 19, "stop.park": PARK}
    keys |= {"limits.endless_joints": ["shoulder"], "limits.homing_velocity": 1.0, "stop.input": "stop_button"}
    if moment == "outcome prompt":
        aim = {"site": "tool", "time_s": 0.3, "target": [-0.2], "sensitivity": [[1, 0, 0, 0, 0, 0]]}
        keys |= {"learning.outcome": aim}
    return write_patient(folder, person | keys)


class Ambush:
    """Runs the command in this process, ends it at `moment`, and notes each order that `rig` gets."""

    def __init__(self, experiment: Path, moment: str, ending: str, rig: Any = ProcessRig) -> None:
        self._experiment, self._moment, self._ending, self._rig = experiment, moment.removeprefix("worn "), ending, rig
        self._logbook, self._heard, self._struck = experiment.parent / "book", list[str](), False

    def run(self) -> int:
        self._terminal, keyboard = os.openpty()
        spies = [(self._rig, "order", self._on_order), (self._rig, "collect", self._on_ticks)]
        spies += [(Progress, "ask", self._on_question), (Progress, "__call__", self._on_event)]
        spies += [(Progress, "ask_outcome", self._on_outcome)]
        words: list[Any] = ["run", self._experiment, "--trials", 1 if self._moment == "park" else 3]
        with ExitStack() as stack:
            if self._ending != "hang-up":
                stack.callback(os.close, self._terminal)
            stack.enter_context(patch("sys.stdin", stack.enter_context(os.fdopen(keyboard))))
            for owner, name, spy in spies:
                stack.enter_context(patch.object(owner, name, _through(spy, getattr(owner, name))))
            if self._moment == "cooling":
                stack.enter_context(patch("rtctl.service.rig.device_record.Cooling.left_s", lambda _: 60.0))
            if self._moment == "stop test":  # or a quick participant would have passed it already
                stack.enter_context(patch("rtctl.service.rig.live.Live.awaits_stop_test", True))
            if self._moment == "console":
                words = ["console", self._experiment, "--no-browser"]
                threading.Thread(target=self._arm_at_the_console, daemon=True).start()
            return cli.main([*map(str, words), "--logbook", str(self._logbook)])

    def _strike(self) -> None:
        if self._struck:
            return
        self._struck = True
        if self._ending == "rtctl stop":  # from a thread, as the stop interrupts the main one
            threading.Thread(target=self._stop).start()
            return
        self._note(STRUCK)
        if self._ending == "Ctrl-D":
            os.write(self._terminal, b"\x04")
            return
        if self._ending == "hang-up":
            os.close(self._terminal)
        os.kill(os.getpid(), signal.SIGHUP if self._ending == "hang-up" else signal.Signals[self._ending])

    def _stop(self) -> None:
        with suppress(rtctl.RunError):  # the run may end before it has answered
            rtctl.stop(self._logbook)
        self._note(STRUCK)
        if self._moment == "console":  # which outlives a stop
            os.kill(os.getpid(), signal.SIGINT)

    def _note(self, line: str) -> None:
        with (self._experiment.parent / ORDERS).open("a") as file:
            print(line, file=file)

    def _on_order(self, real: Any, rig: Any, event: Event, *plan: Any) -> None:
        self._note(event.name)
        real(rig, event, *plan)

    def _on_ticks(self, real: Any, rig: Any) -> Any:
        trace = (ticks := real(rig))["trace"]
        stages = {Stage(stage).name.lower() for stage in set(trace["stage"][trace["mode"] == Mode.RUNNING])}
        is_parking = "decision" in self._heard and (trace["mode"] == Mode.HOMING).any()
        if self._moment in stages or (self._moment == "park" and is_parking):
            self._strike()
        return ticks

    def _on_event(self, real: Any, progress: Progress, event: dict[str, Any]) -> None:
        real(progress, event)
        name = f"second {event['event']}" if event["event"] in self._heard else event["event"]
        self._heard.append(name)
        if name == self._moment:
            self._strike()

    def _on_question(self, real: Any, progress: Progress, question: str) -> bool:
        if PROMPTS.get(self._moment, "\0") in question:
            threading.Timer(0.05, self._strike).start()
        else:
            os.write(self._terminal, b"y\n")
        return real(progress, question)

    def _on_outcome(self, real: Any, *arguments: Any, **count: int) -> Any:
        threading.Timer(0.05, self._strike).start()
        return real(*arguments, **count)

    def _arm_at_the_console(self) -> None:
        while not self._struck:
            time.sleep(0.5)
            with suppress(rtctl.RunError), rtctl.Client(self._logbook) as rig:
                rig.do("take_control")
                rig.do("arm")
                if rig.wait()["mode"] == "holding":
                    self._strike()


def _through(spy: Any, real: Any) -> Any:
    return lambda *arguments, **options: spy(real, *arguments, **options)


def judge(folder: Path, moment: str) -> Iterator[str]:
    """Yields whatever went wrong, from the orders and from the true plant's diary."""
    orders, diary = (folder / ORDERS).read_text().split() if (folder / ORDERS).exists() else [], read_diary(folder)
    if STRUCK not in orders:
        yield "the moment never came"
    elif moves := [name for name in orders[orders.index(STRUCK) + 1 :] if Event[name] in MOVES]:
        yield f"it went on to order {', '.join(moves)}"
    if len(diary) and moment != "park" and diary["positions"].min() < LOWEST:
        yield f"the lever went to {diary['positions'].min():.2f} rad"
    if len(diary) and diary["released"][-1]:
        yield "the rig was left powered"
