"""An experiment with some keys changed and its plant scaled, which can be written anywhere."""

import inspect
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from rtctl.config.changes import Table, dotted, with_changes
from rtctl.config.continuous import ContinuousExperiment
from rtctl.config.experiment import Experiment, ModelSettings
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.parameters import parameters_of, to_mjcf, with_parameters
from rtctl.service.rig.rig import SIMULATORS
from rtctl_drivers.mechanism import load_mechanism
from rtctl_drivers.registry import anchor, find_driver, is_users_own
from rtctl_drivers.section import read_section
from rtctl_drivers.sim.settings import SimSettings
from rtctl_safety.errors import InputError

NOT_SIMULATED = "driver.kind should name a simulated driver: nothing unattended runs on hardware"
_SCALED = {"mass": ("mass", "inertia"), "friction": ("friction",), "damping": ("damping",), "armature": ("armature",)}


@dataclass(frozen=True)
class Variant:
    table: Table  # with absolute paths
    plant: dict[str, float]  # factors
    files: list[Path]

    def write(self, folder: Path) -> Path:
        table = self.table
        if self.plant:
            (folder / "plant.xml").write_text(self._scaled_plant(), encoding="utf-8")
            table = with_changes(table, {"driver.plant": "plant.xml"})
        (folder / "experiment.toml").write_text(tomli_w.dumps(table), encoding="utf-8")
        return folder / "experiment.toml"

    def _scaled_plant(self) -> str:
        path = Path(self.table["driver"]["plant"])
        options = read_section(ModelSettings, self.table["model"], path.parent)
        mechanism = load_mechanism(path, self.table.get("mode", "torque"), options)
        plant = Model("plant", mechanism, mechanism.model, 0.0)
        values = parameters_of(plant)
        scaled = {name: getattr(values, name) * factor for key, factor in self.plant.items() for name in _SCALED[key]}
        changed = with_parameters(plant, "plant", values._replace(**scaled), 0.0, 0.0)
        spec = changed.mechanism.spec
        spec.meshdir, spec.texturedir = (str(path.parent / place) for place in (spec.meshdir, spec.texturedir))
        return to_mjcf(changed)


def make_variant(table: Table, folder: Path, changes: Table) -> Variant:
    """`table`'s paths are relative to `folder`. Keys under `plant` scale the simulator's true plant."""
    table = with_changes(table, changes)
    factors = table.pop("plant", {})
    plant = dict(dotted(factors)) if isinstance(factors, dict) else {"": factors}
    is_continuous = table.get("mode") == "continuous"
    read_section(ContinuousExperiment if is_continuous else Experiment, table, folder)
    driver = table.get("driver", {})
    is_own = is_users_own(driver.get("kind", ""))
    if not (is_own or driver.get("kind") in SIMULATORS):
        raise InputError(NOT_SIMULATED)
    if "participant" in table or "link" in table:
        raise InputError("a simulated run takes no [participant], whose ledger it would fill, and no [link]")
    if driver["kind"] == "sim":
        read_section(SimSettings, driver, folder, "driver")
    for key, factor in plant.items():
        if key not in _SCALED or driver["kind"] != "sim" or not _is_factor(factor, key):
            raise InputError(f"plant.{key}: the sim driver's plant takes a positive factor on {', '.join(_SCALED)}")
    places = [(part, "file") for part in (table.get("model", {}), table["reference"], *table.get("sensors", []))]
    files = []
    if is_own:
        driver["kind"] = anchor(driver["kind"], folder)
        files += _driver_code(driver["kind"])
        places += [(driver, key) for key, value in driver.items() if key != "kind" and _is_file(folder, value)]
    else:
        places.append((driver, "plant"))
    for section, key in places:
        if isinstance(section.get(key), str):
            files.append(folder / os.path.expanduser(section[key]))  # noqa: PTH111 (as the experiment's reader does)
            section[key] = str(files[-1])
            if not files[-1].exists():
                raise InputError(f"{files[-1]}: there is no such file")
    return Variant(table, plant, files)


def _driver_code(kind: str) -> list[Path]:
    """Its own file and those beside it, which it may import."""
    return sorted(Path(inspect.getfile(find_driver(kind))).parent.glob("*.py"))


def _is_file(folder: Path, value: Any) -> bool:
    return isinstance(value, str) and os.path.isfile(folder / os.path.expanduser(value))  # noqa: PTH111, PTH113


def _is_factor(value: Any, key: str) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf and (value > 0 or key != "mass")
