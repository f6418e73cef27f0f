"""Reads an MJCF or URDF file, and corrects MuJoCo where it takes a URDF for something that it does not say."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco

from rtctl_drivers.contacts import LINK_MARK
from rtctl_drivers.model_options import ModelOptions
from rtctl_safety.errors import InputError

_MESH_SUFFIXES = (".stl", ".obj", ".msh")

# MuJoCo would print its warnings and drop a log file into the user's folder. A simulation's are read from mjData.
_warnings: deque[str] = deque(maxlen=100)
mujoco.set_mju_user_warning(_warnings.append)


@contextmanager
def about_model(path: Path) -> Iterator[None]:
    """MuJoCo's complaints and our own become one line that names the file."""
    try:
        yield
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


def read_spec(path: Path, options: ModelOptions) -> tuple[Any, tuple[str, ...]]:
    """An MjSpec that has not been compiled, and the links whose collision meshes had to be left out."""
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises in a closed folder)
        raise InputError("there is no such file")
    if path.suffix == ".xacro" or (_has_macros(path) and not options.first_rules):
        name = path.name.partition(".")[0]
        raise InputError(
            f"it is a xacro template; run `xacro {path.name} -o {name}-expanded.urdf` with the arguments that your "
            "robot needs, and use that file (xacro comes with ROS, or from `pip install xacro`)"
        )
    if path.suffix not in (".xml", ".urdf"):
        raise InputError("MuJoCo reads a model only if its name ends in .xml or .urdf")
    _warnings.clear()
    spec = mujoco.MjSpec.from_file(str(path))
    if any("NaN" in warning for warning in _warnings):
        raise InputError("it has a NaN, which MuJoCo would take for a value left out")
    if not is_urdf(path):
        return spec, ()
    lost = _drop_lost_meshes(spec, path.parent)
    for number, geom in enumerate(geom for geom in spec.geoms if geom.contype):
        geom.name = f"{geom.parent.name}{LINK_MARK}{number}"
    if not _is_weighed_by_shapes(spec) and not options.first_rules:
        _weigh_by_inertials(spec)
    return spec, lost


def is_urdf(path: Path) -> bool:
    """By its first element, as MuJoCo tells them apart."""
    return _tags(path)[:1] == [b"robot"]


def _has_macros(path: Path) -> bool:
    """MuJoCo would skip them in silence, and with them whatever links they stand for."""
    return any(tag.startswith(b"xacro:") for tag in _tags(path))


def _tags(path: Path) -> list[bytes]:
    """Not from an XML parser, as MuJoCo's forgives more than Python's, such as a blank line at the top."""
    try:
        return [tag for tag in re.findall(rb"<!--.*?(?:-->|\Z)|<([\w:]+)", path.read_bytes(), re.DOTALL) if tag]
    except OSError as error:
        raise InputError(error.strerror) from error


def _drop_lost_meshes(spec: Any, folder: Path) -> tuple[str, ...]:
    """Only ROS can find a package:// mesh. A URDF states each link's inertia, so it moves the same without one."""
    for mesh in spec.meshes:
        mesh.file = mesh.file.removeprefix("file://")

    def is_lost(mesh: Any) -> bool:
        file = folder / spec.meshdir / (Path(mesh.file).name if spec.strippath else mesh.file)
        is_usable = file.suffix.lower() in _MESH_SUFFIXES and os.path.isfile(file)  # noqa: PTH113
        return mesh.file.startswith("package:") or not (is_usable or _is_weighed_by_shapes(spec))

    meshes = [mesh for mesh in spec.meshes if is_lost(mesh)]
    names = {mesh.name for mesh in meshes}
    geoms = [geom for geom in spec.geoms if geom.meshname in names]
    links = tuple(dict.fromkeys(geom.parent.name for geom in geoms if geom.contype))
    for element in [*geoms, *meshes]:
        spec.delete(element)
    return links


def _is_weighed_by_shapes(spec: Any) -> bool:
    return spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE


def _weigh_by_inertials(spec: Any) -> None:
    """A URDF link without an <inertial> has no mass, but MuJoCo would fill its shapes with water."""
    for geom in spec.geoms:
        geom.density = 0.0
    for joint in spec.joints:
        if not spec.compiler.boundmass and not _has_mass(joint.parent):
            raise InputError(
                f"the link {joint.parent.name} moves but has no mass; give it an <inertial> with its mass and inertia"
            )


def _has_mass(body: Any) -> bool:
    return body.mass > 0 or any(_has_mass(child) for child in body.bodies if not child.joints)
