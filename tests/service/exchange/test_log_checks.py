"""File mode learns from any honest log, and from no log of a dead sensor, a broken limit or an earlier trial."""

import shutil

import numpy as np
import pytest
from scipy import signal

import rtctl
from tests.rigs import swing, write_experiment
from tests.service.exchange.test_file_mode import Bench, read_csv

POSITION, COMMAND = "shoulder.position", "shoulder.command"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("played"))
    log = bench.play()
    log[POSITION] += np.random.default_rng(0).normal(0, 1e-6, len(log[POSITION]))
    return bench, log


def hand_in(played, tmp_path, log):
    bench = played[0]
    book = tmp_path / "book" if (tmp_path / "book").exists() else shutil.copytree(bench.book, tmp_path / "book")
    np.savetxt(tmp_path / "log.csv", np.transpose([*log.values()]), "%.17g", ",", header=",".join(log), comments="")
    return rtctl.import_trial(bench.experiment, book, tmp_path / "log.csv")


def held(values, times, start, end=np.inf, at=None):
    inside = (start <= times) & (times < end)
    return np.where(inside, values[inside][0] if at is None else at, values)


def noise(values, size):
    return np.random.default_rng(1).normal(0, size, len(values))


SPOILED = {
    "constant encoder": (POSITION, lambda q, t: held(q, t, -9), "frozen"),
    "encoder with only noise": (POSITION, lambda q, t: 0.3 + noise(q, 1e-4), "frozen"),
    "frozen in full motion": (POSITION, lambda q, t: held(q, t, 0.2), "frozen"),
    "frozen where it turns": (POSITION, lambda q, t: held(q, t, t[q.argmax()]), "frozen"),
    "frozen for the last fifth": (POSITION, lambda q, t: held(q, t, 0.48), "frozen"),
    "frozen for 40 ms": (POSITION, lambda q, t: held(q, t, 0.15, 0.19), "frozen"),
    "frozen at first": (POSITION, lambda q, t: held(q, t, -9, 0.13), "frozen"),
    "coarse and frozen": (POSITION, lambda q, t: held(np.round(q / 3e-3) * 3e-3, t, 0.35), "frozen"),
    "slipped encoder": (POSITION, lambda q, t: q + 0.1 * (t > 0.3), "jumped"),
    "too fast": (POSITION, lambda q, t: q + np.interp(t, [0.15, 0.19, 0.6], [0, 0.2, 0]), "velocity"),
    "zero commands": (COMMAND, lambda u, t: 0 * u, "stays at 0"),
    "constant commands": (COMMAND, lambda u, t: 0 * u + 0.7, "stays at 0.7"),
    "commands with only noise": (COMMAND, lambda u, t: noise(u, 0.02), "stays at"),
    "commands that drop out": (COMMAND, lambda u, t: held(u, t, 0.28, 0.33, at=0), "stays at 0"),
    "commands that freeze": (COMMAND, lambda u, t: held(u, t, 0.22), "stays at"),
    "saturated": (COMMAND, lambda u, t: held(u, t, 0.1, 0.4, at=20), "saturated for 50%"),
    "too strong": (COMMAND, lambda u, t: held(u, t, 0.3, 0.304, at=25), "is 25 (limit 20)"),
}


@pytest.mark.parametrize(("column", "spoil", "cause"), SPOILED.values(), ids=SPOILED)
def test_a_spoiled_log_is_kept_as_invalid_and_teaches_nothing(played, tmp_path, column, spoil, cause):
    log = played[1]
    trial, decision = hand_in(played, tmp_path, log | {column: spoil(log[column], log["time_s"])})
    assert not trial.valid and cause in trial.reason
    status = rtctl.status(tmp_path / "book")
    assert (decision, status["active_command"], status["models"]) == (None, 0, [])


def test_a_drive_whose_feedback_oscillates_is_named(played, tmp_path):
    log = played[1]
    shaking = np.sin(2 * np.pi * 30 * log["time_s"])
    trial, _ = hand_in(
        played, tmp_path, log | {POSITION: log[POSITION] + 0.005 * shaking, COMMAND: log[COMMAND] - 9 * shaking}
    )
    assert trial.metrics["fault"] == "oscillation" and "shoulder" in trial.reason


def test_a_new_command_whose_first_log_breaks_a_limit_gives_way(played, tmp_path):
    log, (column, spoil, _) = played[1], SPOILED["too fast"]
    assert hand_in(played, tmp_path, log)[1].active == 1
    _, decision = hand_in(played, tmp_path, log | {column: spoil(log[column], log["time_s"])})
    assert (decision.kind, decision.active) == ("rollback", 0)
    assert rtctl.replay_logbook(tmp_path / "book").identical


def test_a_log_outside_the_range_is_invalid(played, tmp_path):
    experiment = write_experiment(tmp_path, {"driver": None, "limits.position": [0.0, 0.9]})
    rtctl.export_command(experiment, tmp_path / "book", tmp_path / "command.csv")
    log = played[1] | {POSITION: played[1][POSITION] + 0.25}
    np.savetxt(tmp_path / "log.csv", np.transpose([*log.values()]), "%.9f", ",", header=",".join(log), comments="")
    assert "position" in rtctl.import_trial(experiment, tmp_path / "book", tmp_path / "log.csv")[0].reason


def test_a_log_that_was_saved_again_is_refused_and_the_next_trial_is_not(played, tmp_path):
    (bench, log), again = played, tmp_path / "again.csv"
    hand_in(played, tmp_path, log)
    in_degrees = {"time_s": log["time_s"], f"{POSITION} (deg)": np.degrees(log[POSITION]), COMMAND: log[COMMAND]}
    single = {name: values.astype(np.float32) for name, values in log.items()}
    for columns, form, separator, newline in (
        (log, "%.17g", ",", "\r\n"),
        (dict(reversed(log.items())), "%.17g", "\t", "\n"),
        (log | {"time_s": log["time_s"] - log["time_s"][0] + 50, "note": log["time_s"]}, "%.6f", ";", "\n"),
        (log, "%.3f", ",", "\n"),
        (log, "%.4e", ",", "\n"),
        (log, "%.15g", ",", "\n"),
        (single, "%s", ",", "\n"),
        (single, "%.17g", ",", "\n"),
        (in_degrees, "%.4f", ",", "\n"),
    ):
        table = np.transpose([*columns.values()])
        np.savetxt(again, table, form, separator, newline, header=separator.join(columns), comments="")
        with pytest.raises(rtctl.InputError, match=r"imported before, as trials/000000\.npz"):
            rtctl.import_trial(bench.experiment, tmp_path / "book", again)
    assert hand_in(played, tmp_path, log | {POSITION: log[POSITION] + noise(log[POSITION], 1e-9)})[0].valid


def own_drive(table, stiffness=20.0, integral=0.0, notch=False, count=0.0, friction=0.0, most=20.0, renewed=1):
    """A pendulum whose friction holds it exactly still, and half as much again at rest."""
    step, inertia, rows = 0.002, 0.056, len(table["time_s"])
    position, velocity, summed = table["shoulder.reference"][0], 0.0, 0.0
    reading = last = round(position / count) * count if count else position
    rate, readings, commands = 0.0, np.zeros(rows), np.zeros(rows)
    top, bottom = signal.iirnotch(60, 1, 1 / step) if notch else ([1, 0, 0], [1, 0, 0])
    state = np.zeros(2)
    for row in range(rows):
        if row % renewed == 0:
            reading = round(position / count) * count if count else position
        rate, last = rate + 0.2 * ((reading - last) / step - rate), reading
        error = table["shoulder.reference"][row] - reading
        summed += step * error
        feedback = stiffness * error + integral * summed + 0.6 * (table["shoulder.reference_velocity"][row] - rate)
        (feedback,), state = signal.lfilter(top, bottom, [feedback], zi=state)
        readings[row], commands[row] = reading, np.clip(table["shoulder.feedforward"][row] + feedback, -most, most)
        force = commands[row] - 1.7 * np.sin(position) - 0.05 * velocity
        if velocity or abs(force) > 1.5 * friction:
            faster = velocity + step * (force - friction * np.sign(velocity or force)) / inertia
            velocity = 0.0 if friction and faster * velocity < 0 else faster
        position += step * velocity
    return {"time_s": table["time_s"], POSITION: readings, COMMAND: commands}


DRIVES = [
    {"integral": 100.0, "notch": True},
    {"count": 2 * np.pi / 512},
    {"friction": 1.0, "stiffness": 10.0},
    {"friction": 0.5, "integral": 60.0, "count": 2 * np.pi / 4096},
    {"most": 1.8},
    {"renewed": 5},
]


@pytest.mark.parametrize("drive", DRIVES, ids=str)
def test_honest_logs_count_trial_after_trial(tmp_path, drive):
    bench = Bench(tmp_path)
    for _ in range(2):
        trial, _ = bench.hand_in(own_drive(read_csv(bench.command), **drive))
        assert trial.reason is None


@pytest.mark.parametrize("size", [0.0, 0.01])
def test_a_joint_that_has_little_or_nothing_to_do_may_stand_still(tmp_path, size):
    times, positions = swing(2)
    positions[:, 1] = size * (positions[:, 0] - 0.3)
    experiment = write_experiment(tmp_path, {"driver": None}, joints=2, motion=(times, positions))
    rtctl.export_command(experiment, tmp_path / "book", tmp_path / "command.csv")
    table = read_csv(tmp_path / "command.csv")
    log = {"time_s": table["time_s"], POSITION: table["shoulder.reference"], "elbow.position": 0 * table["time_s"]}
    log |= {f"{name}.command": table[f"{name}.feedforward"] for name in ("shoulder", "elbow")}
    np.savetxt(tmp_path / "log.csv", np.transpose([*log.values()]), "%.4f", ",", header=",".join(log), comments="")
    assert rtctl.import_trial(experiment, tmp_path / "book", tmp_path / "log.csv")[0].reason is None
