import json
from pathlib import Path

import numpy as np
import pytest

from rtctl.cli import main
from rtctl.motion import Channel, Recording, read_recording
from rtctl.motion.cycles import find_cycles
from rtctl_safety.errors import InputError

SHAPES = {
    "force": lambda p: np.where(p < 0.6, 700 * (np.sin(np.pi * p / 0.6) + 0.3 * np.sin(3 * np.pi * p / 0.6)), 0.0),
    "knee": lambda p: -25 * np.cos(2 * np.pi * p) + 22 * np.cos(4 * np.pi * p + 0.4),
    "sine": lambda p: np.sin(2 * np.pi * p),
    "switch": lambda p: (p < 0.6) * 1.0,
    "pulse": lambda p: (p < 0.02) * 5.0,
}
STRIDES = 24
every_shape = pytest.mark.parametrize("shape", SHAPES)


def walk(shape, durations=None):
    """Time, values, and when each stride begins. The recording starts and ends within a stride."""
    if durations is None:
        durations = np.random.default_rng(0).normal(1.1, 0.02, STRIDES)
    starts = np.cumsum([0, *durations])
    time = np.arange(0.75, starts[-1] - 0.3, 0.005)
    return time, SHAPES[shape](np.interp(time, starts, np.arange(len(starts))) % 1), starts


def cycles_of(time, values):
    return find_cycles(Recording(Path("walk.csv"), time, [Channel("x", "N", values)]), "x")


def rejected_at(cycles, moment):
    return [not cycle.valid for cycle in cycles if 0 <= moment - cycle.start_s < cycle.duration_s] == [True]


@every_shape
@pytest.mark.parametrize(("noise", "drift"), [(0, 0), (0.05, 0), (0, 3), (0.03, -2)])
def test_every_stride_is_found_through_noise_and_drift(shape, noise, drift):
    time, values, _ = walk(shape)
    trouble = noise * np.random.default_rng(1).normal(size=len(time)) + drift * time / time[-1]
    cycles = cycles_of(time, values + np.ptp(values) * trouble)
    assert len(cycles) in (STRIDES - 2, STRIDES - 1)
    assert all(cycle.valid and abs(cycle.duration_s - 1.1) < 0.08 for cycle in cycles)


@pytest.mark.parametrize("shape", ["force", "switch", "pulse"])
def test_a_contact_signal_splits_where_contact_begins(shape):
    time, values, starts = walk(shape)
    assert [cycle.start_s for cycle in cycles_of(time, values)] == pytest.approx(starts[1:-2], abs=0.02)


@every_shape
@pytest.mark.parametrize("mishap", ["missed", "doubled", "stop", "gap", "stumble"])
def test_a_mishap_rejects_its_own_cycle_and_spares_the_rest(shape, mishap):
    durations = np.random.default_rng(0).normal(1.1, 0.02, STRIDES)
    durations[10] *= 1.4 if mishap == "stumble" else 1
    time, values, starts = walk(shape, durations)
    moment = starts[10] + 0.85
    if mishap == "missed":
        values[(time > starts[10] - 0.1) & (time < starts[11] - 0.1)] = values.min()
        moment -= 0.5
    elif mishap == "doubled":
        values[np.abs(time - moment) < 0.06] = values.max() if values[time > moment][0] <= 0 else values.min()
    elif mishap == "gap":
        values[np.abs(time - moment) < 0.1] = np.nan
    elif mishap == "stop":
        at, pause = np.searchsorted(time, moment), 8000  # longer than the walking
        values = np.insert(values, at, np.full(pause, values[at]))
        time, moment = time[0] + 0.005 * np.arange(len(values)), moment + 1
    cycles = cycles_of(time, values)
    assert rejected_at(cycles, moment)
    assert sum(cycle.valid for cycle in cycles) >= STRIDES - 5
    assert all(abs(cycle.duration_s - 1.1) < 0.13 for cycle in cycles if cycle.valid)


@every_shape
def test_a_change_of_pace_is_no_fault(shape):
    cycles = cycles_of(*walk(shape, np.linspace(1.3, 0.9, 60))[:2])
    assert len(cycles) >= 58
    assert all(cycle.valid for cycle in cycles)


@pytest.mark.parametrize("seed", range(5))
def test_what_does_not_repeat_has_no_cycles(seed):
    noise, time = np.random.default_rng(seed).normal(size=2000), np.arange(2000) / 100
    for values in (noise, noise.cumsum(), time, 0 * time, time > 9, np.sin(time / 3), noise[:3]):
        assert cycles_of(time[: len(values)], values.astype(float)) == []


def test_an_empty_column_is_refused():
    with pytest.raises(InputError, match="has no values"):
        cycles_of(np.arange(50.0), np.full(50, np.nan))


@pytest.mark.parametrize(("title", "to_si"), [("knee (deg)", np.pi / 180), ("knee", 1)])
def test_the_mean_leaves_a_stumble_out_and_loads_as_a_reference(save, load, tmp_path, title, to_si):
    time, force, starts = walk("force")
    knee = np.sin(2 * np.pi * np.interp(time, starts, np.arange(len(starts))))
    stumble = (time > starts[5] + 0.2) & (time < starts[5] + 0.5)
    force[stumble], knee[stumble] = 300, 2.5
    rows = "\n".join(f"{t:.3f},{f},{k}" for t, f, k in zip(time, force, knee, strict=True))
    file, out = save(f"time,=force,{title}\n{rows}\n"), tmp_path / "mean.csv"
    assert main(["cycles", str(file), "--channel==force", "--out", str(out)]) == 0
    mean = load(out)
    assert mean.time[-1] == pytest.approx(1.1, abs=0.01)
    assert mean.positions[:, 0] / to_si == pytest.approx(np.sin(2 * np.pi * mean.time / mean.time[-1]), abs=0.05)
    assert ",'=force," in out.read_text()


def test_no_mean_is_written_without_cycles_or_over_the_recording(save, tmp_path, capsys):
    text = "time_s,x\n" + "".join(f"{step},{step}\n" for step in range(50))
    file = save(text)
    for out in (tmp_path / "mean.csv", file):
        assert main(["cycles", str(file), "--channel", "x", "--out", str(out)]) == 2
    assert (list(tmp_path.iterdir()), file.read_text()) == ([], text)
    assert main(["cycles", str(file), "--channel", "x", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"cycles": []}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "channel", "count", "shortest", "longest"),
    [
        ("subject01_walk1_grf", "ground_force_vy", 11, 1.21, 1.25),
        ("subject02_running_arms_ik", "knee_angle_r", 14, 0.67, 0.70),
    ],
)
def test_real_gait(data, capsys, tmp_path, name, channel, count, shortest, longest):
    file, out = data / "opensim" / f"{name}.mot", tmp_path / "mean.csv"
    assert main(["cycles", str(file), "--channel", channel, "--json", "--out", str(out)]) == 0
    cycles = json.loads(capsys.readouterr().out)["cycles"]
    assert [cycle["valid"] and shortest <= round(cycle["duration_s"], 2) <= longest for cycle in cycles] == [
        True
    ] * count
    assert [each[:2] for each in read_recording(out).channels] == [each[:2] for each in read_recording(file).channels]
