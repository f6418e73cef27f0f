"""A stand-in for a drive of your own: plays a command file on a simulated arm, and writes the log.

    python drive.py command.csv log.csv

It uses nothing of rtctl. Its feedback is a PD loop on each joint, whose gains rtctl is never told.
"""

import csv
import sys
from pathlib import Path

import mujoco
import numpy as np

PLANT = Path(__file__).parent.parent / "arm7" / "plant.xml"
STIFFNESS = np.array([600, 600, 600, 600, 100, 100, 50])
DAMPING = np.array([40, 40, 30, 30, 6, 6, 4])
DELAY_ROWS, SETTLE_ROWS, NOISE = 3, 500, 2e-5


def play(command: Path, log: Path, seed: int | None = None) -> float:
    """Returns the true RMS error over the motion, which only a simulation knows."""
    model = mujoco.MjModel.from_xml_path(str(PLANT))
    data, names = mujoco.MjData(model), [model.joint(index).name for index in range(model.njnt)]
    with command.open() as file:
        rows = list(csv.DictReader(file))
    time = np.array([float(row["time_s"]) for row in rows])
    reference, velocity, feedforward = (
        np.array([[float(row[f"{name}.{column}"]) for name in names] for row in rows])
        for column in ("reference", "reference_velocity", "feedforward")
    )
    noise = np.random.default_rng(seed).normal(0, NOISE, reference.shape)
    true, sent = np.zeros_like(reference), np.tile(feedforward[0], (len(rows), 1))
    data.qpos[:] = reference[0]
    for row in [0] * SETTLE_ROWS + list(range(len(rows))):
        true[row] = data.qpos
        error = reference[row] - true[row] - noise[row]
        sent[row] = feedforward[row] + STIFFNESS * error + DAMPING * (velocity[row] - data.qvel)
        data.ctrl[:] = sent[max(row - DELAY_ROWS, 0)]
        mujoco.mj_step(model, data, round((time[1] - time[0]) / model.opt.timestep))
    header = ",".join(["time_s", *(f"{name}.{column}" for column in ("position", "command") for name in names)])
    np.savetxt(log, np.column_stack([time, true + noise, sent]), "%.9f", ",", header=header, comments="")
    return float(np.sqrt(np.mean((true - reference)[[row["stage"] == "motion" for row in rows]] ** 2)))


if __name__ == "__main__":
    print(f"true RMS error: {play(Path(sys.argv[1]), Path(sys.argv[2])):.3g} rad")
