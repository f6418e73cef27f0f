"""Simulators that keep a diary of the true plant, which outlives any kill. Some claim to be hardware."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtctl_drivers.driver import Description, DriverConfig
from rtctl_drivers.sim.simulator import Simulator
from rtctl_drivers.sim.wearable import Wearable
from rtctl_safety.compiled import Vector

DIARY = "diary.bin"  # beside the experiment


class Witness(Simulator):
    def __init__(self, config: DriverConfig) -> None:
        self._diary: int | None = None
        super().__init__(replace(config, settings=config.settings | {"kind": "sim"}))
        self._diary = os.open(Path(config.folder, DIARY), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def write(self, command: Vector) -> None:
        super().write(command)
        if self._diary is not None:
            head = self.plant.body.head
            os.write(self._diary, np.r_[head.written_at, head.released, self.data.qpos, command].tobytes())


class Bench(Witness):
    def describe(self) -> Description:
        return replace(super().describe(), simulated=False)


class Worn(Wearable):
    def __init__(self, config: DriverConfig) -> None:
        super().__init__(replace(config, settings=config.settings | {"kind": "sim-ankle"}))

    def describe(self) -> Description:
        return replace(super().describe(), simulated=False)


def install(folder: Path) -> str:
    """Returns a PYTHONPATH under which the driver kinds `witness`, `bench` and `worn` exist."""
    info = folder / "campaign_drivers-1.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: campaign-drivers\nVersion: 1\n")
    kinds = [f"{kind.__name__.lower()} = {__name__}:{kind.__name__}" for kind in (Witness, Bench, Worn)]
    (info / "entry_points.txt").write_text("\n".join(["[rtctl.drivers]", *kinds]))
    return os.pathsep.join(filter(None, [str(folder), str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))


def read_diary(folder: Path, joints: int = 1) -> NDArray[np.void]:
    row = np.dtype([("time", "f8"), ("released", "f8"), ("positions", "f8", (joints,)), ("torques", "f8", (joints,))])
    return np.fromfile(folder / DIARY, row) if (folder / DIARY).exists() else np.zeros(0, row)
