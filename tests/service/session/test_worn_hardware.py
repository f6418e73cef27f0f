"""A wearable that declares itself real keeps the rules of all hardware."""

from contextlib import nullcontext

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl.cli import main
from rtctl_drivers.frames import Drive
from rtctl_safety.modes import Event
from tests.service.session.test_hardware import SteppedBench, real  # noqa: F401
from tests.service.tasks.cycles.walks import PEAK, TWO_LEGS, all_ticks, assert_replays, pushes, true_torque, write_walk
from tests.support.mock_hardware import Worn
from tests.support.walker import MODEL_FREE, Walker, ankle_gait

PERSON = {"participant.id": "P07", "protocol.max_trials": 30, "protocol.max_exposure_s": 99}
RESTS = {"protocol.rest_s": 0.3, "protocol.rest_every": 2}
STANDING = {"driver.mishaps": [{"kind": "stop", "stride": 1}]}
PLAIN_GAINS = {"model": None} | {
    f"{table}.{key}": value for table, keys in MODEL_FREE.items() for key, value in (keys or {}).items()
}


class Hosted(SteppedBench):
    """Through the driver's own methods, which the compiled runner goes around."""

    def start(self, planned):
        self._is_compiled = False
        return super().start(planned)


@pytest.fixture
def worn(real, tmp_path):  # noqa: F811
    keys = PERSON | {"driver.kind": "worn", "learning.ask_before_update": False}
    return lambda more=None: write_walk(tmp_path, keys | (more or {}))


@pytest.mark.parametrize("keys", [TWO_LEGS, PLAIN_GAINS | STANDING], ids=["two legs", "plain gains"])
def test_it_is_commissioned_once_at_low_torque_and_that_is_no_trial(worn, tmp_path, keys):
    events = []
    for _ in range(2):
        trials = rtctl.run(worn(keys), tmp_path / "book", 1, armed=True, listener=events.append)
        assert trials[0].valid
    (found,) = (event for event in events if event["event"] == "commissioned")
    assert 0.006 <= found["servo_lag_s"] < 0.05 and {trial.metrics["leg"] for trial in trials} <= {*found["joints"]}
    assert pushes(all_ticks(tmp_path)) == 2
    assert_replays(tmp_path)


def test_a_holding_loop_gives_the_same_bits_whichever_plan_it_finds():
    gait, held = ankle_gait(), []
    usual = gait.plan(gait.baseline, 0, [], 0.0, 0)
    for plan in (usual, gait.probe(0, 0.0), gait.probe(0, 0.1)):
        runner = Walker(gait, 0).runner
        runner.order(Event.ARM, usual)
        runner.run(1000)
        runner.order(Event.NONE, plan)
        held.append(runner.run(2500, linger=True).tobytes())
    assert len(set(held)) == 1


def test_the_command_commissions_it_and_assists_nobody(worn, tmp_path):
    assert main(["commission", str(worn()), "--logbook", str(tmp_path / "book"), "--armed"]) == 0
    assert 1 < true_torque(all_ticks(tmp_path)).max() < PEAK / 8


@pytest.mark.parametrize(
    ("channel", "factor"), [(0, -1), (1, -1), (2, -1), (None, -1), (None, 0)], ids=lambda value: str(value)
)
def test_a_wrong_sign_or_a_dead_motor_is_refused_before_any_assistance(worn, tmp_path, monkeypatch, channel, factor):
    read, write = Worn.read, Worn.write

    def misread(device, sample):
        fresh = read(device, sample)
        sample.readings["value"][channel] *= factor
        return fresh

    miswrite = lambda device, command: write(device, factor * command)  # noqa: E731
    monkeypatch.setattr("rtctl.service.session.session.ProcessRig", Hosted)
    monkeypatch.setattr(Worn, *(("write", miswrite) if channel is None else ("read", misread)))
    with pytest.raises(RunError, match=r"commissioning failed: .*right_"):
        rtctl.run(worn(), tmp_path / "book", 1, armed=True)
    assert np.abs(true_torque(all_ticks(tmp_path))).max() < PEAK / 4


def test_its_driver_gets_the_operators_reset(worn, tmp_path, monkeypatch):
    read, tripped = Worn.read, [True]

    def read_or_raise(device, sample):
        if tripped and sample.head.time:
            raise OSError("overcurrent")
        return read(device, sample)

    monkeypatch.setattr("rtctl.service.session.session.ProcessRig", Hosted)
    monkeypatch.setattr(Worn, "read", read_or_raise)
    monkeypatch.setattr(Worn, "reset", lambda device: tripped.clear(), raising=False)
    with pytest.raises(RunError, match="device reported"):
        rtctl.run(worn(), tmp_path / "book", 1, armed=True)
    assert "overcurrent" in rtctl.reset(tmp_path / "book") and tripped
    assert rtctl.run(worn(), tmp_path / "book", 1, armed=True)[-1].valid and not tripped


@pytest.mark.parametrize(
    ("answer", "presses_again", "words"),
    [(None, True, "only an operator"), (False, True, "did not arm"), (True, False, "not pressed"), (True, True, None)],
)
def test_after_a_rest_it_takes_a_yes_and_a_new_stop_test(worn, tmp_path, monkeypatch, answer, presses_again, words):
    def participant(event):
        events.append(event["event"])
        if event["event"] == "stop test" and "arming" in events and presses_again:
            for moment in (np.inf, 0.0, np.inf):
                session._rig._simulator.plant.head.press_at = moment
                session.live.commander.perform(Event.GO_ON)

    monkeypatch.setattr("rtctl.service.rig.live.STOP_TEST_S", 0.4)
    events, may_resume = [], [] if answer is None else [lambda: answer]
    with (
        rtctl.WearableSession(worn(RESTS), tmp_path / "book", listener=participant) as session,
        pytest.raises(RunError, match=words) if words else nullcontext(),
    ):
        session.walk(3, *may_resume)
    driving = all_ticks(tmp_path)["sample"]["head"]["drive"] == Drive.DRIVING
    assert np.count_nonzero(np.diff(driving.astype(int)) > 0) == (1 if words else 2)
