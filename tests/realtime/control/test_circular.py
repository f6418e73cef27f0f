"""Two legs, each with one channel, one command and a heel switch. A table lasts 1 s."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rtctl.realtime.control.circular import WITHDRAWN, advance_legs, begin_circle, look_up_legs, offer_tables
from rtctl.realtime.control.controller import ControllerState
from rtctl.realtime.control.plan import new_plan
from rtctl.realtime.control.settings import PACER, Source, timed_settings
from rtctl_safety.limits import blank_limits
from rtctl_safety.signals import SIGNAL

TICK, ROWS, FADE = 1 / 64, 8, 1 / 4
TABLE = np.array([0.0, 1, 4, 2, 0, -1, -3, -2])


class Walk:
    def __init__(self, follows_tempo=False, credit=100):
        legs = np.arange(2)
        self.settings = timed_settings(2, 2)._replace(
            pacers=np.array([(0, 0.5), (1, 0.5)], PACER), measured_groups=legs, command_groups=legs
        )
        head = self.settings.head
        head.source, head.table_rows, head.fade = Source.CYCLES, ROWS, FADE
        head.max_tempo_change, head.follows_tempo = 0.2, follows_tempo
        controller = ControllerState(blank_limits(2, 2), self.settings).controller
        self.circle, self.setpoint, self.now = controller.circle, controller.setpoint, 0.0
        self.plan = new_plan(2, 2, ROWS, ROWS)
        self.plan.head.step = self.plan.head.gain_step = 1 / ROWS
        begin_circle(self.circle, self.now - 0.25)  # or the first event would be taken for a bounce
        self.offer(TABLE, credit=credit)
        self.tick(0.0)

    def offer(self, table, legs=0b11, credit=100):
        head = self.plan.head
        self.plan.inputs["feedforward"], head.legs, head.level, head.credit = table[:, None], legs, 1.0, credit
        offer_tables(self.circle, self.plan)

    def tick(self, heel):
        self.now += TICK
        signals = np.zeros(2, SIGNAL)
        signals["value"], signals["time"] = heel, self.now
        advance_legs(self.settings, self.circle, self.plan, signals, self.now, TICK, True)
        look_up_legs(self.settings, self.circle, self.plan, TICK, self.setpoint)
        return self.setpoint.inputs["feedforward"].copy()

    def strides(self, count=1, ticks=64, strikes=(0,)):
        """The feedforward, by tick and leg, through the last of them."""
        return np.array([self.tick(float(at in strikes)) for _ in range(count) for at in range(ticks)])[-ticks:]


def played(table, ticks=64):
    return np.interp(np.arange(ticks) / ticks, np.arange(ROWS) / ROWS, table, period=1.0)


def assert_plays(feedforward, expected):
    """In the stride's second half, when the step at its start has been smoothed away."""
    half = len(expected) // 2
    assert_allclose(feedforward[half:], expected[half:], atol=1e-5)


def walking(**settings):
    walk = Walk(**settings)
    walk.strides(4)
    return walk


def test_a_steady_leg_plays_its_table_round_and_round():
    assert_plays(walking().strides()[:, 0], played(TABLE))


def test_assistance_waits_for_two_steady_cycles_and_then_fades_in():
    walk = Walk()
    assert not walk.strides().any() and not walk.strides().any()
    walk.strides(ticks=8)
    assert_allclose(walk.circle.legs["level"], 8 * TICK / FADE)


def test_a_new_table_is_taken_at_the_next_event_and_only_by_the_leg_that_it_names():
    walk = walking()
    walk.strides(ticks=16)
    walk.offer(2 * TABLE, legs=0b10)
    assert_allclose(walk.strides(ticks=48, strikes=())[16:, 1], played(TABLE)[32:], atol=1e-5)
    left, right = walk.strides().T
    assert_plays(left, played(TABLE))
    assert_plays(right, played(2 * TABLE))


@pytest.mark.parametrize("ticks", [54, 64, 74])
def test_neither_a_new_table_nor_an_early_or_late_event_makes_a_step(ticks):
    walk = walking()
    before = walk.strides(ticks=ticks)[-1]
    walk.offer(TABLE + 5)
    assert_allclose(walk.strides()[0], before)


def test_a_switch_that_bounces_begins_one_cycle():
    walk = walking()
    assert_plays(walk.strides(strikes=(0, 2, 4))[:, 0], played(TABLE))
    assert list(walk.circle.legs["cycle"]) == [5, 5]


def test_a_table_that_follows_the_tempo_is_stretched_to_the_stride():
    assert_plays(Walk(follows_tempo=True).strides(5, ticks=80)[:, 0], played(TABLE, 80) * 64 / 80)


def test_assistance_fades_when_the_events_stop():
    walk = walking()
    walk.strides(ticks=32, strikes=())
    assert_allclose(walk.strides(strikes=()), 0, atol=1e-6)


def test_assistance_ends_with_the_cycles_that_the_service_has_allowed():
    walk = walking(credit=5)
    assert_plays(walk.strides()[:, 0], played(TABLE))
    assert_plays(walk.strides()[:, 0], np.zeros(64))


def test_withdrawn_assistance_fades_within_the_cycle_and_stays_away():
    walk = walking()
    walk.strides(ticks=8)
    walk.offer(TABLE, credit=WITHDRAWN)
    assert_plays(walk.strides(ticks=56, strikes=())[:, 0], np.zeros(56))
    assert_allclose(walk.strides(3), 0, atol=1e-6)
