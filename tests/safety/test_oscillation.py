"""The ankle's feedback, whose range is 30 wide, swings as each test says. So does its velocity error, in proportion."""

import numpy as np
import pytest

from rtctl_safety.faults import Fault
from rtctl_safety.monitor import TARGET
from rtctl_safety.oscillation import EFFORT, check_oscillation, new_watch
from tests.safety.rigs import PERIOD, estimates, leg, new_fault

ANKLE, WIDE = 2, 7.5


def zigzag(sizes, ticks=4):
    """Swings of these sizes, up and down in turn, each lasting `ticks`."""
    turns = np.r_[0, np.cumsum(np.asarray(sizes, float) * (-1) ** np.arange(len(sizes)))]
    times = np.r_[0, np.cumsum(np.broadcast_to(ticks, len(sizes)))]
    return np.interp(np.arange(times[-1] + 1), times, turns)


def verdict(feedback, *, speed=0.1, fed=(0, 0), steered=(0, 0), grain=0.0, watch=None, calls=1):
    """The first fault and its tick. Velocity error, feedforwards and target rates are multiples of the feedback."""
    limits, watch, fault = leg(), watch or new_watch(2), new_fault()
    efforts, targets = np.zeros(2, EFFORT), np.zeros(3, TARGET)
    for tick, value in enumerate(feedback):
        efforts["feedback"], efforts["feedforward"] = (value, 0), value * np.array(fed)
        targets["rate"][[ANKLE, 0]] = value * np.array(steered)
        measured = estimates(0.0, targets["rate"] - (0, 0, speed * value))
        measured["grain"] = grain
        for _ in range(calls):
            fault = new_fault()
            check_oscillation(limits, watch, tick * PERIOD, efforts, measured, targets, fault)
        if fault.code:
            return fault, tick
    return None


@pytest.mark.parametrize("calls", [1, 2])
@pytest.mark.parametrize("ticks", [4, 40])
def test_growth_trips_within_the_first_wide_swing_and_names_joint_and_frequency(ticks, calls):
    fault, tick = verdict(zigzag([0.5, 3, 16, 80], ticks), calls=calls)
    assert 2 * ticks < tick <= 3 * ticks
    assert (fault.code, fault.channel, fault.value) == (Fault.OSCILLATION, ANKLE, 64 / ticks)


@pytest.mark.parametrize("growth", [1.05, 1.2, 1.5, 2, 4, 10])
@pytest.mark.parametrize("ticks", [3, 10, 30])
def test_any_growth_trips_before_the_drive_saturates_twice(growth, ticks):
    phase = np.arange(round(ticks * (3 + np.log(3000) / np.log(growth)))) / ticks
    wave = 0.01 * growth**phase * np.sin(np.pi * phase)
    wave = wave[np.argmax(np.abs(wave) > 1) :] if growth < 1.1 else wave
    _, tick = verdict(wave)
    assert np.abs(wave[: max(0, tick - ticks)]).max() < 20


@pytest.mark.parametrize(("size", "count", "trips"), [(WIDE, 9, True), (WIDE, 8, False), (0.99 * WIDE, 40, False)])
def test_a_limit_cycle_trips_after_eight_wide_swings(size, count, trips):
    assert bool(verdict(zigzag(count * [size]))) == trips


@pytest.mark.parametrize(("speed", "trips"), [(3.0, True), (2.99, False)])
def test_a_swing_is_also_wide_if_the_joint_is_fast(speed, trips):
    assert bool(verdict(zigzag(20 * [1.0]), speed=speed)) == trips


@pytest.mark.parametrize(("least", "trips"), [(30, True), (29, False)])
def test_swings_from_limit_to_limit_need_no_rhythm(least, trips):
    assert bool(verdict(zigzag(3 * [60, 60, least, least], 6 * [4, 12]))) == trips


def test_noise_does_not_hide_a_slow_oscillation_and_is_none_itself():
    noise = np.random.default_rng(0).normal(0, 0.4, 2001)
    assert verdict(zigzag(20 * [10], 100) + noise) and not verdict(noise)


@pytest.mark.parametrize(
    "feedback",
    [
        zigzag(30 * 0.95 ** np.arange(60)),
        zigzag([*10 * [1], 1.3, 25, 5]),
        zigzag([0.5, 3, 16], [4, 4, 40]),
        zigzag([0.5, 3, 16], [40, 4, 4]),
        zigzag([3, 6, 12]),
        zigzag([0.5, 15, 18, 3]),
        zigzag(20 * [10], 10 * [4, 12]),
    ],
    ids=["ringing", "a knock", "a slow push", "no rhythm", "little growth", "a push and its end", "stick and slip"],
)
def test_what_a_stable_loop_does_is_no_oscillation(feedback):
    assert not verdict(feedback)


@pytest.mark.parametrize("feedback", [zigzag([0.5, 3, 16]), zigzag(20 * [10])], ids=["growing", "lasting"])
@pytest.mark.parametrize(
    ("cause", "enough"),
    [("fed", (1 / 3, 0)), ("fed", (0, 0.4 / 3)), ("steered", (0.1 / 1.5, 0)), ("steered", (0, 0.1 / 2.25))],
)
def test_swings_that_the_plan_of_any_joint_accounts_for_are_none_either(feedback, cause, enough):
    assert not verdict(feedback, **{cause: 1.01 * np.array(enough)})
    assert verdict(feedback, **{cause: 0.99 * np.array(enough)})


@pytest.mark.parametrize(("counts", "trips"), [(2.9, False), (3.1, True)])
def test_nor_is_the_rounding_of_a_coarse_encoder(counts, trips):
    assert bool(verdict(zigzag(20 * [10]), grain=4 * PERIOD / counts)) == trips


@pytest.mark.parametrize(("size", "trips"), [(29, False), (30, True)])
def test_nor_is_chatter_from_tick_to_tick_unless_it_spans_the_whole_range(size, trips):
    assert bool(verdict(zigzag(40 * [size], 1))) == trips


def test_a_watch_that_begins_afresh_forgets():
    watch = new_watch(2)
    assert verdict(zigzag(9 * [10]), watch=watch)
    watch.head.started = 0
    assert not verdict(zigzag(8 * [10]), watch=watch)
