"""Runs init, check and run on every scene.xml and URDF under a folder of models, such as MuJoCo Menagerie.

python tools/upkeep/model_survey.py FOLDER [--trials 6] [--mode torque] [--only NAME ...]

Each gets a small swing about its rest pose: all joints of an arm, or the first limb of a floating robot. The plant is
the one that init writes. It prints how many times the error fell, or why the model was refused.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import rtctl
from rtctl_drivers.gripper import is_within
from rtctl_drivers.mechanism import CommandMode, load_mechanism
from rtctl_drivers.model_file import read_spec
from rtctl_drivers.model_options import ModelOptions

SWING_SHARE, MOST_SWING, DURATION_S = 0.1, 0.3, 2.0


def write_swing(model: Path, out: Path) -> None:
    options = ModelOptions(fixed_base=True)
    rig = load_mechanism(model, "torque", options)
    drawn, bodies = read_spec(model, options)[0].compile(), rig.model.jnt_bodyid
    rest = drawn.key_qpos[0] if drawn.nkey else drawn.qpos0
    time = np.linspace(0, DURATION_S, 201)
    columns = {"time": time}
    for joint, body in zip(rig.measured, bodies, strict=True):
        if not rig.welds.bases or is_within(rig.model, body, bodies[0]):
            size = min(MOST_SWING, SWING_SHARE * (joint.upper - joint.lower))
            start = np.clip(rest[drawn.joint(joint.name).qposadr[0]], joint.lower + size, joint.upper - size)
            inward = 1 if start - joint.lower <= joint.upper - start else -1
            columns[joint.name] = start + inward * size * np.sin(np.pi * time / DURATION_S) ** 4
    np.savetxt(out, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")


def survey(model: Path, trials: int, mode: CommandMode | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        motion, experiment = Path(scratch, "swing.csv"), Path(scratch, "swing.toml")
        try:
            write_swing(model, motion)
            rtctl.init(model, motion, experiment, mode)
            joints = len(rtctl.check(experiment)["peak_velocity"])
            done = rtctl.run(experiment, Path(scratch, "logbook"), trials, in_process=True)
        except (rtctl.InputError, rtctl.RunError) as error:
            return str(error).replace(f"{experiment}: ", "")
    first, *_, last = (trial.rms_error for trial in done if trial.rms_error is not None)
    return f"{joints} joints, error {first:.3g} to {last:.3g}, {first / last:.3g} times less"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=6, choices=range(2, 101), metavar="N")
    parser.add_argument("--mode", choices=["torque", "position"])
    parser.add_argument("--only", nargs="+", default=[""])
    asked = parser.parse_args()
    for model in sorted([*asked.folder.rglob("scene.xml"), *asked.folder.rglob("*.urdf")]):
        if any(name in str(place := model.relative_to(asked.folder)) for name in asked.only):
            print(f"{place}: {survey(model.resolve(), asked.trials, asked.mode)}", flush=True)


if __name__ == "__main__":
    main()
