"""Commands, trials and policies as files."""

import csv
import json
import runpy

import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.config.examples import example
from rtctl.planning.plan import gains
from rtctl.realtime.control.tvlqr import tvlqr
from tests.learn.campaigns import learn
from tests.rigs import arm, swing, write_experiment

PLANT = mujoco.MjModel.from_xml_string(arm(mass=1.2, friction=0.02))
DELAY_ROWS = 4


def read_csv(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([row[name] for row in rows], str if name == "stage" else float) for name in rows[0]}


class Bench:
    """A drive with a PD loop of its own, around a logbook that has no driver."""

    def __init__(self, folder, stiffness=20.0):
        self.experiment, self.book = write_experiment(folder, {"driver": None}), folder / "book"
        self.command, self.log, self._stiffness = folder / "command.csv", folder / "log.csv", stiffness
        rtctl.export_command(self.experiment, self.book, self.command)

    def play(self, effort="command"):
        table, data = read_csv(self.command), mujoco.MjData(PLANT)
        _, _, reference, velocity, feedforward = table.values()
        positions, sent, torques = np.tile(feedforward[0], (3, len(reference)))
        data.qpos[:] = reference[0]
        for row in [0] * 300 + list(range(len(reference))):
            positions[row] = data.qpos[0]
            feedback = reference[row] - data.qpos[0] + 0.3 * self._stiffness**-0.5 * (velocity[row] - data.qvel[0])
            sent[row] = feedforward[row] + self._stiffness * feedback
            data.ctrl[0] = torques[row] = sent[max(0, row - DELAY_ROWS)]
            mujoco.mj_step(PLANT, data)
        efforts = sent if effort == "command" else 1.02 * torques + 0.05  # a sensor that is a little off
        return {"time_s": table["time_s"], "shoulder.position": positions, f"shoulder.{effort}": efforts}

    def hand_in(self, columns, **options):
        np.savetxt(self.log, np.transpose([*columns.values()]), "%.17g", ",", header=",".join(columns), comments="")
        return rtctl.import_trial(self.experiment, self.book, self.log, **{"out": self.command} | options)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def without_rows(columns, rows):
    return {name: np.delete(values, rows) for name, values in columns.items()}


@pytest.mark.parametrize(("effort", "stiffness"), [("command", 20), ("command", 5), ("torque", 50)])
def test_the_error_falls_thirty_times_whatever_the_drives_own_gains(tmp_path, effort, stiffness):
    bench = Bench(tmp_path, stiffness)
    trials, decisions = zip(*(bench.hand_in(bench.play(effort)) for _ in range(6)), strict=True)
    assert trials[-1].rms_error < trials[0].rms_error / 30
    assert {decision.kind for decision in decisions} <= {"accepted", "kept"}
    model = rtctl.status(bench.book)["models"][-1]
    assert model["delay_s"] + model["lag_s"] == pytest.approx(0.002 * DELAY_ROWS, abs=0.002)


def test_the_example_runs_from_the_command_line(tmp_path, capsys):
    experiment, play = str(example("own-drive/swing.toml")), runpy.run_path(str(example("own-drive/drive.py")))["play"]
    command, log = tmp_path / "command.csv", tmp_path / "log.csv"
    places = ["--logbook", str(tmp_path / "book"), "--out", str(command)]
    assert main(["export-command", experiment, *places]) == 0
    before = play(command, log, 0)
    capsys.readouterr()
    assert main(["import-trial", experiment, str(log), *places, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["decision"]["active"] == 1
    assert play(command, log, 1) < before / 3


def test_status_export_replay_and_rollback_take_imported_trials(bench, tmp_path):
    baseline, played = bench.command.read_bytes(), bench.play()
    bench.hand_in(played)
    assert main(["status", str(bench.book)]) == 0
    rtctl.export(bench.book, 0, tmp_path / "trial.csv")
    exported = read_csv(tmp_path / "trial.csv")
    assert all(np.array_equal(exported[name], values) for name, values in played.items())
    assert exported["time_s"][exported["stage"] == "motion"][[0, -1]].tolist() == [0, 0.6]
    assert rtctl.replay_logbook(bench.book).identical
    rtctl.rollback(bench.book)
    rtctl.export_command(bench.experiment, bench.book, bench.command)
    assert bench.command.read_bytes() == baseline
    (bench.book / "trials/000000-source.csv").write_text("tidied")
    assert "has changed" in rtctl.replay_logbook(bench.book).difference


def test_a_log_on_its_own_clock_or_in_degrees_teaches_the_same(tmp_path):
    benches = [Bench(tmp_path / name) for name in "abcd"]
    log = benches[0].play()
    late = log | {"time_s": log["time_s"] - log["time_s"][0] + 100}
    longer = {name: np.append(values, values[-1] + 5 * (name == "time_s")) for name, values in late.items()}
    degrees = {name.replace("position", "position (deg)"): values for name, values in log.items()}
    degrees["shoulder.position (deg)"] = np.degrees(log["shoulder.position"])
    for bench, columns, start in zip(benches, (log, late, longer, degrees), (None, None, 100.0, None), strict=True):
        bench.hand_in(columns, start_s=start)
    first, *others = (read_csv(bench.command)["shoulder.feedforward"] for bench in benches)
    np.testing.assert_allclose(others, [first] * 3, atol=1e-3)


def test_a_short_gap_is_masked_and_a_long_one_makes_the_trial_invalid(bench):
    log = bench.play()
    trial, decision = bench.hand_in(without_rows(log, range(200, 220)))
    assert (trial.valid, decision, rtctl.status(bench.book)["active_command"]) == (False, None, 0)
    assert "gap of 40.0 ms" in trial.reason
    log["shoulder.position"][200:205] = np.nan
    trial, decision = bench.hand_in(log)
    assert (trial.index, trial.valid, decision.kind) == (1, True, "accepted")


def test_a_bad_log_is_refused_and_changes_nothing(bench, tmp_path):
    log = bench.play()
    bench.hand_in(log)
    before = rtctl.status(bench.book), bench.command.read_bytes()
    fresh = bench.play()
    bad = {
        "imported before": log,
        "--start-s": without_rows(fresh, range(400, len(log["time_s"]))),
        "line 2: shoulder is 16.[89] from": fresh | {"shoulder.position": np.degrees(fresh["shoulder.position"])},
        "'shoulder.command' or 'shoulder.torque'": {name: fresh[name] for name in ("time_s", "shoulder.position")},
        "not that of the logbook's active command": fresh | {"shoulder.feedforward": log["shoulder.command"]},
        "the time repeats": fresh | {"time_s": fresh["time_s"].round(2)},
    }
    for cause, columns in bad.items():
        with pytest.raises(rtctl.InputError, match=cause):
            bench.hand_in(columns)
    with pytest.raises(rtctl.InputError, match="cannot be written"):
        bench.hand_in(fresh, out=tmp_path / "nowhere/next.csv")
    assert (rtctl.status(bench.book), bench.command.read_bytes()) == before


def test_an_export_of_a_run_is_a_log(tmp_path):
    run, bench = learn(tmp_path / "run", 1), Bench(tmp_path / "files")
    rtctl.export(tmp_path / "run/book", 0, bench.log)
    trial, _ = rtctl.import_trial(bench.experiment, bench.book, bench.log, out=bench.command)
    assert trial.rms_error == pytest.approx(run.errors[0], rel=1e-3)
    live, imported = (rtctl.status(book)["models"][0] for book in (tmp_path / "run/book", bench.book))
    assert imported["delay_s"] + imported["lag_s"] == pytest.approx(live["delay_s"] + live["lag_s"], abs=3e-4)
    assert imported["added_mass_kg"] == pytest.approx(live["added_mass_kg"], rel=0.05)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    run = learn(folder, 4)
    rtctl.export_policy(folder / "book", folder / "policy.npz", 3)
    return folder / "policy.npz", run


def test_an_imported_policy_runs_as_it_was_learned_and_can_be_rolled_back(tmp_path, policy):
    path, learned = policy
    assert main(["import-policy", str(write_experiment(tmp_path)), str(path), "--logbook", str(tmp_path / "book")]) == 0
    run = learn(tmp_path, 3)
    assert np.array_equal(run.tables[0], learned.tables[3])
    assert run.errors.max() < learned.errors[0] / 30
    assert rtctl.rollback(tmp_path / "book").active == 0


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        ({"motion": swing(size=0.41)}, "'reference' is not"),
        ({"keys": {"feedback.bandwidth_rad_s": 21}}, "'gains' is not"),
        ({"plant": arm(mass=1.5)}, "'rig' is not"),
        ({"keys": {"learning.max_drift": 0.01}}, "drift from the baseline"),
    ],
)
def test_a_policy_is_refused_by_another_experiment(tmp_path, policy, rig, cause):
    with pytest.raises(rtctl.InputError, match=cause):
        rtctl.import_policy(write_experiment(tmp_path, **rig), tmp_path / "book", policy[0])
    assert not (tmp_path / "book").exists()


def test_a_damaged_or_dangerous_policy_is_refused(tmp_path, policy):
    arrays, path = dict(np.load(policy[0])), tmp_path / "bad.npz"
    experiment, table = write_experiment(tmp_path, {"limits.tracking_error": 0.1}), arrays["feedforward"]
    bad = {
        "not finite": table * np.nan,
        "shape": table[1:],
        "tracking error": table + 5,
        "as NPZ": table.astype(object),
    }
    for cause, feedforward in bad.items():
        np.savez(path, **arrays | {"feedforward": feedforward})
        with pytest.raises(rtctl.InputError, match=f"bad.npz: .*{cause}"):
            rtctl.import_policy(experiment, tmp_path / "book", path)
    path.write_bytes(policy[0].read_bytes()[:1000])
    with pytest.raises(rtctl.InputError, match="as NPZ"):
        rtctl.import_policy(experiment, tmp_path / "book", path)
    assert not (tmp_path / "book").exists()


def test_a_policy_whose_gains_came_from_the_exact_riccati_pass_is_taken(tmp_path, monkeypatch):
    experiment = write_experiment(tmp_path, joints=2)
    with monkeypatch.context() as exact:
        exact.setattr(gains, "linearise_along", lambda model, knots: model.linearise(knots))
        exact.setattr(gains, "tvlqr", lambda problem, _: tvlqr(problem, exact=True))
        rtctl.export_command(experiment, tmp_path / "old", tmp_path / "command.csv")
    rtctl.export_policy(tmp_path / "old", tmp_path / "policy.npz")
    assert rtctl.import_policy(experiment, tmp_path / "new", tmp_path / "policy.npz").kind == "imported"
