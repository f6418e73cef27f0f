import numpy as np
import pytest

import rtctl
from rtctl.service.tasks.cycles.walk import CREDIT
from rtctl_safety.errors import InputError, RunError
from rtctl_safety.modes import Event, Mode
from tests.service.tasks.cycles.walks import (
    PEAK,
    TWO_LEGS,
    all_ticks,
    assert_replays,
    pushes,
    status,
    true_torque,
    walk,
)
from tests.support.walker import MODEL_FREE, Walker, ankle_gait


def largest_steps(ticks):
    """Of the torque asked for, and of the feedforward."""
    return [
        np.abs(np.diff(values)).max()
        for values in (ticks["command"]["targets"]["value"][:, 0], ticks["efforts"]["feedforward"][:, 0])
    ]


def test_each_leg_learns_at_its_own_phase_and_a_planned_end_lets_go_of_no_load(tmp_path):
    trials = walk(tmp_path, 20, TWO_LEGS)
    assert all(trial.valid for trial in trials)
    for leg in ("right", "left"):
        errors = [trial.metrics["true_rms_error"] for trial in trials if trial.metrics["leg"] == leg]
        assert np.median(errors[-3:]) < 0.4 * errors[0]
    ticks = all_ticks(tmp_path)
    running = ticks[ticks["trace"]["mode"] == Mode.RUNNING]
    assert np.minimum(true_torque(running, 0), true_torque(running, 1)).max() < 0.1 * PEAK
    assert max(abs(true_torque(running, leg)[-1]) for leg in (0, 1)) < 0.1 * PEAK
    assert_replays(tmp_path)


@pytest.mark.parametrize("kind", ["stumble", "stop", "missed_event", "doubled_event"])
def test_a_mishap_rejects_the_cycle_changes_no_table_and_assistance_fades_and_returns(tmp_path, kind):
    trials = walk(tmp_path, 5, {"driver.mishaps": [{"kind": kind, "stride": 6}]})
    rejected = [trial for trial in trials if not trial.valid]
    assert 2 <= len(rejected) <= 5
    assert trials[0].valid and trials[-1].valid
    assert all(abs(trial.metrics["duration_s"] - 1.2) < 0.1 for trial in trials if trial.valid)
    assert not {trial.index for trial in rejected} & {decision["trial"] for decision in status(tmp_path)["decisions"]}
    ticks = all_ticks(tmp_path)
    assert pushes(ticks) == 5 + 1  # the cycle of the mishap had begun well
    assert true_torque(ticks).max() < 1.1 * PEAK
    assert largest_steps(ticks)[0] < 0.6
    assert_replays(tmp_path)


def test_an_event_from_the_other_foot_is_rejected_too():
    walker = Walker(ankle_gait(), 0)
    walker.errors(2)
    strides = walker.device.plant.strides[0]
    strides["jitter"][walker.device.plant.walkers["stride"][0] + 1] = -0.3
    stride, _ = next(walker.strides())
    assert stride.states["steady"][0] == 2  # none counted until the rhythm had been found anew
    assert abs(stride.duration - 1.2) < 0.1


def test_a_person_who_stays_standing_ends_the_run(tmp_path):
    keys = {"driver.mishaps": [{"kind": "stop", "stride": 5, "duration_s": 100}], "phase.timeout_s": 24}
    with pytest.raises(RunError, match="no valid cycle for 24 s"):
        walk(tmp_path, 9, keys)
    last = status(tmp_path)["trials"][-1]
    assert not last["valid"] and last["metrics"]["duration_s"] > 23
    assert len(rtctl.trial_table(tmp_path / "book", last["index"])["time_s"]) == round(
        last["metrics"]["duration_s"] * 1e3
    )
    assert np.abs(true_torque(all_ticks(tmp_path))[-20_000:]).max() < 0.05 * PEAK


@pytest.mark.parametrize("follow_tempo", [False, True])
def test_neither_the_wrap_nor_a_new_table_makes_a_step(tmp_path, follow_tempo):
    """This profile is steepest at heel strike, where an early or late event moves the phase."""
    time = np.linspace(0, 1.2, 121)
    profile = np.column_stack([time, 10 + 10 * np.sin(2 * np.pi * time / 1.2)])
    np.savetxt(tmp_path / "sine.csv", profile, delimiter=",", header="time,torque", comments="")
    keys = {"reference.file": "sine.csv", "phase.follow_tempo": follow_tempo}
    trials = walk(tmp_path, 8, keys | {"outputs": [{"name": "sync", "time_s": 0.5}]})
    ticks = all_ticks(tmp_path)
    torque_step, feedforward_step = largest_steps(ticks[ticks["trace"]["mode"] == Mode.RUNNING])
    assert torque_step < 0.2 and feedforward_step < 0.3
    assert trials[-1].rms_error < 0.8 * trials[1].rms_error
    assert [trial.metrics["outputs_s"]["sync"] for trial in trials] == pytest.approx([0.5] * 8, abs=0.0015)
    assert_replays(tmp_path)


def test_a_profile_that_follows_the_tempo_peaks_at_the_same_share_of_a_slower_stride():
    walker = Walker(ankle_gait(phase={"follow_tempo": True}), 0)
    strides = walker.device.plant.strides[0]
    for name, power in (("start", 1), ("linear", -1), ("square", -2), ("cubic", -3)):
        strides[name] *= 1.25**power
    errors = walker.errors(15)
    stride, _ = next(walker.strides())
    assert true_torque(stride.ticks).argmax() / len(stride.ticks) == pytest.approx(0.5, abs=0.04)
    assert np.median(errors[-5:]) < 0.5


def test_a_late_update_leaves_the_old_table_in_use_until_the_credit_runs_out():
    walker = Walker(ankle_gait(), 0)
    walker.errors(3)
    ticks = walker.runner.run(8000, linger=True)
    assert pushes(ticks) == CREDIT
    assert len(set(ticks["legs"]["command"][:, 0])) == 1
    walker.runner.order(Event.SWAP, walker.gait.plan(walker.tables[-1], 77, [0], 1.0, CREDIT))
    legs = walker.runner.run(1500, linger=True)["legs"][:, 0]
    assert np.argmax(legs["command"] == 77) == legs["turned"].argmax() > 0


def test_without_a_model_plain_gains_and_the_law_still_learn():
    errors = Walker(ankle_gait(**MODEL_FREE), 0).errors(20)
    assert np.median(errors[-5:]) < 0.5 * errors[0]
    without = MODEL_FREE | {"feedback": MODEL_FREE["feedback"] | {"angle_feedforward": 0.0}}
    assert np.median(errors[-5:]) < np.median(Walker(ankle_gait(**without), 0).errors(20)[-5:])


def test_a_law_that_does_harm_is_rolled_back_and_noise_is_not():
    def campaign(count, **learning):
        walker = Walker(ankle_gait(learning=learning), 0)
        pairs = [pair for _, pair in zip(range(count), walker.strides(), strict=False)]
        return [walker.error(stride) for stride, _ in pairs], [update.kind for _, update in pairs]

    errors, kinds = campaign(150, lead_s=0.1, bandwidth_hz=15, shrink=False)
    assert "rollback" in kinds
    assert np.median(errors[-20:]) < 2 * errors[0]
    assert "rollback" not in campaign(150)[1]


def test_a_logbook_resumes_rolls_back_tightens_and_exports(tmp_path):
    first = walk(tmp_path, 7)
    (resumed,) = walk(tmp_path, 1, seed=1)
    assert (resumed.index, resumed.command) == (7, 6)  # the first stride faded in, and taught nothing
    assert resumed.rms_error < 0.7 * first[0].rms_error
    rtctl.rollback(tmp_path / "book")
    assert walk(tmp_path, 1, {"limits.torque": [-30, 60]})[0].command == 0
    assert [one["reasons"] for one in status(tmp_path)["decisions"] if one["kind"] == "amended"] == [
        ("limits.torque of right from 70 to 60",)
    ]
    for keys, refusal in (({}, "loosens"), ({"reference.scale": 0.9}, "reference changed")):
        with pytest.raises(InputError, match=refusal):
            walk(tmp_path, 1, keys)
    table = rtctl.trial_table(tmp_path / "book", 7)
    assert table["time_s"][[0, -1]] == pytest.approx([0, resumed.metrics["duration_s"] - 0.001])
    missed = table["right_torque.position"] - table["right_torque.reference"]
    assert np.sqrt(np.mean(missed**2)) == pytest.approx(resumed.rms_error)
    assert_replays(tmp_path)
