"""Rigs with a known truth, and real recordings as logs, for the checks of identification."""

import shutil
from pathlib import Path

import mujoco
import numpy as np
from scipy.signal import butter, sosfiltfilt

from rtctl.config.examples import example
from rtctl.learn.filters import resample
from rtctl.motion import read_recording
from rtctl_safety.compiled import Matrix, Vector

RATE_HZ, PLANT_STEP_S = 500, 0.0005
JOINTS = ("shoulder", "elbow")
Recorded = tuple[Vector, Matrix, Matrix]  # times, positions and torques


def two_link(mass: Vector, reach: Vector, damping: Vector, friction: Vector, step: float) -> str:
    links = "".join(
        f"""<body name="{name}_link" pos="0 0 {-0.3 * index}">
        <inertial pos="0 0 {-reach[index]}" mass="{mass[index]}" diaginertia="0.008 0.008 0.001"/>
        <joint name="{name}" axis="0 1 0" range="-2.5 2.5" armature="0.02" damping="{damping[index]}"
         frictionloss="{friction[index]}"/>"""
        for index, name in enumerate(JOINTS)
    )
    motors = "".join(f'<motor joint="{name}" ctrlrange="-20 20"/>' for name in JOINTS)
    return f"""<mujoco><compiler angle="radian"/><option timestep="{step}" integrator="implicitfast"/>
    <worldbody>{links}</body></body></worldbody><actuator>{motors}</actuator></mujoco>"""


def random_arm(folder: Path, seed: int) -> tuple[Path, dict[str, float]]:
    """An experiment on a planar arm with a random plant, and the plant's true parameters."""
    draw, time = np.random.default_rng(seed).uniform, np.linspace(0, 2, 201)
    plant = two_link(draw(0.8, 1.4, 2), draw(0.12, 0.2, 2), draw(0.03, 0.2, 2), draw(0.05, 0.3, 2), PLANT_STEP_S)
    delay, lag = draw(0.001, 0.006), draw(0.001, 0.005)
    angles = 0.3 + np.sin(np.pi * time / 2)[:, None] ** 2 * np.sin(time[:, None] * [4.0, 6.5]) * [0.6, 0.45]
    folder.mkdir(parents=True)
    np.savetxt(folder / "motion.csv", np.c_[time, angles], delimiter=",", header="time_s,shoulder,elbow", comments="")
    (folder / "plant.xml").write_text(plant)
    (folder / "model.xml").write_text(two_link(np.ones(2), np.full(2, 0.15), np.zeros(2), np.zeros(2), 0.002))
    (folder / "arm.toml").write_text(
        f"""rate_hz = {RATE_HZ}
        model.file = "model.xml"
        reference.file = "motion.csv"
        limits = {{velocity = 8.0, torque_rate = 2000}}
        [driver]
        kind = "sim"
        plant = "plant.xml"
        command_delay_s = {delay}
        torque_lag_s = {lag}
        position_noise = 1e-4
        friction_variation = 0.05"""
    )
    # Holding a command for a period delays it by half of one, and MuJoCo's step gives half of its own back.
    late = delay + lag + (1 / RATE_HZ - PLANT_STEP_S) / 2
    return folder / "arm.toml", true_values(plant) | {"delay_plus_lag_s": late, "lag_share": lag / late}


def true_values(xml: str) -> dict[str, float]:
    """For bodies whose principal axes are their own."""
    physics, found = mujoco.MjModel.from_xml_string(xml), dict[str, float]()
    for body in map(physics.body, range(1, physics.nbody)):
        mass, centre = body.mass[0], body.ipos
        inertia = np.diag(body.inertia) + mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
        found |= {f"{body.name}.i{'xyz'[a]}{'xyz'[b]}": inertia[a, b] for a in range(3) for b in range(a, 3)}
        found |= {f"{body.name}.m{axis}": mass * place for axis, place in zip("xyz", centre, strict=True)}
        found[f"{body.name}.mass"] = mass
    for joint in map(physics.joint, range(physics.njnt)):
        values = joint.armature[0], joint.damping[0], joint.frictionloss[0], joint.stiffness[0], 0.0
        names = ("armature", "damping", "friction", "stiffness", "preload")
        found |= {f"{joint.name}.{name}": value for name, value in zip(names, values, strict=True)}
    return found


def wrist(folder: Path, truth: str, stiffness: float = 18.0) -> Path:
    """The packaged forearm, with a plant whose wrist is "locked" or "free"."""
    shutil.copytree(example("wrist/reach.toml").parent, folder)
    for name, old, new in (
        ("reach.toml", "plant-free.xml", f"plant-{truth}.xml"),
        ("plant-free.xml", 'stiffness="18"', f'stiffness="{stiffness}"'),
    ):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    return folder / "reach.toml"


def acrobot_trial(data: Path, number: int) -> Recorded:
    recording = read_recording(data / f"acrobot/tvlqr_experiment{number:02}.csv")
    tables = [np.column_stack([recording.channel(f"{kind}_meas{n}").values for n in (1, 2)]) for kind in ("pos", "tau")]
    return recording.time, tables[0], tables[1]


def panda_halves(data: Path) -> list[Recorded]:
    bag = read_recording(data / "ros/panda_exciting_trajectory.mcap")
    tables = [
        np.column_stack([bag.channel(f"fer_joint{n}{end}").values for n in range(1, 8)]) for end in ("", ".effort")
    ]
    return list(zip(*(np.array_split(table, 2) for table in (bag.time, *tables)), strict=True))


def write_log(path: Path, names: list[str], log: Recorded, effort: str = "torque") -> Path:
    header = ",".join(["time_s", *(f"{name}.{kind}" for kind in ("position", effort) for name in names)])
    np.savetxt(path, np.column_stack(log), delimiter=",", header=header, comments="")
    return path


def torque_residual(model: Path, log: Recorded, cutoff_hz: float) -> float:
    """RMS over rows and joints, by a Butterworth filter and MuJoCo's inverse dynamics: none of the fit's code."""
    physics, step = mujoco.MjModel.from_xml_path(str(model)), float(np.median(np.diff(log[0])))
    data, sections = mujoco.MjData(physics), butter(4, cutoff_hz, fs=1 / step, output="sos")
    times = np.arange(log[0][0], log[0][-1], step)
    positions, torques = (sosfiltfilt(sections, resample(log[0], table, times), axis=0) for table in log[1:])
    velocities = np.gradient(positions, step, axis=0)
    for row, state in enumerate(zip(positions, velocities, np.gradient(velocities, step, axis=0), strict=True)):
        data.qpos[:], data.qvel[:], data.qacc[:] = state
        mujoco.mj_inverse(physics, data)
        torques[row] -= data.qfrc_inverse
    return float(np.sqrt(np.mean(torques[10:-10] ** 2)))
