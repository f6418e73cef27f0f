"""Real files, each through a whole run on a plant that the model gets wrong."""

import pytest

import rtctl
from rtctl.config.examples import example
from tests.rigs import arm, write_experiment

pytestmark = pytest.mark.real_data

RAIL_ARM = (
    ("linear_rail_joint", "slide", "1 0 0", "0 0 0.1", 10, 400),
    ("shoulder_pan_joint", "hinge", "0 0 1", "0 0 0.16", 3.7, 150),
    ("shoulder_lift_joint", "hinge", "0 1 0", "0.42 0 0", 8.4, 150),
    ("elbow_joint", "hinge", "0 1 0", "0.39 0 0", 2.3, 150),
    ("wrist_1_joint", "hinge", "0 1 0", "0 0.13 0", 1.2, 28),
    ("wrist_2_joint", "hinge", "0 0 -1", "0 0 -0.1", 1.2, 28),
    ("wrist_3_joint", "hinge", "0 1 0", "0 0.1 0", 0.3, 28),
)


def rail_arm(heavier=1.0, friction=0.0):
    bodies, place = "", "0 0 0"
    for name, kind, axis, reach, mass, _ in RAIL_ARM:
        bodies += f"""<body pos="{place}"><joint name="{name}" type="{kind}" axis="{axis}" armature="0.1"
        frictionloss="{friction}"/><geom type="capsule" fromto="0 0 0 {reach}" size="0.04" mass="{mass * heavier}"/>"""
        place = reach
    motors = "".join(f'<motor joint="{name}" ctrlrange="-{most} {most}"/>' for name, *_, most in RAIL_ARM)
    return f"""<mujoco><default><geom contype="0" conaffinity="0"/></default>
    <worldbody>{bodies}{"</body>" * len(RAIL_ARM)}</worldbody><actuator>{motors}</actuator></mujoco>"""


def elbow_flexion(folder, data):
    columns = {"shoulder": "r_shoulder_elev", "elbow": "r_elbow_flex"}
    keys = {"reference.file": str(data / "opensim/arm26_InverseKinematics.mot"), "reference.columns": columns}
    return write_experiment(
        folder,
        keys | {"limits.velocity": 6.0, "reference.lowpass_hz": 6},
        joints=2,
        plant=arm(2, 1.2, 0.1),
        model=arm(2),
    )


def square(folder, data):
    keys = {"reference.file": str(data / "ros/square_traj.yaml"), "reference.lowpass_hz": 8}
    return write_experiment(folder, keys | {"limits.torque_rate": 20000}, model=rail_arm(), plant=rail_arm(1.1, 0.5))


def toe_marker(folder, data):
    file, posture = data / "opensim/subject01_walk1.trc", [0, -0.1, 0, -1.9, 0, 1.9, 0]
    placing = {"axes": "x,-z,y", "scale": 0.4, "posture": posture, "lowpass_hz": 6.0, "speed": 0.5}
    found = rtctl.follow(example("arm7/swing.toml"), file, {"tool": "R.Toe.Tip"}, folder / "toe.csv", **placing)
    assert found["worst_residual_mm"] < 1
    model, plant = (example(f"arm7/{name}.xml").read_text() for name in ("model", "plant"))
    return write_experiment(folder, {"reference.file": "toe.csv", "limits.torque_rate": 5000}, model=model, plant=plant)


def pendulum(folder, data):
    keys = {"reference.file": str(data / "pendulum/direct_collocation.csv"), "reference.columns": {"pivot": "pos"}}
    model, plant = (example(f"pendulum/{name}.xml").read_text() for name in ("model", "plant"))
    return write_experiment(folder, keys | {"limits.velocity": 15.0, "limits.torque": 2.7}, model=model, plant=plant)


@pytest.mark.parametrize("experiment", [elbow_flexion, square, toe_marker, pendulum])
def test_learning_cuts_the_true_error_ten_times_within_ten_trials(tmp_path, shared, experiment):
    errors = []
    with rtctl.Session(experiment(tmp_path, shared / "data"), tmp_path / "book", in_process=True) as session:
        session.arm()
        while len(errors) < 10 and not (errors and errors[-1] < errors[0] / 10):
            session.learn()
            errors.append(session.run_trial().metrics["true_rms_error"])
    assert errors[-1] < errors[0] / 10
