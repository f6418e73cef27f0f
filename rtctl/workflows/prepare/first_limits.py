"""The limits that a first experiment can take from its model and motion."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.limits import TRACKING_ERROR
from rtctl.planning.plan.planner import load_reference
from rtctl.planning.plan.resample import Curve
from rtctl_drivers.sim.effects import joint_effects
from rtctl_drivers.sim.settings import JointEffects
from rtctl_safety.compiled import Vector

MODEL_ERROR = 0.15  # of the torque that the motion needs
ROOM = 3.0  # over the error that is expected of a first trial
STICKING_ROOM = 12.0  # a joint that sticks while its reference moves a tenth of the limit counts as a frozen sensor
TRAVEL_SHARE = 0.05
SURVEY_ROWS = 200


def urdf_velocities(path: Path, names: Sequence[str]) -> dict[str, float]:
    """MuJoCo drops these. Exporters write 0 for a limit that nobody has filled in, so that counts as none."""
    try:
        limits = {
            joint.get("name"): float(limit.get("velocity", 0))
            for joint in ElementTree.fromstring(path.read_bytes().lstrip()).findall("joint")
            for limit in joint.findall("limit")
        }
    except (ElementTree.ParseError, ValueError):  # MuJoCo forgives more; the user is then asked for the limits
        return {}
    return {name: limits[name] for name in names if 0 < limits.get(name, 0) < math.inf}


def survey_motion(experiment: Experiment, model: Model) -> Trajectory:
    source, units = load_reference(experiment, model), [channel.unit for channel in model.mechanism.measured]
    curve = Curve(source.time, source.positions, units, experiment.reference.lowpass_hz, experiment.period)
    return curve.at(np.linspace(0, curve.duration, SURVEY_ROWS))


def tracking_limits(model: Model, motion: Trajectory, drives: JointEffects, bandwidth: float | None) -> Vector:
    """What a first trial stays well within, on a rig with `drives` and a somewhat wrong model. Every joint is driven.

    Errors are torques times the compliance of feedback of this `bandwidth` or, without one, of the rig's own servos.
    """
    mechanism = model.mechanism
    joints = joint_effects(drives, mechanism, mechanism.names, motion.positions[0])
    drive = {key: np.array([joint[key] for joint in joints]) for key in joints[0]}
    torque, speed = np.abs(model.smooth_forces(motion)), np.abs(motion.velocities)
    friction = drive["breakaway_ratio"] * (drive["dry_friction"] + drive["load_friction"] * torque) + drive["cogging"]
    unforeseen = friction + drive["viscous_friction"] * speed + MODEL_ERROR * torque
    if bandwidth:
        compliance = np.diagonal(np.linalg.inv(model.linearise(motion).mass), axis1=1, axis2=2) / bandwidth**2
    else:
        compliance = 1 / model.servo.stiffness
        unforeseen += torque + model.servo.damping * speed
    sticking = 2 * compliance * friction + drive["backlash"] + drive["encoder_resolution"]
    expected = compliance * unforeseen + model.delay * speed
    needed = np.maximum(ROOM * expected, STICKING_ROOM * sticking).max(axis=0)
    widest = [TRACKING_ERROR[channel.unit] for channel in mechanism.measured]
    return np.minimum(np.maximum(needed, TRAVEL_SHARE * np.ptp(motion.positions, axis=0)), widest)
