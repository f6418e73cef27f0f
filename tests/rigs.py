"""Small experiments that plan and run quickly.

write_experiment(tmp_path, {"limits.velocity": 1.0, "driver.position_noise": None}, joints=2)
"""

import json

import numpy as np

NAMES = ("shoulder", "elbow")
DEFAULTS = {
    "rate_hz": 500,
    "model.file": "model.xml",
    "reference.file": "motion.csv",
    "feedback.bandwidth_rad_s": 20,
    "learning.max_step": 0.1,
    "limits.velocity": 4.0,
    "limits.torque_rate": 2000,
    "driver.kind": "sim",
    "driver.plant": "plant.xml",
    "driver.command_delay_s": 0.002,
    "driver.torque_lag_s": 0.003,
    "driver.position_noise": 1e-6,
}


def arm(joints=1, mass=1.0, friction=0.0, actuator='<motor joint="{}" ctrlrange="-20 20"/>'):
    """MJCF of a planar arm that hangs straight down at zero."""
    links = "".join(
        f"""<body name="{name}_link" pos="0 0 {-0.3 * index}">
        <joint name="{name}" axis="0 1 0" range="-2 2" armature="0.02" damping="0.05" frictionloss="{friction}"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="{mass}" contype="0" conaffinity="0"/>"""
        for index, name in enumerate(NAMES[:joints])
    )
    return f"""<mujoco><compiler angle="radian"/>
    <worldbody>{links}<site name="tool" pos="0 0 -0.3"/>{"</body>" * joints}</worldbody>
    <actuator>{"".join(actuator.format(name) for name in NAMES[:joints])}</actuator></mujoco>"""


def swing(joints=1, duration_s=0.6, size=0.4):
    """Times and positions of a move out and back, at rest at both ends."""
    time = np.linspace(0, duration_s, 121)
    return time, 0.3 + np.outer(np.sin(np.pi * time / duration_s) ** 4, [size, -size / 2][:joints])


def write_motion(path, time, positions, names=NAMES, digits=12):
    table = np.column_stack([time, positions])
    header = ",".join(["time_s", *names[: table.shape[1] - 1]])
    np.savetxt(path, table, f"%.{digits}f", ",", header=header, comments="")
    return path


def write_experiment(folder, keys=None, *, joints=1, motion=None, model=None, plant=None, names=NAMES):
    """Write a model, a heavier plant, a motion and their experiment, and return the experiment's path.

    `keys` maps dotted keys to values; None removes a key or a whole table. `motion` is (time, positions).
    `model` and `plant` are XML text; a `model` without a `plant` serves as both.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.xml").write_text(model or arm(joints))
    (folder / "plant.xml").write_text(plant or model or arm(joints, mass=1.2, friction=0.02))
    write_motion(folder / "motion.csv", *(motion or swing(joints)), names)
    merged = DEFAULTS | (keys or {})
    lines = [
        f"{key} = {_toml(value)}\n"
        for key, value in merged.items()
        if value is not None and merged.get(key.partition(".")[0], ...) is not None
    ]
    (folder / "experiment.toml").write_text("".join(lines))
    return folder / "experiment.toml"


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value) if isinstance(value, str | bool) else str(value)
