"""Logs from plain MuJoCo, so that none of rtctl makes them."""

import mujoco
import numpy as np

from tests.rigs import NAMES, arm


def simulate(xml, seconds=3.0, step=0.002, delay_rows=3, noise=2e-5, seed=0, sizes=(0.6, 0.5), motors=(1, 1)):
    """Times, positions and commands of plain MuJoCo under PD control, by the joints of `NAMES` that it has."""
    physics = mujoco.MjModel.from_xml_string(xml)
    physics.opt.timestep, physics.opt.integrator = step / 4, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    data, joints, generator = mujoco.MjData(physics), min(physics.nv, 2), np.random.default_rng(seed)
    times = np.arange(round(seconds / step)) * step
    waves = np.sin(times[:, None] * [3, 4.5] * generator.uniform(0.8, 1.2, 2)) + 0.25 * np.sin(times[:, None] * [11, 8])
    positions, commands = np.zeros((2, len(times), joints))
    for row, goal in enumerate((waves * sizes)[:, :joints]):
        positions[row] = data.qpos[:joints]
        commands[row] = [20, 6][:joints] * (goal - positions[row]) - [2, 0.5][:joints] * data.qvel[:joints]
        commands[row] *= motors[:joints]
        data.qfrc_applied[:joints] = commands[max(0, row - delay_rows)]
        mujoco.mj_step(physics, data, 4)
    return times, positions + generator.normal(0, noise, positions.shape), commands


def write_log(path, times, positions, efforts, kind="command", order=None):
    columns = {"time_s": times}
    for name, position, effort in zip(NAMES, positions.T, efforts.T, strict=False):
        columns |= {f"{name}.position": position, f"{name}.{kind}": effort}
    names = order or list(columns)
    np.savetxt(
        path, np.column_stack([columns[name] for name in names]), "%.17g", ",", header=",".join(names), comments=""
    )
    return path


def force_gap(one, other):
    """The RMS difference of two MuJoCo models' inverse dynamics at random states, as a share of the second's."""
    forces, states = np.zeros((2, 40, 2)), np.random.default_rng(1).normal(size=(40, 3, 2)) * [[0.5], [2], [10]]
    for physics, table in zip((one, other), forces, strict=True):
        data = mujoco.MjData(physics)
        for row, (data.qpos[:2], data.qvel[:2], data.qacc[:2]) in enumerate(states):
            mujoco.mj_inverse(physics, data)
            table[row] = data.qfrc_inverse[:2]
    return np.linalg.norm(forces[0] - forces[1]) / np.linalg.norm(forces[1])


PLANT = arm(2, mass=1.3, friction=0.15)
