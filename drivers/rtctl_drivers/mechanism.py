"""Reads a MuJoCo model (MJCF or URDF) as a rig: its joints, which are driven, and what they may take."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

import mujoco
import numpy as np

from rtctl_drivers.contacts import Pair, neighbours_on_fixed_parts, overlaps_by_design, separate
from rtctl_drivers.driver import Channel
from rtctl_drivers.gravity_compensation import drop_actuator_compensation
from rtctl_drivers.model_file import about_model, read_spec
from rtctl_drivers.model_options import AS_MODELLED, ModelOptions
from rtctl_drivers.welding import Welds, weld
from rtctl_safety.errors import InputError

CommandMode = Literal["torque", "position"]
MAX_JOINTS = 64
_NO_WELDS = Welds()

_UNITS = {int(mujoco.mjtJoint.mjJNT_HINGE): ("rad", "N m"), int(mujoco.mjtJoint.mjJNT_SLIDE): ("m", "N")}


@dataclass(frozen=True)
class Mechanism:
    """Each joint has one coordinate, so one index serves for its position and its velocity."""

    spec: Any
    model: Any
    measured: tuple[Channel, ...]
    commanded: tuple[Channel, ...]
    driven: tuple[int, ...]  # the joint of each command
    controls: tuple[int, ...]  # the MuJoCo control of each command
    options: ModelOptions = AS_MODELLED
    welds: Welds = _NO_WELDS
    lost_meshes: tuple[str, ...] = ()  # the links whose collision mesh is not to be found
    overlapping: tuple[Pair, ...] = ()  # parts that overlap by design, and do not collide

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.measured]

    @property
    def driven_names(self) -> list[str]:
        return [channel.name for channel in self.commanded]

    @property
    def mode(self) -> CommandMode:
        return cast("CommandMode", self.commanded[0].kind)

    @property
    def is_fully_actuated(self) -> bool:
        return len(self.commanded) == len(self.measured)

    @property
    def welded(self) -> tuple[str, ...]:
        """The grippers' joints, which are left as modelled."""
        return self.welds.fingers

    @property
    def notes(self) -> list[str]:
        """How the rig differs from its file, in words."""
        welds, locked = self.welds, self.options.locked
        listed = {
            "fixed as on a stand, clear of the floor": welds.bases,
            "scenery that stays where it is drawn": welds.scenery,
            "locked, so the rig itself must hold them": [f"{name} at {locked[name]:g}" for name in welds.locked],
            "not checked for collisions, as their meshes are missing": self.lost_meshes,
            "shapes that overlap by design, and do not collide": [" and ".join(pair) for pair in self.overlapping],
        }
        return [f"{what}: {', '.join(names)}" for what, names in listed.items() if names]

    def driving(self, names: list[str]) -> "Mechanism":
        """The same mechanism with those of `names` that it can drive, in that order. Other motors stay idle."""
        kept = [self.driven_names.index(name) for name in names if name in self.driven_names]
        return replace(
            self,
            commanded=tuple(self.commanded[index] for index in kept),
            driven=tuple(self.driven[index] for index in kept),
            controls=tuple(self.controls[index] for index in kept),
        )


def load_mechanism(path: Path, mode: CommandMode, options: ModelOptions = AS_MODELLED) -> Mechanism:
    """In torque mode every actuator, a position servo too, becomes an ideal motor with the same torque limit."""
    with about_model(path):
        spec, lost = read_spec(path, options)
        drawn = spec.compile()
        model, welds = weld(spec, drawn, options)
        measured = tuple(_joint_channel(model, joint) for joint in range(model.njnt))
        if not 0 < len(measured) <= MAX_JOINTS:
            raise InputError(f"it has {len(measured)} joints that are not locked, and rtctl takes 1 to {MAX_JOINTS}")
        actuators = _actuators_by_joint(model)
        if mode == "position":
            commanded = tuple(_target_channel(model, joint, actuators[joint]) for joint in actuators)
            controls = tuple(int(model.actuator_ctrladr[actuator]) for actuator in actuators.values())
        else:
            commanded = tuple(_torque_channel(model, joint, actuators[joint]) for joint in actuators)
            controls = tuple(range(len(actuators)))
            if not options.first_rules:
                drop_actuator_compensation(spec, model)
            model = _with_ideal_motors(spec, model, actuators)
        neighbours = neighbours_on_fixed_parts(drawn, model)
        found = [] if options.first_rules else overlaps_by_design(model)
        overlapping = tuple(pair for pair in found if pair not in neighbours and pair[::-1] not in neighbours)
        model = separate(spec, model, [*neighbours, *overlapping, *options.ignore_collisions])
    return Mechanism(spec, model, measured, commanded, tuple(actuators), controls, options, welds, lost, overlapping)


def _joint_channel(model: Any, joint: int) -> Channel:
    name = model.joint(joint).name
    if int(model.jnt_type[joint]) not in _UNITS:
        body = model.body(model.jnt_bodyid[joint]).name
        raise InputError(
            f"{name or 'the joint of ' + body} is a ball joint, and rtctl moves only hinges and slides; "
            "lock it by its name in model.locked"
        )
    if not name:
        raise InputError(f"joint {joint} has no name, and joints are matched by name")
    unit = _UNITS[int(model.jnt_type[joint])][0]
    return Channel(name, "position", unit, *_range(model.jnt_limited[joint], model.jnt_range[joint]))


def _actuators_by_joint(model: Any) -> dict[int, int | None]:
    """In joint order. A model with no actuators, as every URDF is, has all its joints driven."""
    if model.nactuator == 0:
        return dict.fromkeys(range(model.njnt))
    found: dict[int, int | None] = {}
    on_joint = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
    for actuator in range(model.nactuator):
        joint = int(model.actuator_trnid[actuator, 0])
        if int(model.actuator_trntype[actuator]) not in on_joint:
            raise InputError(f"actuator {model.actuator(actuator).name or actuator} does not act on one joint")
        if joint in found:
            raise InputError(f"{model.joint(joint).name} has two actuators")
        found[joint] = actuator
    return dict(sorted(found.items()))


def _torque_channel(model: Any, joint: int, actuator: int | None) -> Channel:
    unit = _UNITS[int(model.jnt_type[joint])][1]
    return Channel(model.joint(joint).name, "torque", unit, *torque_range(model, joint, actuator))


def torque_range(model: Any, joint: int, actuator: int | None) -> tuple[float, float]:
    ranges = [_range(model.jnt_actfrclimited[joint], model.jnt_actfrcrange[joint])]
    if actuator is not None:
        gear = model.actuator_gear[model.actuator_outadr[actuator], 0]
        ranges.append(_range(model.actuator_forcelimited[actuator], model.actuator_forcerange[actuator] * gear))
        if _is_motor(model, actuator):
            control, gain = model.actuator_ctrladr[actuator], model.actuator_gainprm[actuator, 0] * gear
            ranges.append(_range(model.actuator_ctrllimited[control], model.actuator_ctrlrange[control] * gain))
    return _intersection(ranges)


def _target_channel(model: Any, joint: int, actuator: int | None) -> Channel:
    own = _joint_channel(model, joint)
    if actuator is None or not _is_servo(model, actuator):
        raise InputError(f"position mode needs a <position> actuator with a gear of 1 on {own.name}")
    control = model.actuator_ctrladr[actuator]
    ranges = [
        (own.lower, own.upper),
        _range(model.actuator_ctrllimited[control], model.actuator_ctrlrange[control]),
    ]
    return Channel(own.name, "position", own.unit, *_intersection(ranges))


def _is_motor(model: Any, actuator: int) -> bool:
    fixed_gain = model.actuator_gaintype[actuator] == int(mujoco.mjtGain.mjGAIN_FIXED)
    return fixed_gain and model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_NONE)


def _is_servo(model: Any, actuator: int) -> bool:
    return (
        model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE)
        and model.actuator_dyntype[actuator] != int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        and 0 < model.actuator_gainprm[actuator, 0] == -model.actuator_biasprm[actuator, 1]
        and model.actuator_gear[model.actuator_outadr[actuator], 0] == 1
    )


def _with_ideal_motors(spec: Any, model: Any, actuators: dict[int, int | None]) -> Any:
    for element in [*spec.keys, *spec.sensors, *spec.actuators]:
        spec.delete(element)
    for joint, actuator in actuators.items():
        element = spec.joint(model.joint(joint).name)
        element.actgravcomp = False
        if actuator is not None:  # the rotor stays when its actuator goes
            reflected = model.actuator_gear[model.actuator_outadr[actuator], 0] ** 2
            element.armature += reflected * model.actuator_armature[actuator]
            element.damping[0] += reflected * model.actuator_damping[actuator]
        motor = spec.add_actuator(name=element.name, target=element.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_motor()  # the model's defaults apply to a new actuator too
        motor.gear[0], motor.armature, motor.damping[0], motor.delay, motor.nsample = 1, 0, 0, 0, 0
        motor.inheritrange = 0
        motor.ctrllimited = motor.forcelimited = motor.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    return spec.compile()


def _range(limited: bool, ends: Any) -> tuple[float, float]:
    return (float(np.min(ends)), float(np.max(ends))) if limited else (-math.inf, math.inf)


def _intersection(ranges: list[tuple[float, float]]) -> tuple[float, float]:
    return max(lower for lower, _ in ranges), min(upper for _, upper in ranges)
