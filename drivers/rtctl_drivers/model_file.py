"""Reads an MJCF or URDF file, and corrects MuJoCo where it takes a URDF for something that it does not say."""

from collections import deque
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from rtctl_drivers.contacts import LINK_MARK
from rtctl_drivers.model_options import ModelOptions
from rtctl_safety.errors import InputError

# MuJoCo would print its warnings and drop a log file into the user's folder. A simulation's are read from mjData.
_warnings: deque[str] = deque(maxlen=100)
mujoco.set_mju_user_warning(_warnings.append)


def read_spec(path: Path, options: ModelOptions) -> Any:
    """An MjSpec that has not been compiled."""
    if path.suffix not in (".xml", ".urdf"):
        raise InputError("MuJoCo reads a model only if its name ends in .xml or .urdf")
    _warnings.clear()
    spec = mujoco.MjSpec.from_file(str(path))
    if any("NaN" in warning for warning in _warnings):
        raise InputError("it has a NaN, which MuJoCo would take for a value left out")
    if is_urdf(path):
        _drop_lost_meshes(spec)
        for number, geom in enumerate(geom for geom in spec.geoms if geom.contype):
            geom.name = f"{geom.parent.name}{LINK_MARK}{number}"
        if not options.first_rules:
            _weigh_by_inertials(spec)
    return spec


def is_urdf(path: Path) -> bool:
    """By its first element, as MuJoCo tells them apart."""
    with path.open("rb") as file:
        try:
            return next(ElementTree.iterparse(file, ["start"]))[1].tag == "robot"
        except ElementTree.ParseError:  # MuJoCo's parser forgives more, such as a blank line at the top
            return path.suffix == ".urdf"


def _drop_lost_meshes(spec: Any) -> None:
    """Only ROS can find a package:// mesh, and a URDF states each link's inertia without one."""
    lost = [mesh for mesh in spec.meshes if mesh.file.startswith("package:")]
    names = {mesh.name for mesh in lost}
    for element in [*(geom for geom in spec.geoms if geom.meshname in names), *lost]:
        spec.delete(element)


def _weigh_by_inertials(spec: Any) -> None:
    """A URDF link without an <inertial> has no mass, but MuJoCo would fill its shapes with water."""
    if spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
        return
    for geom in spec.geoms:
        geom.density = 0.0
    for joint in spec.joints:
        if not spec.compiler.boundmass and not _has_mass(joint.parent):
            raise InputError(
                f"the link {joint.parent.name} moves but has no mass; give it an <inertial> with its mass and inertia"
            )


def _has_mass(body: Any) -> bool:
    return body.mass > 0 or any(_has_mass(child) for child in body.bodies if not child.joints)
