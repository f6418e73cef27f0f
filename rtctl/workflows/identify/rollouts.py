"""Plays logged forces through a fitted model in MuJoCo, from logged states and without feedback."""

import mujoco
import numpy as np

from rtctl.learn.filters import resample
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.equations import TIMING
from rtctl.planning.model.fitting import Fit
from rtctl.planning.model.stepping import Stepper
from rtctl.planning.model.terms import RESIDUAL, columns_of
from rtctl.workflows.identify.contender import Contender
from rtctl_drivers.sim.physics import physics_step
from rtctl_safety.compiled import Matrix

ONE_STEP_S, ROLLOUT_S = 0.01, 0.25
STARTS = 12  # in each trial


def prediction_errors(contender: Contender, fit: Fit, model: Model, log: int) -> Matrix:
    """Starts by (one step, a rollout): the mean square error of the sensed positions."""
    part, compliance = fit.equations.evidence[log], contender.compliance
    first, last = (max(1, round(span / part.step)) for span in (ONE_STEP_S, ROLLOUT_S))
    gaps = np.cumsum(part.log.trust < 1)
    starts = part.rows[part.rows + last <= part.rows[-1]]
    starts = starts[gaps[starts] == gaps[starts + last]]
    if not len(starts):
        return np.zeros((0, 2))
    starts, step = starts[np.linspace(0, len(starts) - 1, STARTS).astype(int)], physics_step(model.physics, part.step)
    stepper = Stepper(model.physics, step, "CONTACT", "LIMIT", "ACTUATION", "SENSOR", "AUTORESET", implicit=True)
    sensed = [model.mechanism.names.index(name) for name in fit.equations.nominal.mechanism.names]
    substeps, rows = round(part.step / step), np.arange(len(part.log.positions))
    places = (starts[:, None] + np.arange(last * substeps) / substeps).ravel()
    forces = np.zeros((len(starts), last * substeps, model.physics.nv))
    forces[..., sensed] = resample(rows, _applied(fit, log), places).reshape(len(starts), -1, len(sensed))
    motion = (compliance.motion(log, fit.searched[TIMING:]) if compliance else part.smoothed).rows(starts)
    velocities = motion.velocities - motion.accelerations * step / 2  # the integrator keeps them half a step behind
    data, reached = stepper.data, np.empty((2, len(starts), len(sensed)))
    for start, applied in enumerate(forces):
        mujoco.mj_resetData(stepper.physics, data)
        data.qpos[:], data.qvel[:], is_sound = motion.positions[start], velocities[start], True
        for span, piece in enumerate(np.split(applied, [first * substeps])):
            is_sound = is_sound and stepper.play(piece, data.qfrc_applied)
            reached[span, start] = data.qpos[sensed]
    errors = reached - part.smoothed.positions[[starts + first, starts + last]]
    return np.mean(np.square(errors), axis=2).T


def _applied(fit: Fit, log: int) -> Matrix:
    """At every row. MuJoCo has no residual terms, so those are taken along the logged motion."""
    equations, part = fit.equations, fit.equations.evidence[log]
    changes = fit.solution.changes[len(fit.solution.changes) - len(equations.terms) :]
    residual = changes * [term.name in RESIDUAL for term in equations.terms]
    forces = equations.drive_forces(log, fit.searched, np.arange(len(part.log.positions)))
    return forces - columns_of(equations.terms, part.smoothed, 0 * forces) @ residual
