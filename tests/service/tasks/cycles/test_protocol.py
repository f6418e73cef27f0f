import time

import numpy as np
import pytest

import rtctl
from rtctl.config.continuous import load_continuous
from rtctl.people import Visit, set_limit
from rtctl.service.session.session import WearableSession
from rtctl_drivers.frames import Drive
from rtctl_safety.errors import InputError, RunError
from rtctl_safety.modes import Event
from tests.service.tasks.cycles.walks import PEAK, TWO_LEGS, all_ticks, assert_replays, pushes, status, walk, write_walk

P07 = {"participant.id": "P07"}


def standing(folder):
    """As the next run would find it."""
    experiment = load_continuous(folder / "walk.toml")
    with Visit(experiment.participant, experiment.protocol, folder / "book", continuous=True) as visit:
        return visit.summary()


def test_each_stride_gets_what_its_block_says_across_a_restart(tmp_path):
    kinds = {"zero_torque": 2, "ramp_in": 2, "learning": 4, "evaluation": 2}
    keys = P07 | {"protocol": {"blocks": [{"kind": k, "trials": n} for k, n in kinds.items()], "reference_every": 3}}
    trials = walk(tmp_path, 3, keys) + walk(tmp_path, 99, keys)
    story = ["zero_torque"] * 2 + ["ramp_in"] * 2 + ["learning"] * 3 + ["reference", "learning"]
    assert [trial.metrics["kind"] for trial in trials] == [*story, "evaluation", "evaluation", "reference"]
    assert all(trial.valid for trial in trials)
    ticks = all_ticks(tmp_path)
    assert pushes(ticks) == 10
    peaks = [rtctl.trial_table(tmp_path / "book", one.index)["right_torque.position"].max() for one in trials]
    assert peaks == pytest.approx(PEAK * np.array([0, 0, 0.5, *[1] * 9]), abs=3)
    assert [trial.metrics["level"] for trial in trials[:5]] == [0, 0, 0.5, 1, 1]
    assert {trial.command for trial in trials if trial.metrics["kind"] == "reference"} == {0}
    frozen = {trial.command for trial in trials if trial.metrics["kind"] == "evaluation"}
    assert frozen == {status(tmp_path)["active_command"]} != {0}
    with pytest.raises(RunError, match="finished its protocol"):
        walk(tmp_path, 1, keys)
    assert_replays(tmp_path)


def test_the_device_is_unpowered_for_the_whole_of_each_rest(tmp_path):
    events = []
    keys = P07 | {"protocol": {"rest_s": 0.5, "rest_every": 2}}
    walk(tmp_path, 3, keys, listener=lambda event: events.append((event["event"], time.monotonic())))
    assert [name for name, _ in events if name in ("arming", "trial")] == [
        "arming",
        "trial",
        "trial",
        "arming",
        "trial",
    ]
    assert [at for name, at in events if name == "arming"][1] - next(at for name, at in events if name == "trial") > 0.5
    ticks = all_ticks(tmp_path)
    assert np.count_nonzero(np.diff(ticks["sample"]["head"]["drive"] == Drive.DRIVING)) == 4
    assert pushes(ticks) == standing(tmp_path)["trials"] == 3


@pytest.mark.parametrize(("cap", "allowed"), [({"max_trials": 4}, 4), ({"max_exposure_s": 5.9}, 4)])
def test_no_restart_passes_a_cap(tmp_path, cap, allowed):
    keys = P07 | TWO_LEGS | {"protocol": cap}
    walk(tmp_path, 1, keys)
    for _ in range(2):
        with pytest.raises(RunError, match="cap"):
            walk(tmp_path, 99, keys)
    ticks = all_ticks(tmp_path)
    assert pushes(ticks, 1) <= pushes(ticks, 0) == standing(tmp_path)["trials"] == allowed


def test_the_second_leg_is_not_assisted_uncounted_when_the_first_has_no_events(tmp_path):
    mishaps = [{"kind": "missed_event", "stride": stride} for stride in range(5, 40)]
    keys = P07 | TWO_LEGS | {"protocol.max_trials": 5, "driver.mishaps": mishaps, "phase.timeout_s": 6}
    with pytest.raises(RunError, match="no valid cycle"):
        walk(tmp_path, 15, keys)
    assert 0 < pushes(all_ticks(tmp_path), 1) <= 5


@pytest.mark.parametrize("killed", [False, True])
def test_a_frozen_service_passes_no_cap_and_the_ledger_misses_no_push(tmp_path, killed):
    def freeze(event):
        if event["event"] != "trial" or event["index"] != 1:
            return
        commander = session.live.commander
        with commander._changed:
            commander._keep(session._rig._runner.run(9000, linger=True))
        on_disk.append(session.visit._ledger.standing().trials)
        if killed:
            raise KeyboardInterrupt

    path, on_disk = write_walk(tmp_path, P07 | {"protocol.max_trials": 5}), []
    with (
        pytest.raises(KeyboardInterrupt if killed else RunError),
        WearableSession(path, tmp_path / "book", in_process=True, listener=freeze) as session,
    ):
        session.walk(99)
    given = pushes(all_ticks(tmp_path))
    assert given == standing(tmp_path)["trials"] == 5 <= on_disk[0]
    assert sum(trial["valid"] for trial in status(tmp_path)["trials"]) == given
    assert_replays(tmp_path)


def test_the_second_leg_gets_no_fresh_credit_while_the_count_stands_still(tmp_path):
    mishaps = [{"kind": "missed_event", "stride": stride} for stride in range(6, 40)]
    keys = P07 | TWO_LEGS | {"protocol.max_trials": 3, "driver.mishaps": mishaps, "phase.timeout_s": 6}
    with pytest.raises(RunError):
        walk(tmp_path, 15, keys)
    assert 0 < pushes(all_ticks(tmp_path), 1) <= 3


def test_a_press_during_a_rest_cancels_the_arming_after_it(tmp_path):
    def press_and_release(event):
        if event["event"] == "rest":
            for moment in (0.0, np.inf):
                session._rig._simulator.plant.head.press_at = moment
                session.live.commander.perform(Event.GO_ON)

    path = write_walk(tmp_path, P07 | {"protocol": {"rest_s": 1.0, "rest_every": 2}})
    with (
        WearableSession(path, tmp_path / "book", in_process=True, listener=press_and_release) as session,
        pytest.raises(RunError, match="pressed stop"),
    ):
        session.walk(4)
    assert pushes(all_ticks(tmp_path)) == 2


def test_a_limit_set_while_a_first_run_waits_to_arm_is_not_ignored(tmp_path):
    def tighten(device):
        set_limit("P07", "torque", 15.0)

    with pytest.raises(RunError, match="limits have changed"):
        WearableSession(write_walk(tmp_path, P07), tmp_path / "book", in_process=True, admit=tighten)


def test_outputs_fire_only_in_assisted_cycles_and_a_walk_has_no_policy_file(tmp_path):
    walk(tmp_path, 3, {"outputs": [{"name": "sync", "time_s": 0.5}]})
    ticks = all_ticks(tmp_path)
    assert np.count_nonzero(np.diff(ticks["sample"]["head"]["outputs"]) > 0) == pushes(ticks) == 3
    with pytest.raises(InputError, match="no policy file"):
        rtctl.export_policy(tmp_path / "book", tmp_path / "policy.npz")
