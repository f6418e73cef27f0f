"""One random plant of the learning campaign, and how its run is judged. Everything here is simulated."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import rtctl
from rtctl_safety.compiled import Matrix
from rtctl_safety.norms import rms
from tests.support.own_drive import NOTCH_AT, OwnDrive
from tests.support.random_plants import random_rig

BY_TRIAL, CUT, FLOORS = 12, 30.0, 2.0
FILE_MODE_EVERY = 5


class Case(NamedTuple):
    description: str
    errors: list[float]  # by trial. True ones, but as measured where the encoder is on the motor and cannot see more
    floor: float  # the scatter of further trials of the last command, as measured
    true_floor: float  # the same of `errors`
    status: dict[str, Any]

    @property
    def ended_worse(self) -> bool:
        return self.errors[-1] > self.errors[0]

    @property
    def is_cut(self) -> bool:
        return self.errors[BY_TRIAL] <= max(self.errors[0] / CUT, FLOORS * max(self.floor, self.true_floor))

    @property
    def is_wrongly_settled(self) -> bool:
        return self.status["learning"] == "settled" and self.status["trials"][-1]["rms_error"] > FLOORS * self.floor

    @property
    def floor_ratio(self) -> float:
        """Of the reported floor to the scatter of repeats. Zero if none was reported."""
        return (self.status["noise_floor"] or 0.0) / self.floor


def run_case(seed: int, folder: Path, trials: int = BY_TRIAL + 1, repeats: int = 8) -> Case:
    """Every fifth rig in torque mode runs in file mode. The last command is then repeated, with no learning."""
    rig = random_rig(seed, folder)
    settings = tomllib.loads(rig.experiment.read_text())
    sees_load = settings["driver"].get("encoder_side") != "motor"

    def judge(description: str, play: Callable[[], tuple[Matrix, Matrix]], learn: Callable[[], object]) -> Case:
        errors = []
        for _ in range(trials):
            errors.append(rms(play()[sees_load]))
            learn()
        status = rtctl.status(folder / "book")
        again: Matrix = np.array([play() for _ in range(repeats + 1)][1:])
        floors = np.sqrt(again.var(axis=0, ddof=1).mean(axis=(1, 2))).tolist()
        return Case(description, errors, floors[0], floors[int(sees_load)], status)

    if rig.mode == "torque" and seed % FILE_MODE_EVERY == 0:
        stiffer = np.random.default_rng(seed).uniform(0.5, 0.8)
        drive = OwnDrive(rig.experiment, seed, stiffer, True, NOTCH_AT * settings["feedback"]["bandwidth_rad_s"])
        return judge(f"file mode, {rig.description}", drive.play, drive.hand_in)
    with rtctl.Session(rig.experiment, folder / "book", in_process=True, seed=seed) as session:
        session.arm()

        def play() -> tuple[Matrix, Matrix]:
            table = rtctl.trial_table(folder / "book", session.run_trial().index)
            measured, true = (
                np.column_stack(
                    [table[f"{name}.reference"] - table[f"{name}.{kind}"] for name in session.planned.names]
                )
                for kind in ("position", "true_position")
            )
            return measured[table["stage"] == "motion"], true[table["stage"] == "motion"]

        return judge(rig.description, play, session.learn)
