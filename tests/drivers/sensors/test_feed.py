import numpy as np
import pytest
import zmq

import rtctl
from rtctl_drivers.frames import Frame
from rtctl_drivers.sensors.feed import MOST_FRAMES, listen, new_feed, place_reading, sensor_layout
from rtctl_safety.errors import InputError
from rtctl_safety.limits import SIGNAL_LIMITS, Role
from rtctl_safety.signals import SIGNAL
from tests.rigs import write_experiment


def unheard():
    return np.array([(0, -np.inf, 0)], SIGNAL)


@pytest.mark.parametrize("drift", [0, 5e-5, -5e-5])
def test_the_offset_of_a_drifting_clock_is_found_through_late_readings(drift):
    signals, errors = unheard(), []
    delays = np.random.default_rng(0).exponential(0.002, 6000)
    for time, delay in zip(np.arange(6000) / 50, delays, strict=True):
        place_reading(np.array([1e6 + time * (1 + drift), 1.0]), signals, time + delay)
        errors.append(signals["time"][0] - time)
    assert np.abs(errors[200:]).max() < 0.001


def test_a_repeated_earlier_or_broken_stamp_is_not_news():
    signals = unheard()
    for stamp, value in ((5.0, 1), (5.0, 2), (4.0, 3), (np.nan, 4), (np.inf, 5)):
        place_reading(np.array([stamp, value]), signals, float(value))
    assert signals[["value", "time"]].tolist() == [(1, 1)]


@pytest.mark.parametrize(("role", "seen"), [(Role.STOP, [0, 1]), (Role.LOGGED, [1, 1])])
def test_a_burst_hides_no_press_of_the_stop_and_a_flood_is_taken_in_part(role, seen):
    with zmq.Context() as context, context.socket(zmq.PAIR) as host, context.socket(zmq.PAIR) as sensor:
        host.bind("inproc://sensor")
        sensor.connect("inproc://sensor")
        frame, feed = Frame(sensor_layout(1)), new_feed(host, unheard(), np.array([(role, 0.1)], SIGNAL_LIMITS))
        for stamp, value in enumerate([1, 0] + [1] * 3 * MOST_FRAMES):
            frame.words.view(np.float64)[:] = stamp, value
            sensor.send(frame.message.tobytes())
        for value in seen:
            listen(feed, 100.0)
            assert feed.signals["value"][0] == value
        assert feed.reading[0] < 2 * MOST_FRAMES


@pytest.mark.parametrize(
    ("sensor", "words"),
    [
        ({"kind": "radar"}, "no sensor 'radar'"),
        ({"settings": {"file": "motion.csv", "speed": 2}}, "speed"),
        ({"settings": {"file": "nowhere.csv"}}, "nowhere.csv"),
        ({"channels": ["knee"]}, "knee"),
    ],
)
def test_check_refuses_a_sensors_own_bad_settings(tmp_path, sensor, words):
    sound = {"kind": "recording", "channels": ["shoulder"], "settings": {"file": "motion.csv"}}
    rtctl.check(write_experiment(tmp_path, {"sensors": [sound]}))
    with pytest.raises(InputError, match=words):
        rtctl.check(write_experiment(tmp_path, {"sensors": [sound | sensor]}))
