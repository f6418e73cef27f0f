"""The tests that test_ros2.py runs in its namespace, against a real rclpy node."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from rtctl_drivers.devices.ros2.driver import Ros2
from rtctl_drivers.frames import Frame, sample_layout
from rtctl_safety.errors import InputError, RunError
from tests.drivers.devices.ros2.orders import order
from tests.support.emulators.ros2 import emulate

PATIENCE_S = 30.0
TARGET = np.array([0.1, 0.2, -0.3])
REFUSALS = [
    ({"names": {"base": "pan"}, "discovery_s": 5}, "gave 0 states of pan, .* it has base, elbow, finger, shoulder"),
    ({"joints": ["base", "shoulder", "elbow"]}, "which is shoulder, elbow, base"),
    ({"controller": "silent_controller"}, "does not tell its joints"),
]


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE_S
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def read(driver):
    sample = Frame(sample_layout(3, 3)).sample()
    return sample.readings["value"] if driver.read(sample) else None


def command_until(driver, command, is_done):
    wait_until(lambda: (read(driver), driver.write(command), is_done())[-1])


def refuse(config, words):
    with pytest.raises(InputError, match=words):
        Ros2(config)


def test_positions(tmp_path):
    _, robot = emulate("position", tmp_path)
    with robot, ThreadPoolExecutor(5) as pool:
        refusals = [pool.submit(refuse, order(**keys), words) for keys, words in REFUSALS]
        refusals.append(pool.submit(refuse, order(rate_hz=500), "comes at .* Hz, so rate_hz may be that at most"))
        effort = order("torque", controller="forward_position_controller")
        refusals.append(pool.submit(refuse, effort, "takes position commands, and the experiment gives effort"))
        with closing(Ros2(order())) as driver:
            assert "cyclonedds" not in sys.modules
            for _ in range(20):
                read(driver), driver.write(TARGET)
            assert not robot.data.qpos.any()  # before the release
            driver.release()
            command_until(driver, TARGET, lambda: np.allclose(robot.data.qpos, TARGET, atol=0.005))
            wait_until(lambda: (seen := read(driver)) is not None and np.allclose(seen, TARGET, atol=0.005))
            for refusal in refusals:
                refusal.result()

            driver._bridge.send_signal(signal.SIGSTOP)
            wait_until(lambda: read(driver) is None)  # and does not hang
            driver.write(-TARGET)
            time.sleep(order().watchdog_s)
            driver._bridge.send_signal(signal.SIGCONT)
            for _ in range(25):
                wait_until(lambda: read(driver) is not None)
            assert robot.data.qpos == pytest.approx(TARGET, abs=0.005)  # the old command was dropped

            for topic, words in (("commands", "another node also publishes"), ("states", "a second node publishes")):
                with pytest.raises(RunError, match=words):
                    wait_until(lambda topic=topic: (robot.intrude(topic), read(driver), False)[-1])
                driver.stop()

            driver._bridge.kill()
            wait_until(lambda: driver._bridge.poll() is not None)
            with pytest.raises(RunError, match="bridge to ROS"):
                read(driver)
        assert robot.data.qpos == pytest.approx(TARGET, abs=0.005)


def test_efforts_end_in_the_robots_own_timeout_when_the_link_is_cut(tmp_path):
    _, robot = emulate("effort", tmp_path)
    config, push = order("torque"), np.array([3.0, 0.0, 0.0])
    stated = {"controller": "silent_controller", "joints": ["shoulder", "elbow", "base"], "command_interface": "effort"}
    with robot, closing(Ros2(replace(config, settings=config.settings | stated))) as driver:
        driver.release()
        command_until(driver, push, lambda: robot.data.qvel[0] > 0.1 and (robot.data.qfrc_applied == push).all())
        robot.cut_cable()
        command_until(driver, push, lambda: read(driver) is None and abs(robot.data.qvel[0]) < 0.01)
