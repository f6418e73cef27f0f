import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rtctl.realtime.control.plan import Stage
from rtctl.realtime.control.settings import PULSE, timed_settings
from rtctl_safety.modes import Event, Mode
from tests.realtime.control.rigs import PUSHES, SETTLE, SLOPES, holding, ramps, still
from tests.safety.rigs import PERIOD


def since_settling(ticks):
    times = ticks["sample"]["head"]["time"]
    return times - times[0] - SETTLE


@pytest.mark.parametrize("elapsed", [PERIOD, 1.37 * PERIOD, 3 * PERIOD])
def test_the_setpoint_goes_by_the_clock_however_many_ticks_are_missed(elapsed):
    ticks = holding().play(ramps(), Event.RUN, elapsed=elapsed)
    phase = np.clip(since_settling(ticks), 0, 1)[:, None]
    assert_allclose(ticks["command"]["targets"]["value"], phase * SLOPES, atol=1e-12)
    assert_allclose(ticks["efforts"]["feedforward"], phase * PUSHES, atol=1e-12)
    assert ticks[-1]["trace"]["mode"] == Mode.HOLDING
    assert phase[-2] < phase[-1] == 1


def test_a_new_plan_is_blended_in_by_a_smooth_step():
    plan = still()
    plan.inputs["feedforward"] = 1.0
    ticks = holding().play(plan, Event.RUN)
    share = np.clip(1 + since_settling(ticks) / SETTLE, 0, 1)
    assert_allclose(ticks["efforts"]["feedforward"][:, 0], 3 * share**2 - 2 * share**3, atol=1e-12)


def test_the_stages_come_in_order_and_the_motion_includes_both_its_ends():
    ticks = holding().play(ramps(), Event.RUN)
    stages = ticks["trace"]["stage"]
    assert_array_equal(np.unique(stages), range(Stage.SETTLE, Stage.HOLD + 1))
    assert (np.diff(stages) >= 0).all()
    assert_array_equal(since_settling(ticks)[stages == Stage.MOTION][[0, -1]], [1 / 4, 3 / 4])


def test_a_hold_keeps_its_setpoint_while_the_plan_is_rewritten():
    loop = holding()
    loop.play(ramps(), Event.RUN)
    tick = loop.tick(still())
    assert_allclose(tick["command"]["targets"]["value"], SLOPES)
    assert_allclose(tick["efforts"]["feedforward"], PUSHES)


@pytest.mark.parametrize(("event", "is_trial"), [(Event.RUN, True), (Event.HOME, False)])
def test_pulses_are_timed_from_the_start_of_the_motion_and_only_in_a_trial(event, is_trial):
    spans = [(0.0, 0.125), (0.0625, 0.5)]
    ticks = holding(settings=timed_settings(3, 2)._replace(pulses=np.array(spans, PULSE))).play(ramps(), event)
    played = since_settling(ticks) - 1 / 4
    for bit, (start, end) in enumerate(spans):
        assert_array_equal(
            ticks["command"]["head"]["outputs"] >> bit & 1, is_trial & (start <= played) & (played < end)
        )
