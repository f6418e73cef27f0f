"""The controller alone: a test writes each sample by hand, and reads what one tick makes of it."""

import math

import numpy as np

from rtctl.realtime.control.controller import ControllerState
from rtctl.realtime.control.plan import new_plan
from rtctl.realtime.control.rerun import rerun
from rtctl_drivers.frames import Drive
from rtctl_safety.modes import Event, Mode
from tests.safety.rigs import PERIOD, leg

STEP, SETTLE = 1 / 8, 1 / 4
SLOPES, PUSHES = np.array([1 / 8, -1 / 16, 1 / 4]), np.array([1 / 2, -1 / 4])  # of targets and feedforward, a second


def ramps(trial=-1):
    """One second in which each target and each feedforward rises from zero. The motion is its middle half."""
    plan, times = new_plan(3, 2, rows=9, gain_rows=2), STEP * np.arange(9)[:, None]
    head = plan.head
    head.trial, head.step, head.gain_step, head.settle = trial, STEP, 1.0, SETTLE
    head.motion_start, head.motion_end, head.return_start = 1 / 4, 3 / 4, 7 / 8
    plan.targets["value"], plan.targets["rate"], plan.inputs["feedforward"] = times * SLOPES, SLOPES, times * PUSHES
    return plan


def still():
    plan = ramps()
    plan.targets[:], plan.inputs[:] = 0, 0
    return plan


class Loop:
    """Its rig is wherever the last tick aimed, plus `error`, and reports the last command as applied."""

    def __init__(self, limits=None, settings=None):
        self.state = ControllerState(limits or leg(), settings)
        self.last = np.zeros(1, self.state.layout)[0]

    def tick(self, plan, event=Event.NONE, *, error=0.0, rate=0.0, elapsed=PERIOD, drive=Drive.DRIVING):
        ticks = np.zeros(1, self.state.layout)
        sample, command = ticks["sample"], self.last["command"]
        sample["head"]["time"], sample["head"]["drive"] = command["head"]["time"] + elapsed, drive
        sample["readings"]["value"], sample["readings"]["rate"] = command["targets"]["value"] + error, rate
        sample["applied"], ticks["order"]["event"] = command["values"], event
        self.last = rerun(self.state, plan, ticks)[0]
        return self.last

    def play(self, plan, event, **sample):
        """Every tick of a move, up to the first of the hold."""
        ticks = [self.tick(plan, event, **sample)]
        while ticks[-1]["trace"]["mode"] in (Mode.HOMING, Mode.RUNNING):
            assert len(ticks) < math.ceil(2 / PERIOD), "the move does not end"
            ticks.append(self.tick(plan, **sample))
        return np.array(ticks)


def holding(**parts):
    loop = Loop(**parts)
    assert loop.play(still(), Event.ARM)[-1]["trace"]["mode"] == Mode.HOLDING
    return loop
