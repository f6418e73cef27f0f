import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

from rtctl.motion import JointSpec
from rtctl_safety.errors import InputError

TIME = np.arange(101) / 50
ENDLESS = JointSpec("knee", "rad")


def table(angles, time=TIME, title="knee"):
    return f"time,{title}\n" + "".join(f"{t},{a}\n" for t, a in zip(time, angles, strict=True))


def trajectory(angles):
    points = [{"positions": [a], "time_from_start": t} for t, a in zip(TIME.tolist(), angles.tolist(), strict=True)]
    return yaml.dump({"joint_names": ["knee"], "points": points})


def wrapped(angles, lowest=-np.pi):
    return (angles - lowest) % (2 * np.pi) + lowest


@pytest.mark.parametrize(
    "angles",
    [3 + 0.4 * np.sin(3 * TIME), 20 * TIME, -100 * TIME, np.pi - 1e-5 * (-1) ** np.arange(101)],
    ids=["swing", "many turns", "two radians a sample", "flicker on the seam"],
)
def test_wrapped_angles_are_unwrapped_and_that_is_said(save, load, angles):
    degrees = table(np.degrees(wrapped(angles + np.pi, 0)), title="knee (deg)")
    for motion in (
        load(save(table(wrapped(angles))), ENDLESS),
        load(save(trajectory(wrapped(angles)), "motion.yaml"), ENDLESS),
        load(save(degrees), ENDLESS, offset=-np.pi),
    ):
        assert_allclose(motion.positions[:, 0], angles, atol=1e-9)
        assert "unwrapped" in motion.notes[0]
    assert_allclose(load(save(table(wrapped(angles))), ENDLESS, unwrap=False).positions[:, 0], wrapped(angles))


def test_a_wrap_is_undone_before_a_gap_is_filled_and_on_the_turn_that_fits(save, load):
    angles = 0.3 * (TIME - 1)
    written = np.where(np.abs(TIME - 1) < 0.03, np.nan, np.degrees(wrapped(angles, 0)))
    motion = load(save(table(written, title="knee (deg)")), sign=-1, scale=0.5)
    assert_allclose(motion.positions[:, 0], -0.5 * angles, atol=1e-9)


@pytest.mark.parametrize(
    ("angles", "step_s"),
    [([0, 3.5], 2), ([0, 2 * np.pi, 0], 2), ([0, 2 * np.pi], 0.2), ([0, 12, 24], 1), (6.0 * np.arange(50), 0.1)],
)
def test_long_moves_are_played_as_written(save, load, angles, step_s):
    motion = load(save(table(angles, step_s * np.arange(len(angles)))), ENDLESS, unit="rad")
    assert_allclose(motion.positions[:, 0], angles)
    assert not motion.notes


def test_waypoints_that_could_go_either_way_round_need_the_key(save, load):
    path = save(table([2.9, -2.9], [0, 2]))
    with pytest.raises(InputError, match=r"line 3.*reference\.unwrap"):
        load(path, ENDLESS)
    assert load(path, ENDLESS, unwrap=True).positions[1, 0] == pytest.approx(2 * np.pi - 2.9)
    assert load(path, JointSpec("knee", "rad", -3, 3)).positions[1, 0] == -2.9


def test_encoder_counts_are_not_taken_for_degrees_or_wraps(save, load):
    counts = np.round(2048 + 500 * np.sin(3 * TIME))
    with pytest.raises(InputError, match="encoder counts"):
        load(save(table(counts)))
    motion = load(save(table(counts)), scale=2 * np.pi / 4096, offset=-np.pi)
    assert_allclose(motion.positions[:, 0], (counts - 2048) * 2 * np.pi / 4096, atol=1e-12)


@pytest.mark.parametrize("name", ["knee_angle_r{}", "/jointset/knee/knee_angle_r{}/value"])
@pytest.mark.parametrize("written", [np.radians, np.asarray], ids=["OpenSim 4", "OpenSim 3"])
def test_opensims_coupled_coordinate_is_read_in_its_own_unit(save, load, name, written):
    knee = 30 + 25 * np.sin(3 * TIME)
    rows = "".join(f"{t}\t{a}\t{b}\n" for t, a, b in zip(TIME, knee, written(knee), strict=True))
    names = [name.format(""), name.format("_beta")]
    path = save("inDegrees=yes\nendheader\ntime\t" + "\t".join(names) + "\n" + rows, "walk.mot")
    assert_allclose(load(path, *names).positions.T, [np.radians(knee)] * 2)
