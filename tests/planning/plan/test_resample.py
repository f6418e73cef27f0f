import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl.planning.plan.resample import Curve
from rtctl_safety.errors import InputError

FINE = np.linspace(0, 2, 4001)


def wave(time, order=0, size=0.5):
    return size * 4.0**order * np.sin(4 * time + 0.3 + order * np.pi / 2)


def curve(time, *columns, lowpass_hz=None):
    return Curve(np.array(time, float), np.column_stack(columns), ["rad"] * len(columns), lowpass_hz, 0.001)


def errors(found, size=0.5, times=FINE):
    """The largest in position, velocity and acceleration, each relative to its own peak."""
    tables = enumerate(found.at(times))
    return np.array([np.abs(table[:, 0] - wave(times, n, size)).max() / (size * 4**n) for n, table in tables])


@pytest.mark.parametrize("samples", [21, 41, 201, 2001])
def test_exact_samples_are_met_exactly(samples):
    time = np.linspace(0, 2, samples)
    found = curve(time, wave(time))
    assert found.departure < 1e-9
    assert (errors(found) < [1e-3, 0.02, 0.15]).all()


@pytest.mark.parametrize(("digits", "size"), [(6, 0.5), (4, 0.5), (3, 0.5), (3, 0.1), (9, 1e-4)])
def test_rounding_does_not_reach_the_acceleration(digits, size):
    time = np.linspace(0, 2, 2001)
    found = curve(time, wave(time, size=size).round(digits))
    assert found.departure < 10.0**-digits
    assert errors(found, size)[2] < 0.15


@pytest.mark.parametrize("noise", [1e-5, 1e-3])
def test_noise_does_not_reach_the_acceleration(noise):
    time = np.linspace(0, 2, 2001)
    found = curve(time, wave(time) + np.random.default_rng(0).normal(0, noise, len(time)))
    assert (errors(found) < [2 * noise, 0.02, 0.2]).all()


def test_uneven_times_are_taken_as_written():
    time = np.r_[0, np.sort(np.random.default_rng(0).uniform(0, 2, 150)), 2]
    assert (errors(curve(time, wave(time).round(6))) < [1e-5, 1e-3, 0.02]).all()


def test_an_encoder_that_flickers_at_rest_gives_a_joint_at_rest():
    time = np.linspace(0, 2, 2001)
    flicker = 1.2 + 1e-4 * (np.random.default_rng(0).random(len(time)) < 0.01)
    motion = curve(time, wave(time), flicker).at(FINE)
    assert np.abs(motion.accelerations[:, 1]).max() < 1e-9
    assert np.abs(motion.positions[:, 1] - 1.2).max() < 1e-4


@pytest.mark.parametrize(
    "detail", [lambda t: 2e-4 * np.sin(2 * np.pi * 40 * t), lambda t: 5e-4 * np.exp(-(((t - 1) / 0.01) ** 2))]
)
def test_small_real_detail_is_kept(detail):
    time = np.linspace(0, 2, 2001)
    found = curve(time, (wave(time) + detail(time)).round(6))
    assert np.abs(found.at(FINE).positions[:, 0] - wave(FINE) - detail(FINE)).max() < 1e-5


def test_a_joint_that_moves_little_beside_another_is_kept():
    time = np.linspace(0, 2, 2001)
    assert errors(curve(time, wave(time, size=1e-5), wave(time)), 1e-5).max() < 1e-3


def test_a_dwell_stays_still():
    time = np.linspace(0, 2, 101)
    positions = curve(time, np.clip(time, 0.5, 1.5)).at(FINE).positions[:, 0]
    assert np.abs(positions - np.clip(FINE, 0.5, 1.5))[np.abs(FINE - 1) >= 0.5].max() < 1e-12


@given(st.lists(st.tuples(st.floats(0.01, 2), st.integers(-5, 5)), min_size=2, max_size=8))
def test_waypoints_are_joined_smoothly_from_rest_to_rest_and_never_overshot(waypoints):
    steps, values = np.array(waypoints).T
    time = np.cumsum(steps) - steps[0]
    found = curve(time, values)
    for index in range(len(time) - 1):
        between = found.at(np.linspace(*time[index : index + 2], 50)).positions[:, 0]
        np.testing.assert_allclose(between[[0, -1]], values[index : index + 2], atol=1e-9)
        np.testing.assert_allclose(np.ptp(between), np.ptp(values[index : index + 2]), atol=1e-9)
    np.testing.assert_allclose(found.at(time - 1e-13), found.at(time + 1e-13), atol=1e-3)
    np.testing.assert_allclose(found.at(time[[0, -1]])[1:], 0, atol=1e-6)


def test_waypoints_on_the_way_are_passed_without_stopping():
    assert curve([0, 1, 2, 3], [0, 1, 2, 3]).at(np.array([1.0, 2.0])).velocities.min() > 0.9


def test_the_low_pass_takes_out_ripple_without_lag_and_says_how_much():
    time = np.linspace(0, 2, 1001)
    found = curve(time, wave(time) + 0.01 * np.sin(2 * np.pi * 50 * time), lowpass_hz=8)
    assert errors(found, times=FINE[600:-600]).max() < 2e-3
    assert errors(found)[0] < 2e-3
    assert found.departure == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("cutoff", [1e-9, 250])
def test_a_useless_cutoff_is_refused(cutoff):
    with pytest.raises(InputError, match="lowpass_hz"):
        curve(FINE, wave(FINE), lowpass_hz=cutoff)
