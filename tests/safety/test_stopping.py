import numpy as np
import pytest

from rtctl_safety.limits import Quantity, Stop
from rtctl_safety.stopping import begin_stop, idle_command, new_stopping, stop_command
from tests.safety.rigs import PERIOD, beyond, estimates, leg, only

POSE, APPLIED, SUPPORT = np.array([0.5, -0.25, 1.0]), np.array([6.0, -3.0]), np.array([2.0, 1.5])
STOP_TICKS, REST_TICKS = 64, 7  # 0.5 s, and the first count of ticks beyond 50 ms


def stopper(limits):
    """Trips at POSE. Returns a function that plays one tick of the stop."""
    stop = new_stopping(3, 2)
    stop.head.elapsed = stop.head.rested = stop.head.softened = 9.0  # left over from the stop before
    begin_stop(limits, stop, estimates(POSE), APPLIED, SUPPORT)

    def step(values=POSE, rates=0.0, elapsed=PERIOD):
        wanted = np.full(2, np.nan)
        return stop_command(limits, stop, estimates(values, rates), elapsed, APPLIED, wanted), wanted

    return step


def ticks_until_over(step, rates):
    return next(tick for tick in range(1, 200) if step(rates=rates(tick))[0])


@pytest.mark.parametrize(("stop", "base"), [(Stop.HOLD, SUPPORT), (Stop.DAMP, 0)])
def test_the_stop_is_a_spring_and_a_damper_about_the_pose_at_the_trip(stop, base):
    limits = leg(stop)
    step = stopper(limits)
    for offset, rates in np.random.default_rng(0).normal(size=(5, 2, 3)):
        expected = base - limits.stop_stiffness @ offset - limits.stop_damping @ rates
        np.testing.assert_allclose(step(POSE + offset, rates)[1], expected)


@pytest.mark.parametrize("firmness", [0.0, 0.25])
def test_a_softened_stop_has_less_bandwidth_and_the_same_damping_ratio(firmness):
    limits, stop, wanted = leg(), new_stopping(3, 2), np.zeros(2)
    begin_stop(limits, stop, estimates(POSE), APPLIED, SUPPORT)
    stop.head.softened = 1 - firmness
    stop_command(limits, stop, estimates(POSE + 1, 1.0), PERIOD, APPLIED, wanted)
    feedback = firmness**2 * limits.stop_stiffness + firmness * limits.stop_damping
    np.testing.assert_allclose(wanted, SUPPORT - feedback.sum(axis=1))


def test_a_fade_goes_straight_to_zero_and_never_resists():
    step = stopper(leg(Stop.FADE))
    for tick in range(1, STOP_TICKS + 5):
        over, wanted = step(POSE + 1, rates=tick > 20)
        np.testing.assert_array_equal(wanted, APPLIED * np.interp(tick, (0, STOP_TICKS), (1, 0)))
        assert over == (tick >= STOP_TICKS)


@pytest.mark.parametrize("stop", Stop)
@pytest.mark.parametrize("quantity", Quantity)
@pytest.mark.parametrize("index", [0, 1])
def test_a_fade_lets_go_at_once_of_a_motor_that_takes_a_speed(stop, quantity, index):
    limits = leg(stop)
    limits.commanded["quantity"][index] = quantity
    assert stopper(limits)()[0] == ((stop, quantity) == (Stop.FADE, Quantity.VELOCITY))


@pytest.mark.parametrize("stop", Stop)
@pytest.mark.parametrize(("quantity", "idle"), [(Quantity.POSITION, APPLIED[0]), (Quantity.VELOCITY, 0)])
def test_a_position_target_stays_and_a_velocity_goes_to_zero(stop, quantity, idle):
    limits = leg(stop)
    limits.commanded["quantity"][0] = quantity
    wanted = stopper(limits)(POSE + 1, 1.0)[1]
    assert wanted[0] == idle
    assert wanted[1] == stopper(leg(stop))(POSE + 1, 1.0)[1][1]
    idle_command(limits, APPLIED, wanted)
    assert wanted.tolist() == [idle, 0]


@pytest.mark.parametrize("channel", [0, 2])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_stop_ends_once_every_driven_joint_rests_or_time_is_up(channel, sign):
    edge = sign * leg().measured["rest_speed"][channel]
    for rate, ticks in ((edge, REST_TICKS), (beyond(edge), STOP_TICKS), (np.nan, STOP_TICKS)):
        assert ticks_until_over(stopper(leg()), lambda _, rate=rate: only(channel, rate)) == ticks


def test_a_swinging_passive_joint_does_not_prolong_the_stop():
    assert ticks_until_over(stopper(leg()), lambda _: only(1, 3.0)) == REST_TICKS


def test_the_turn_of_a_swing_is_not_rest():
    assert ticks_until_over(stopper(leg()), lambda tick: float(tick == 5)) == 5 + REST_TICKS
    assert not stopper(leg())(elapsed=0.0499)[0]
    assert stopper(leg())(elapsed=0.05)[0]


def test_holding_brings_a_loaded_mass_back_to_where_it_tripped():
    step, position, velocity = stopper(leg()), POSE.copy(), np.array([2.0, 0.0, -3.0])
    for _ in range(300):
        velocity[[2, 0]] += (step(position, velocity)[1] - SUPPORT) / 0.3 * PERIOD
        position += velocity * PERIOD
    np.testing.assert_allclose(position, POSE, atol=1e-4)
