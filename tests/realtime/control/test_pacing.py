"""Trials that a person paces. Where the simulated person is too well behaved, the test writes the signal itself."""

import contextlib

import numpy as np
import pytest

import rtctl
from rtctl.config.examples import example
from rtctl.planning.simulation.runner import Runner
from rtctl.realtime.control.pacing import PACING, rises
from rtctl.realtime.control.plan import Stage
from rtctl_safety.compiled import blank
from rtctl_safety.errors import InputError, RunError
from tests.rigs import swing, write_experiment
from tests.service.tasks.cycles.walks import all_ticks, assert_replays, status

PERSON = {"driver.start_jitter_s": 0.03, "driver.tempo_variation": 0.05, "driver.pace_noise_s": 0.002}
EVENTS = {"phase.source": "events", "phase.events_s": [0.0, 0.3, 0.6], "driver.events_s": [0.0, 0.3, 0.6]}
SPAN = 0.8


def run(folder, trials, keys):
    experiment = write_experiment(folder, {"rate_hz": 250} | keys, motion=swing(duration_s=SPAN))
    return rtctl.run(experiment, folder / "book", trials, in_process=True)


@pytest.fixture
def paced_by(tmp_path, monkeypatch):
    """Runs one trial with `pace(seconds since the motion was due)`, which is None while the sensor is silent."""

    def trial(pace):
        whole_run = Runner.run

        def run_with_pace(runner, most, linger=False):
            if not len(runner._host.sample.signals):  # a rehearsal
                return whole_run(runner, most, linger)
            runner._simulated.plant = plant = runner._simulated.plant._replace(cues=np.zeros(0, np.int64))
            sample, parts = runner._host.sample, []
            while len(parts) < most and (not parts or len(parts[-1])):
                now = sample.head.time + 0.004
                if (value := pace(max(now - plant.head.motion_began, -9))) is not None:
                    sample.signals[0] = value, now, 0
                parts.append(whole_run(runner, 1, linger))
            return np.concatenate(parts)

        keys = {"rate_hz": 250, "phase.source": "pace", "phase.timeout_s": 1}
        experiment = write_experiment(tmp_path, keys, motion=swing(duration_s=SPAN))
        monkeypatch.setattr(Runner, "run", run_with_pace)
        with contextlib.suppress(RunError), rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
            session.arm()
            session.run_trial()
            session.learn()
        assert_replays(tmp_path)
        ticks = all_ticks(tmp_path)
        ticks = ticks[(ticks["command"]["head"]["trial"] >= 0) & (ticks["trace"]["stage"] > Stage.SETTLE)]
        speeds = np.diff(ticks["trace"]["phase"]) / 0.004
        assert speeds.min() >= 0 and speeds.max() <= 1.15 + 1e-6
        found = status(tmp_path)
        assert found["trials"][0]["valid"] == (found["active_command"] != 0)
        return found["trials"][0], ticks

    return trial


def test_a_paced_servo_learns_its_lag_and_reports_the_true_error(tmp_path):
    trials = rtctl.run(example("paced/swing.toml"), tmp_path / "book", 6, in_process=True)
    first, last = trials[0].metrics, trials[-1].metrics
    assert last["true_rms_error"] < first["true_rms_error"] / 20
    assert trials[-1].rms_error == pytest.approx(last["true_rms_error"], rel=0.3)
    assert last["unaligned_rms_error"] > 5 * last["true_rms_error"]
    table = rtctl.trial_table(tmp_path / "book", 5)
    moving = table["stage"] == "motion"
    tempo = np.polyfit(table["time_s"][moving][50:], table["true_phase_s"][moving][50:], 1)[0]
    assert last["alignment"]["tempo"] == pytest.approx(tempo, abs=1e-3)
    assert_replays(tmp_path)


@pytest.mark.parametrize(
    "keys", [{"phase.source": "pace"}, {"phase.source": "trigger"}, EVENTS], ids=lambda keys: keys["phase.source"]
)
def test_every_source_learns_in_torque_mode_and_outputs_follow_the_phase(tmp_path, keys):
    trials = run(tmp_path, 10, PERSON | keys | {"outputs": [{"name": "sync", "time_s": 0.4}]})
    assert all(trial.valid for trial in trials)
    tables = [rtctl.trial_table(tmp_path / "book", index) for index in (0, 5, 6, 7, 8, 9)]
    before, *after = (np.linalg.norm(one["shoulder.reference"] - one["shoulder.position"]) for one in tables)
    assert np.median(after) < before / 3  # each trial's tempo moves its error by a factor of two
    table = tables[-1]
    on = table["sync.output"].argmax()
    assert table["shoulder.reference"][on] == pytest.approx(0.7, abs=1e-3)
    assert table["time_s"][on] == pytest.approx(trials[-1].metrics["outputs_s"]["sync"], abs=1e-6)
    assert "alignment" in trials[-1].metrics
    assert_replays(tmp_path)


@pytest.mark.parametrize("times", [[0.0, 0.6], [0.0, 0.15, 0.3, 0.6]], ids=["missed", "doubled"])
def test_a_wrong_count_of_events_teaches_nothing(tmp_path, times):
    with pytest.raises(RunError, match=f"there were {len(times)} events, not 3"):
        run(tmp_path, 1, EVENTS | {"driver.events_s": times})
    assert status(tmp_path)["active_command"] == 0


def test_a_pace_that_rests_at_zero_until_the_person_moves_is_waited_for(paced_by):
    trial, ticks = paced_by(lambda time: np.clip(time - 0.3, 0, SPAN))
    assert trial["valid"]
    assert trial["metrics"]["alignment"]["shift_s"] == pytest.approx(0.3, abs=0.005)
    waiting = (ticks["command"]["head"]["motion_time"] <= 0.3) & (ticks["trace"]["stage"] == Stage.MOTION)
    assert np.ptp(ticks["trace"]["phase"][waiting]) < 0.002


def test_the_rig_waits_out_a_pause_and_learns_nothing(paced_by):
    trial, ticks = paced_by(lambda time: min(time, 0.25) + max(0, time - 0.85))
    assert "tempo" in trial["reason"]
    paused = (ticks["command"]["head"]["motion_time"] > 0.5) & (ticks["command"]["head"]["motion_time"] < 0.85)
    assert np.ptp(ticks["command"]["targets"]["value"][paused]) == 0


@pytest.mark.parametrize(
    ("pace", "words"),
    [
        (lambda time: 0.0, "waited"),
        (lambda time: 5.0, "waited"),
        (lambda time: time if time < 0.3 else None, "gives the phase is"),
        (lambda time: time if time < 0.3 else np.nan, "gives the phase is"),
        (lambda time: time if time < 0.3 else 1e9, "sound for only"),
        (lambda time: time if time < 0.3 else -1e9, "waited"),
        (lambda time: 1.5 * time, "tempo reached 1.5"),
        (lambda time: time - 0.7, "began +0.7 s"),
    ],
    ids=["stays at 0", "never at 0", "stale", "nan", "far ahead", "far behind", "too fast", "too late"],
)
def test_a_bad_pace_never_drives_the_rig_beyond_its_tempo_and_teaches_nothing(paced_by, pace, words):
    assert words in paced_by(pace)[0]["reason"]


def test_a_short_dropout_is_bridged(paced_by):
    assert paced_by(lambda time: np.nan if 0.3 < time < 0.31 else time)[0]["valid"]


def test_a_dropout_is_no_event():
    state = blank(PACING)
    assert [rises(state, value, 0.5) for value in (0, 1, np.nan, 1, 0.4, 1, 0, np.inf, 1)] == [
        0,
        1,
        0,
        0,
        0,
        0,
        0,
        0,
        1,
    ]


def test_the_limits_must_have_room_for_the_fastest_tempo(tmp_path):
    rtctl.check(write_experiment(tmp_path, {"limits.velocity": 3.0}))
    with pytest.raises(InputError, match="fastest tempo"):
        rtctl.check(write_experiment(tmp_path, {"limits.velocity": 3.0, "phase.source": "pace"}))
