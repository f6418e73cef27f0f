"""The expected figures are those published with the recordings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rtctl.motion import JointSpec, describe, read_recording

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(
    ("name", "samples", "channels", "duration_s", "units"),
    [
        ("opensim/arm26_InverseKinematics.mot", 121, 11, 1, {"r_elbow_flex": "deg", "r_acromion_tx": "m"}),
        ("opensim/subject01_walk1_ik.mot", 211, 23, 3.5, {"knee_angle_r": "deg", "pelvis_ty": "m"}),
        (
            "opensim/subject01_walk1_grf.mot",
            9009,
            18,
            15.01,
            {"ground_force_vy": "N", "ground_force_px": "m"},
        ),
        (
            "opensim/subject01_walk1_ik_simm.mot",
            73,
            164,
            1.2,
            {"pelvis_tilt": "deg", "ground_torque_x": "N m"},
        ),
        ("opensim/subject02_running_arms_ik.mot", 600, 160, 9.98, {"knee_angle_r": "deg"}),
        ("opensim/normal_gait.mot", 51, 17, 1, {"knee_angle_r": "deg", "pelvis_ty": "m"}),
        ("opensim/subject01_walk1.trc", 151, 41 * 3, 2.5, {"R.ASIS.x": "mm"}),
        ("opensim/walking2.c3d", 1249, 44 * 3, 1248 / 250, {"RTH1.z": "mm"}),
        ("acrobot/tvlqr_experiment01.csv", 4885, 14, 10, {"pos_meas1": "unknown"}),
        ("acrobot/tvlqr_experiment02.csv", 4877, 14, 10, {"tau_meas2": "unknown"}),
        ("acrobot/ilqr_reference.csv", 5999, 16, 5.998, {"K11": "unknown"}),
        ("pendulum/direct_collocation.csv", 1000, 3, 8.089, {"pos": "unknown"}),
        ("arms/ur_rtde_robot_data.csv", 256, 118, 25.5, {"target_q_0": "unknown"}),
        ("arms/panda_recorded.csv", 727, 7, 24.2, {"fer_joint1": "unknown"}),
        ("ros/panda_exciting_trajectory.db3", 727, 21, 24.2, {"fer_joint1": "rad or m"}),
        ("ros/panda_exciting_trajectory.mcap", 727, 21, 24.2, {"fer_joint7.effort": "N m or N"}),
        ("ros/square_traj.yaml", 361, 21, 5.58, {"linear_rail_joint": "rad or m"}),
    ],
)
def test_samples_names_duration_and_units(data, name, samples, channels, duration_s, units):
    found = describe(data / name)
    assert (found["samples"], len(found["channels"])) == (samples, channels)
    assert found["duration_s"] == pytest.approx(duration_s, abs=0.005)
    assert units.items() <= {(channel["name"], channel["unit"]) for channel in found["channels"]}


def test_the_panda_recording_is_the_same_in_three_formats(data, load):
    joints = [JointSpec(f"fer_joint{i}", "rad") for i in range(1, 8)]
    db3, mcap = (load(data / f"ros/panda_exciting_trajectory.{kind}", *joints) for kind in ("db3", "mcap"))
    csv = load(data / "arms/panda_recorded.csv", *joints)
    assert db3.steps[-1]["output_sha256"] == mcap.steps[-1]["output_sha256"]
    assert_array_equal(csv.time, db3.time)
    assert_allclose(csv.positions, db3.positions, rtol=0, atol=5.1e-10)  # The CSV has nine decimals.


def test_the_unflagged_elbow_is_in_degrees(data, load):
    elbow = load(data / "opensim/arm26_InverseKinematics.mot", "r_elbow_flex").positions
    assert_allclose(np.degrees([elbow.min(), elbow.max()]), [0.9, 90.1], atol=0.05)


def test_planned_points_may_be_far_apart(data, load):
    motion = load(data / "ros/square_traj.yaml", JointSpec("linear_rail_joint", "m"), "wrist_1_joint")
    assert np.diff(motion.time).max() == pytest.approx(0.455, abs=1e-3)
    assert_allclose(motion.positions[0], [0.00032578, -0.740018], rtol=1e-5)


def test_hidden_c3d_markers_are_nan(data):
    hidden = [np.isnan(channel.values).sum() for channel in read_recording(data / "opensim/walking2.c3d").channels]
    assert (min(hidden), max(hidden)) == (247, 835)
