"""Rigs of any size, which nothing in rtctl was tuned on."""

from pathlib import Path

import numpy as np

REACH_M, MASS_KG = 0.9, 9.0
SAMPLE_S = 0.01
EXPERIMENT = """rate_hz = 1000
model.file = "model.xml"
reference.file = "motion.csv"
feedback.bandwidth_rad_s = 20
limits.velocity = 4.0
limits.torque_rate = 20000
driver = {kind = "sim", plant = "plant.xml", command_delay_s = 0.002, torque_lag_s = 0.003, position_noise = 1e-5}
"""


def write_chain(folder: Path, joints: int, seconds: float) -> Path:
    """A hanging chain whose hinges alternate in direction, a plant that is heavier and has friction, and a sway."""
    folder.mkdir(parents=True)
    (folder / "model.xml").write_text(_chain(joints, MASS_KG, 0.0))
    (folder / "plant.xml").write_text(_chain(joints, 1.1 * MASS_KG, 0.05))
    time = np.linspace(0, seconds, round(seconds / SAMPLE_S) + 1)[:, None]
    fade = np.sin(np.pi / 2 * np.clip(np.minimum(time, seconds - time) / 0.5, 0, 1)) ** 4
    order = np.arange(joints)
    positions = 0.1 / joints + 0.3 / np.sqrt(joints) * fade * np.sin((3 + 0.1 * order) * time + order)
    header = ",".join(["time_s", *(f"j{joint}" for joint in order)])
    np.savetxt(folder / "motion.csv", np.hstack([time, positions]), "%.9f", ",", header=header, comments="")
    (folder / "experiment.toml").write_text(EXPERIMENT)
    return folder / "experiment.toml"


def _chain(joints: int, mass: float, friction: float) -> str:
    length = REACH_M / joints
    links = "".join(
        f"""<body name="link{joint}" pos="0 0 {-length if joint else 0}">
        <joint name="j{joint}" axis="{joint % 2} {1 - joint % 2} 0" range="-2 2"/>
        <geom type="capsule" fromto="0 0 0 0 0 {-length}" size="0.02" mass="{mass / joints}"/>"""
        for joint in range(joints)
    )
    motors = "".join(f'<motor joint="j{joint}" ctrlrange="-200 200"/>' for joint in range(joints))
    return f"""<mujoco><compiler angle="radian"/><option timestep="0.001" integrator="implicitfast"/>
    <default><joint armature="0.1" frictionloss="{friction}"/><geom contype="0" conaffinity="0"/></default>
    <worldbody>{links}{"</body>" * joints}</worldbody><actuator>{motors}</actuator></mujoco>"""
