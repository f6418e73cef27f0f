"""Writes a fitted model as plain MJCF: the user's own file, with the fitted numbers in it."""

import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.fitting import Fit
from rtctl.planning.model.parameters import parameters_of, set_bodies, set_joint, with_motor_limits
from rtctl.planning.model.plausible import PREFIX, as_numerics
from rtctl.planning.plan.actuation import actuation_of
from rtctl.workflows.identify.contender import Contender
from rtctl.workflows.identify.intervals import resampling_units
from rtctl_drivers.model_file import is_urdf
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

PLAUSIBLE_MODELS = 3


def resampled_models(contender: Contender, fit: Fit) -> list[Model]:
    """Refitted to resampled trials, from a nominal model that is itself drawn from the prior."""
    generator, units, models = np.random.default_rng(0), resampling_units(fit.equations), []
    for number in range(PLAUSIBLE_MODELS):
        weights = fit.weights * np.sqrt(generator.exponential(size=units.max() + 1))[units]
        centre = np.append(generator.normal(size=fit.equations.bodies.free.size), np.zeros(len(fit.term_prior)))
        solution = fit.solve(weights, fit.searched, centre)
        models.append(contender.model(fit, solution, f"{contender.name}, resampled {number + 1}"))
    return models


def fitted_mjcf(model: Model, others: list[Model], source: Path, out: Path) -> str:
    """`source` is the file that `model` came from. Its motors, sensors and keys stay; a URDF gets motors."""
    spec = with_motor_limits(model) if is_urdf(source) else _into_source(model, source)
    for numeric in spec.numerics:
        if numeric.name.startswith(PREFIX):
            spec.delete(numeric)
    for name, numbers in as_numerics(model, others).items():
        spec.add_numeric(name=name, data=numbers, size=len(numbers))
    folder = source.parent.resolve()
    if out.resolve().parent != folder:
        for kind, assets in (("meshdir", [*spec.meshes, *spec.hfields, *spec.skins]), ("texturedir", spec.textures)):
            if assets:
                setattr(spec, kind, os.path.normpath(folder / getattr(spec, kind)))
    physics = spec.compile()
    _require_loadable(text := _with_exact_limits(spec.to_xml(), physics), source, out)
    return text


def _with_exact_limits(text: str, physics: Any) -> str:
    """MuJoCo writes six digits, and a limit that is rounded outward lies beyond the driver's."""
    root = ElementTree.fromstring(text)

    def write(element: ElementTree.Element, key: str, values: Vector, limited: bool = True) -> None:
        if limited:
            element.set(key, " ".join(map(repr, values.tolist())))

    for element in root.iterfind("worldbody//joint[@name]"):
        joint = physics.joint(element.get("name")).id
        write(element, "range", physics.jnt_range[joint], physics.jnt_limited[joint])
        write(element, "actuatorfrcrange", physics.jnt_actfrcrange[joint], physics.jnt_actfrclimited[joint])
    for actuator, element in enumerate(root.iterfind("actuator/*")):
        control, gear = physics.actuator_ctrladr[actuator], physics.actuator_gear[physics.actuator_outadr[actuator]]
        write(element, "ctrlrange", physics.actuator_ctrlrange[control], physics.actuator_ctrllimited[control])
        write(element, "forcerange", physics.actuator_forcerange[actuator], physics.actuator_forcelimited[actuator])
        write(element, "gear", gear, "gear" in element.attrib)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _require_loadable(text: str, source: Path, out: Path) -> None:
    """MuJoCo does not say in which folder it found an attached model's meshes."""
    spec = mujoco.MjSpec.from_string(text)
    spec.modelfiledir = f"{out.resolve().parent}{os.sep}"
    try:
        spec.compile()
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{source}: its fitted copy would not load ({cause}); name that file by its absolute path"
        ) from error


def _into_source(model: Model, source: Path) -> Any:
    spec, values, names = mujoco.MjSpec.from_file(str(source)), parameters_of(model), model.mechanism.names
    physics = spec.compile()
    if physics.nbody != model.physics.nbody:  # a gripper's fingers were fused when their joints went
        return with_motor_limits(model)
    for actuator in () if actuation_of(model).is_servoed else range(physics.nactuator):
        on_joint = int(physics.actuator_trntype[actuator]) != int(mujoco.mjtTrn.mjTRN_TENDON)
        if on_joint and physics.joint(physics.actuator_trnid[actuator, 0]).name in names:
            spec.actuators[actuator].armature = spec.actuators[actuator].damping[0] = 0.0  # the joint has them now
    set_bodies(spec, values)
    for index, name in enumerate(names):
        set_joint(spec, spec.joint(name), values, index)
    return spec
