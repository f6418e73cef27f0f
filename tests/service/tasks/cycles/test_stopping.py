import numpy as np
import pytest

from rtctl.service.rig.live import Stopped
from rtctl.service.session.session import WearableSession
from rtctl.service.tasks.cycles.stride_book import StrideBook
from rtctl_drivers.frames import Drive
from rtctl_safety.errors import InputError, RunError
from tests.service.tasks.cycles.walks import PEAK, all_ticks, assert_replays, status, true_torque, walk, write_walk
from tests.support.walker import Walker, ankle_gait


def test_a_stop_at_any_phase_only_unloads_the_wearer():
    walker = Walker(ankle_gait(), 0)
    for phase_s in np.arange(0.01, 1.15, 0.06):
        torque = np.abs(walker.stop_at(phase_s))
        assert torque[0] < walker.gait.torque[round(1000 * phase_s)] + 3
        assert (np.diff(torque) <= 0).all()
        assert torque[150] < 1


@pytest.mark.parametrize(
    ("key", "words", "within_s"), [("press_stop_at_s", "pressed stop", 0.001), ("cut_stop_at_s", "silent", 0.031)]
)
def test_the_participants_stop_ends_the_walk_and_the_cut_stride_is_kept(tmp_path, key, words, within_s):
    with pytest.raises(RunError, match=words):
        walk(tmp_path, 9, {f"driver.{key}": 6.0})
    head = all_ticks(tmp_path)["sample"]["head"]
    assert 6 - 0.002 < head["time"][head["drive"] == Drive.DRIVING].max() <= 6 + within_s
    *whole, cut = status(tmp_path)["trials"]
    assert whole and all(trial["valid"] for trial in whole)
    assert not cut["valid"] and words in cut["reason"]
    assert_replays(tmp_path)


def test_the_participants_stop_acts_in_the_driver_host_while_the_loop_is_dead():
    walker = Walker(ankle_gait(), 0)
    walker.errors(1)
    now = walker.runner.run(500, linger=True)["sample"]["head"]["time"][-1]
    walker.device.plant.head.press_at = now + 0.0015
    walker.go_on_without_loop(1)
    assert walker.device.plant.head.released
    walker.go_on_without_loop(1)
    assert not walker.device.plant.head.released


def test_nothing_is_powered_until_the_stop_has_been_tried(tmp_path, monkeypatch):
    monkeypatch.setattr("rtctl.service.rig.live.STOP_TEST_S", 0.5)
    with pytest.raises(RunError, match="not pressed and released"):
        walk(tmp_path, 1, {"driver.press_stop_at_s": 0.2})
    assert (all_ticks(tmp_path)["sample"]["head"]["drive"] == Drive.OFF).all()


def test_a_stop_that_comes_just_before_arming_is_not_lost(tmp_path):
    def listener(event):
        if event["event"] == "arming":
            session.stop()

    with (
        pytest.raises(Stopped),
        WearableSession(write_walk(tmp_path), tmp_path / "book", in_process=True, listener=listener) as session,
    ):
        session.walk(3)
    assert (all_ticks(tmp_path)["sample"]["head"]["drive"] == Drive.OFF).all()


@pytest.mark.parametrize("after", [False, True])
def test_a_ctrl_c_while_a_stride_is_entered_neither_loses_nor_doubles_it(tmp_path, monkeypatch, after):
    enter, calls = StrideBook.enter, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) != 3:
            return enter(*arguments)
        if after:
            enter(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(StrideBook, "enter", interrupted)
    with pytest.raises(KeyboardInterrupt):
        walk(tmp_path, 9)
    trials = status(tmp_path)["trials"]
    assert sum(trial["valid"] for trial in trials) == 3
    assert len({trial["metrics"]["sequences"][0] for trial in trials}) == len(trials)
    assert_replays(tmp_path)


def test_a_stall_at_any_phase_is_ridden_out():
    gait = ankle_gait()
    for seed, ticks in enumerate(range(15, 1100, 25)):
        walker = Walker(gait, seed)
        walker.errors(1)
        walker.runner.run(ticks, linger=True)
        walker.runner._clock.tick += 16
        after = walker.runner.run(100, linger=True)
        assert not after["command"]["head"]["fault"]["code"].any()
        assert np.abs(true_torque(after) - after["command"]["targets"]["value"][:, 0]).max() < PEAK / 4


def test_a_torque_beyond_its_limit_is_called_a_torque(tmp_path):
    with pytest.raises(InputError, match="right_torque would reach a torque of"):
        walk(tmp_path, 1, {"limits.torque": [-30, 40]})
    with pytest.raises(RunError, match="right_torque would reach a torque of -"):
        walk(tmp_path, 9, {"limits.torque": [-11, 70], "driver.stiffness_scale": 1.5, "driver.command_delay_s": 0.012})
