import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rtctl_drivers.frames import Drive, Request
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode
from tests.realtime.control.rigs import Loop, holding, ramps, still
from tests.safety.rigs import PERIOD, leg


def fault_of(tick):
    return tick["command"]["head"]["fault"]["code"]


def test_the_command_is_the_feedforward_plus_the_gains_times_the_error():
    plan, error, rate = still(), np.array([0.01, -0.02, 0.03]), np.array([0.1, 0.2, -0.3])
    plan.gains[:], plan.inputs["feedforward"] = np.random.default_rng(0).uniform(-1, 1, (2, 6)), (0.5, -0.25)
    last = holding().play(plan, Event.RUN, error=error, rate=rate)[-1]
    feedback = -plan.gains[0] @ np.r_[error, rate]
    assert_allclose(last["efforts"]["feedback"], feedback)
    assert_allclose(last["command"]["values"]["value"], feedback + np.array([0.5, -0.25]))


def test_no_command_passes_the_limits_on_torque_or_on_its_rate():
    plan, cool = still(), leg()
    limits = cool.commanded
    limits["heat"] = 1e6
    plan.inputs["feedforward"] = 1000, -1000
    loop = holding(limits=cool)
    ticks = np.array([loop.tick(plan, Event.RUN), *(loop.tick(plan) for _ in range(24))])
    commands = ticks["command"]["values"]["value"]
    assert_array_equal(commands[-1], [limits["upper"][0], limits["lower"][1]])
    assert_allclose(
        np.abs(np.diff(commands, axis=0)).max(axis=0), [limits["rise"][0] * PERIOD, limits["fall"][1] * PERIOD]
    )
    assert ticks[-1]["trace"]["limited"]


@pytest.mark.parametrize("event", sorted(set(Event) - {Event.ARM}))
def test_only_arming_powers_the_rig(event):
    tick = Loop().tick(ramps(), event, drive=Drive.OFF)
    assert (tick["trace"]["mode"], tick["command"]["head"]["request"]) == (Mode.DISABLED, Request.IDLE)


def test_arming_begins_from_the_torque_that_the_device_already_has():
    loop = Loop()
    loop.last["command"]["values"]["value"] = 2.0, -1.5
    first = loop.tick(ramps(), Event.ARM, drive=Drive.OFF)
    assert first["command"]["head"]["request"] == Request.PRELOAD
    assert_array_equal(first["command"]["values"]["value"], [2.0, -1.5])


def test_a_plan_that_begins_away_from_the_rig_is_not_played():
    plan = ramps()
    plan.targets["value"][:, 1] += 0.1
    tick = holding().tick(plan, Event.RUN)
    assert (fault_of(tick), tick["command"]["head"]["request"]) == (Fault.START_POSE, Request.STOP)
    assert not tick["command"]["targets"]["value"].any()


@pytest.mark.parametrize(
    ("sample", "fault"),
    [({"rate": math.inf}, Fault.BAD_READING), ({"error": 0.2}, Fault.JUMP), ({"elapsed": 0.1}, Fault.GAP)],
)
def test_a_bad_sample_stops_the_rig_in_that_tick_and_only_a_reset_clears_it(sample, fault):
    loop, plan = holding(), still()
    tick = loop.tick(plan, **sample)
    assert (fault_of(tick), tick["command"]["head"]["request"]) == (fault, Request.STOP)
    for event in (Event.NONE, Event.ARM, Event.RUN):
        tick = loop.tick(plan, event, drive=Drive.OFF)
        assert (fault_of(tick), tick["trace"]["mode"]) == (fault, Mode.FAULTED)
    tick = loop.tick(plan, Event.RESET, drive=Drive.OFF)
    assert (fault_of(tick), tick["trace"]["mode"]) == (Fault.NONE, Mode.DISABLED)


def test_the_snapshot_holds_all_that_one_tick_leaves_for_the_next():
    loop, copy, plan = holding(), Loop(), ramps(trial=3)
    plan.gains[:] = 0.5
    for event in [Event.RUN] + [Event.NONE] * 20:
        loop.tick(plan, event, rate=0.1)
    copy.state.snapshot[:], copy.last = loop.state.snapshot, loop.last
    assert copy.play(plan, Event.NONE).tobytes() == loop.play(plan, Event.NONE).tobytes()
