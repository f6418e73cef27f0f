import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_safety.faults import NO_CHANNEL, Fault, clear
from rtctl_safety.monitor import (
    READING,
    TARGET,
    check_motion,
    check_tracking,
    forget_targets,
    new_monitor,
    observe,
    spend_heat,
    stopping_position,
)
from tests.safety.rigs import (
    NO_FAULT,
    NOT_FINITE,
    PERIOD,
    REACTION,
    WATCHDOG,
    assert_fault,
    beyond,
    estimates,
    leg,
    new_fault,
    on_a_slide,
    only,
)

COUNT = 2.0**-12  # of an encoder
each_joint = pytest.mark.parametrize("channel", range(3))
each_way = pytest.mark.parametrize("sign", [1, -1])


class Watch:
    """A monitor and its clock. Each method returns the latched fault."""

    def __init__(self, time=0.0):
        self.limits, self.monitor, self.time = leg(), new_monitor(3, 2), time - PERIOD
        self.fault, self.estimates = self.monitor.head.fault, self.monitor.estimates

    def see(self, values=0.0, rates=math.nan, ages=0.0, after=PERIOD, powered=True):
        readings = np.zeros(3, READING)
        readings["value"], readings["rate"], readings["age"] = values, rates, ages
        self.time += after
        observe(self.limits, self.monitor, self.time, readings, powered)
        return self.fault

    def aim(self, values, rates=0.0, age=0.0):
        targets = np.zeros(3, TARGET)
        targets["value"], targets["rate"] = values, rates
        check_tracking(self.limits, self.estimates, targets, age, self.fault)
        return self.fault

    def apply(self, commands, seconds, powered=True):
        self.monitor.head.elapsed = seconds
        spend_heat(self.limits, self.monitor, np.array(commands, float), powered)
        return self.fault


def watching(values=0.0):
    watch = Watch()
    watch.see(values)
    forget_targets(watch.estimates)
    return watch


def motion_fault(values, rates, limits=None):
    fault = new_fault()
    check_motion(limits or leg(), estimates(values, rates), fault)
    return fault


def test_the_first_sample_may_come_at_any_time_and_place():
    watch = Watch(time=1e6)
    assert watch.see((1, 2, 3)).item() == NO_FAULT
    assert watch.estimates[["value", "rate", "known"]].tolist() == [(1, 0, 1), (2, 0, 1), (3, 0, 1)]
    assert (watch.monitor.head.started, watch.monitor.head.elapsed) == (1, PERIOD)


@pytest.mark.parametrize("measured", [False, True])
def test_the_velocity_estimate_lags_the_measured_velocity_or_else_the_differences(measured):
    watch, speeds = watching(0.5), np.array([1.0, -2.0, 3.0])
    for tick in range(1, 10):
        watch.see(0.5 + speeds * tick * PERIOD, 2 * speeds if measured else math.nan)
        np.testing.assert_allclose(watch.estimates["rate"], (1 + measured) * speeds * (1 - 0.75**tick))
    assert watch.fault.item() == NO_FAULT


def test_a_late_sample_counts_for_its_real_interval():
    watch = watching()
    watch.see(6 * PERIOD, after=3 * PERIOD)
    assert watch.estimates["rate"].tolist() == [1, 1, 1]
    assert watch.monitor.head.elapsed == 3 * PERIOD


def test_a_gap_is_a_fault_beyond_the_watchdog():
    assert watching().see(after=WATCHDOG).item() == NO_FAULT
    assert_fault(watching().see(after=beyond(WATCHDOG)), Fault.GAP, NO_CHANNEL, beyond(WATCHDOG), WATCHDOG)


@pytest.mark.parametrize("step", [0.0, -PERIOD, *NOT_FINITE])
def test_a_clock_that_does_not_advance_is_a_fault_and_its_sample_is_ignored(step):
    watch = watching()
    watch.see(after=2 * PERIOD)
    assert_fault(watch.see(0.01, after=step), Fault.CLOCK, NO_CHANNEL, 2 * PERIOD + step, 2 * PERIOD)
    assert (watch.monitor.head.time, watch.monitor.head.elapsed) == (2 * PERIOD, PERIOD)
    assert not watch.estimates["value"].any()


@each_joint
@each_way
def test_a_reading_is_stale_beyond_the_watchdog(channel, sign):
    assert watching().see(ages=only(channel, sign * WATCHDOG)).item() == NO_FAULT
    for age in (beyond(sign * WATCHDOG), math.nan):
        assert_fault(watching().see(ages=only(channel, age)), Fault.STALE, channel, age, WATCHDOG)


@each_joint
@each_way
@pytest.mark.parametrize("ticks", [1, 4])
def test_a_jump_is_what_full_speed_cannot_explain_and_it_is_not_taken_for_speed(channel, sign, ticks):
    limit, elapsed = leg().measured[channel], ticks * PERIOD
    allowed = limit.jump + limit.speed * elapsed
    for key, scale, others in (("values", 1, 0.0), ("rates", 1 / elapsed, math.nan)):
        edge, watch = sign * allowed, watching()
        assert watching().see(**{key: only(channel, edge * scale, others)}, after=elapsed).item() == NO_FAULT
        watch.see(**{key: only(channel, beyond(edge) * scale, others)}, after=elapsed)
        assert_fault(watch.fault, Fault.JUMP, channel, beyond(edge), allowed)
        assert not watch.estimates["rate"].any()


def test_a_sound_velocity_does_not_excuse_a_jump():
    assert watching().see(only(1, 1.0), rates=0.0).code == Fault.JUMP


@each_joint
@pytest.mark.parametrize("bad", NOT_FINITE)
def test_a_reading_that_is_not_finite_is_a_fault_and_leaves_no_trace(channel, bad):
    watch = watching(0.5)
    assert_fault(watch.see(only(channel, bad, 0.5)), Fault.BAD_READING, channel, bad, 0)
    assert watch.estimates["value"].tolist() == [0.5] * 3
    clear(watch.fault)
    assert watch.see(only(channel, -1.0, 0.5)).item() == NO_FAULT  # it may have been moved meanwhile
    assert not watch.estimates["rate"].any()


@each_way
def test_an_infinite_velocity_is_not_taken_for_an_unmeasured_one(sign):
    assert_fault(watching().see(rates=only(1, sign * math.inf)), Fault.BAD_READING, 1, sign * math.inf, 0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflow_does_not_stay_in_the_velocity_estimate():
    watch = watching()
    watch.limits.measured["speed"] = math.inf
    assert_fault(watch.see(only(2, 1e308)), Fault.BAD_READING, 2, math.inf, 0)
    assert not watch.estimates["rate"].any()


def fault_after_standing_still(steps, end=0.0, ticks=5):
    """The knee's reading takes `steps` to `end`, and then repeats itself."""
    path = end - np.cumsum([0, *steps[::-1]])[::-1]
    watch = watching(only(1, path[0]))
    for value in [*path[1:], *ticks * [end]]:
        watch.see(only(1, value))
    return watch.fault


@each_way
def test_a_lively_reading_that_stands_still_for_a_watchdog_period_is_stale(sign):
    steps = sign * COUNT * np.array([40, 1, 0, 40, 40])
    assert fault_after_standing_still(steps, ticks=4).item() == NO_FAULT
    assert_fault(fault_after_standing_still(steps), Fault.STALE, 1, 5 * PERIOD, WATCHDOG)


@pytest.mark.parametrize("end", [0.0, 1.0, -3.0])
def test_lively_means_steps_of_more_than_sixteen_counts_and_more_than_rounding(end):
    edge = 16 * COUNT + 2 * np.finfo(np.float32).eps.item() * (1 + abs(end))
    assert fault_after_standing_still([COUNT, edge], end).item() == NO_FAULT
    assert fault_after_standing_still([COUNT, edge + 2**-40], end).code == Fault.STALE


def test_a_reading_may_slow_to_rest_but_one_small_step_is_not_that():
    assert fault_after_standing_still(COUNT * np.array([64, 32, 16, 4, 1])).item() == NO_FAULT
    assert fault_after_standing_still(COUNT * np.array([32, 1])).item() == NO_FAULT
    assert fault_after_standing_still(COUNT * np.array([34, 1])).code == Fault.STALE


def test_an_unpowered_rig_may_be_moved_and_unplugged():
    watch = watching()
    for sample in ({"values": 1.0}, {"values": math.nan}, {"ages": 1.0}, {"after": 1.0}, {"after": 0.0}):
        assert watch.see(**sample, powered=False).item() == NO_FAULT


@each_joint
@each_way
def test_the_velocity_limit(channel, sign):
    speed, middle = leg().measured["speed"][channel], 0.5
    assert motion_fault(middle, only(channel, sign * speed)).item() == NO_FAULT
    rate = beyond(sign * speed)
    assert_fault(motion_fault(middle, only(channel, rate)), Fault.VELOCITY, channel, rate, speed)


@each_joint
@pytest.mark.parametrize("end", ["lower", "upper"])
def test_the_position_limit_counts_the_way_to_a_stop(channel, end):
    limit = leg().measured[channel]
    edge, rate = limit[end], math.copysign(2.0, limit[end])
    last_chance = edge - rate * REACTION - rate / limit.braking
    assert motion_fault(only(channel, edge), 0.0).item() == NO_FAULT
    assert motion_fault(only(channel, last_chance), only(channel, rate)).item() == NO_FAULT
    late = motion_fault(only(channel, last_chance + rate / 1024), only(channel, rate))
    assert_fault(late, Fault.POSITION, channel, edge + rate / 1024, edge)
    returning = motion_fault(only(channel, beyond(edge)), only(channel, -rate))
    assert_fault(returning, Fault.POSITION, channel, beyond(edge), edge)


@pytest.mark.parametrize("velocity", [-3.0, 0.0, 0.7])
def test_the_stopping_position_is_where_coasting_and_braking_end(velocity):
    time = np.linspace(0, 2, 20_001)
    speed = np.clip(abs(velocity) - 5.0 * (time - 0.1), 0, abs(velocity))
    expected = 1.5 + np.sign(velocity) * np.trapezoid(speed, time)
    assert stopping_position(1.5, velocity, 0.1, 5.0) == pytest.approx(expected, abs=1e-6)


def test_a_site_that_heads_for_a_wall_trips_before_it_gets_there():
    limits = on_a_slide(leg(), 0)
    assert motion_fault(only(1, 0.375), only(1, -2.0), limits).item() == NO_FAULT
    assert_fault(motion_fault(only(1, 0.375), only(1, 2.0), limits), Fault.WORKSPACE, 0, 0.625, 0.5)


@pytest.mark.parametrize("name", ["lower", "upper", "speed", "braking", "tracking", "jump", "frozen"])
def test_a_limit_that_is_nan_allows_nothing(name):
    watch = watching()
    watch.limits.measured[name][1] = math.nan
    for _ in range(2):
        watch.see()
        watch.aim(0.0)
        check_motion(watch.limits, watch.estimates, watch.fault)
    assert watch.fault.code != Fault.NONE
    assert watch.fault.channel == 1


@each_joint
@each_way
def test_the_tracking_limit(channel, sign):
    limit = leg().measured["tracking"][channel]
    assert watching(1.0).aim(1 + only(channel, sign * limit)).item() == NO_FAULT
    for error in (sign * (limit + 2**-40), math.nan):
        assert_fault(watching(1.0).aim(1 + only(channel, error)), Fault.TRACKING, channel, error, limit)


def test_an_old_target_is_carried_forward_at_its_rate():
    assert watching(1.0).aim(0.0, rates=8.0, age=0.125).item() == NO_FAULT


@each_joint
@each_way
def test_a_reading_is_frozen_once_its_target_has_left_it_behind(channel, sign):
    watch, limit, start = watching(), leg().measured["frozen"][channel], 1 / 64
    for moved in (0, limit / 2, limit):
        watch.see()
        assert watch.aim(start + only(channel, sign * moved)).item() == NO_FAULT
    watch.see()
    moved = sign * (limit + 2**-40)
    assert_fault(watch.aim(start + only(channel, moved)), Fault.FROZEN, channel, moved, limit)


def test_a_reading_that_says_it_is_old_is_called_stale_not_frozen():
    watch = watching()
    watch.aim(0.0)
    watch.see(ages=1.0)
    assert watch.aim(0.25).code == Fault.STALE


def test_a_coarse_encoder_that_follows_is_not_frozen():
    watch = watching()
    for target in np.arange(0, 0.5, 1 / 256):
        watch.see(np.floor(target * 32) / 32)
        assert watch.aim(target).item() == NO_FAULT


def test_a_forgotten_target_does_not_count_against_the_next():
    watch = watching()
    watch.aim(0.0)
    forget_targets(watch.estimates)
    assert watch.aim(0.25).item() == NO_FAULT


def test_heat_is_the_integral_of_the_square_beyond_the_continuous_rating():
    watch = Watch()
    for _ in range(4):
        assert watch.apply((-5, 3), 1 / 16).item() == NO_FAULT
    assert watch.monitor.heat.tolist() == [(25 - 9) / 4 / 8, (9 - 4) / 4 / 4]
    assert watch.monitor.head.hottest == 0.5
    watch.apply((3, -2), 100.0)
    assert watch.monitor.heat.tolist() == [0.5, 0.3125]
    watch.apply((0, 0), 0.25)
    assert (*watch.monitor.heat, watch.monitor.head.hottest) == (0.21875, 0.0625, 0.21875)


def test_a_long_rest_earns_no_more_than_a_cold_motor():
    watch = Watch()
    watch.apply((0, 0), 100.0)
    assert (*watch.monitor.heat, watch.monitor.head.hottest) == (0, 0, 0)


def test_heat_trips_with_a_tenth_of_the_budget_left_and_only_when_powered():
    assert Watch().apply((5, 0), 0.4499).item() == NO_FAULT
    assert_fault(Watch().apply((5, 0), 0.45), Fault.HEAT, 2, 0.9, 0.9)
    watch = Watch()
    assert watch.apply((5, 0), 0.5, powered=False).item() == NO_FAULT
    assert watch.apply((3, 0), PERIOD).code == Fault.HEAT


def test_a_command_with_no_rating_has_no_budget_and_its_neighbour_keeps_its_own():
    watch = Watch()
    watch.limits.commanded["continuous"][0] = watch.limits.commanded["heat"][0] = math.inf
    assert_fault(watch.apply((20, 4), 1.0), Fault.HEAT, 0, 3.0, 0.9)
    assert watch.monitor.heat[0] == 0


@pytest.mark.parametrize("bad", NOT_FINITE)
def test_unknown_heat_counts_as_all_of_it_and_then_cools(bad):
    watch = Watch()
    watch.apply((0, 4), 1.0, powered=False)
    assert watch.apply((bad, bad), PERIOD).code == Fault.HEAT
    assert watch.monitor.heat.tolist() == [1, 3]
    watch.apply((0, 0), 10.0)
    assert not watch.monitor.heat.any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats(), st.floats() | st.just(PERIOD)), max_size=6))
def test_estimates_stay_finite_whatever_is_read(samples):
    watch = watching()
    watch.limits.measured["speed"][0] = math.inf
    for sample in samples:
        watch.see(*sample)
        assert np.isfinite([watch.estimates["value"], watch.estimates["rate"]]).all()
        assert 0 < watch.monitor.head.elapsed < math.inf
        assert watch.fault.code != Fault.NONE or np.isfinite([sample[0], *sample[2:]]).all()
