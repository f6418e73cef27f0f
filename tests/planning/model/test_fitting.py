from dataclasses import replace

import mujoco
import numpy as np
import pytest

from rtctl.config.examples import example
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.model.evidence import Log
from rtctl.planning.model.fitting import refit
from rtctl.planning.model.kinematics import site_jacobian
from rtctl.planning.model.parameters import from_parameters, parameters_of, to_mjcf, to_parameters
from rtctl.planning.model.regressor import TRIANGLE, inertial_regressor, pseudo_inertia, spread_of
from rtctl_drivers.mechanism import load_mechanism
from tests.rigs import arm

STEP, DELAY_ROWS = 0.001, 8


def load(path):
    mechanism = load_mechanism(path, "torque")
    return Model("nominal", mechanism, mechanism.model, 0.002)


def random_motion(joints, rows=20):
    return Trajectory(*np.random.default_rng(0).normal(size=(3, rows, joints)))


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """A model, a plant that is heavier and has friction, and a log of the plant from plain MuJoCo."""
    folder = tmp_path_factory.mktemp("rig")
    (folder / "model.xml").write_text(arm(2))
    (folder / "plant.xml").write_text(arm(2, mass=1.3, friction=0.15))
    model, plant = load(folder / "model.xml"), load(folder / "plant.xml")
    physics = mujoco.MjModel.from_xml_path(str(folder / "plant.xml"))
    physics.opt.timestep, data = STEP, mujoco.MjData(physics)
    time = np.arange(4000)[:, None] * STEP
    goals = 0.6 * np.sin(time * [3, 4.5]) + 0.15 * np.sin(time * [11, 8])
    positions, commands = np.zeros((2, *goals.shape))
    for row, goal in enumerate(goals):
        positions[row], commands[row] = data.qpos, [20, 6] * (goal - data.qpos) - [2, 0.5] * data.qvel
        data.ctrl[:] = commands[max(0, row - DELAY_ROWS)]
        mujoco.mj_step(physics, data)
    positions += np.random.default_rng(0).normal(0, 1e-5, positions.shape)
    return model, plant, Log(STEP, positions, commands, np.ones(len(time)))


def test_the_regressor_gives_mujocos_inverse_dynamics():
    model, motion = load(example("arm7/model.xml")), random_motion(7)
    values = parameters_of(model)
    inertial = pseudo_inertia(values.mass, values.centre, spread_of(values.inertia))[:, *TRIANGLE]
    forces = np.einsum("rjbp,bp->rj", inertial_regressor(model, motion), inertial)
    physics = mujoco.MjModel.from_xml_path(str(example("arm7/model.xml")))
    data, expected = mujoco.MjData(physics), np.zeros(7)
    for row, found in enumerate(forces + values.armature * motion.accelerations):
        data.qpos[:], data.qvel[:] = motion.positions[row], motion.velocities[row]
        mujoco.mj_forward(physics, data)
        data.qacc[:] = motion.accelerations[row]
        mujoco.mj_rne(physics, data, 1, expected)
        np.testing.assert_allclose(found, expected + physics.dof_armature * data.qacc, atol=1e-9)


def test_a_sites_jacobian_matches_finite_differences():
    model, (position, velocity, _) = load(example("arm7/model.xml")), random_motion(7).rows(0)
    data = mujoco.MjData(model.physics)

    def place(angles):
        data.qpos[:] = angles
        mujoco.mj_kinematics(model.physics, data)
        return data.site_xpos[0].copy()

    def state(joints):
        angles, rates = np.split(joints, 2)
        return np.append(place(angles), (place(angles + 1e-4 * rates) - place(angles - 1e-4 * rates)) / 2e-4)

    here = np.append(position, velocity)
    slopes = [(state(here + nudge) - state(here - nudge)) / 2e-4 for nudge in 1e-4 * np.eye(14)]
    np.testing.assert_allclose(site_jacobian(model, 0, position, velocity), np.transpose(slopes), atol=1e-5)


def test_the_fit_recovers_a_known_plant(rig):
    model, plant, log = rig
    given_timing, fitted = refit(model, log, "fit")
    unseen = random_motion(2)
    error, before = (np.abs(m.smooth_forces(unseen) - plant.smooth_forces(unseen)).max() for m in (fitted, model))
    assert (given_timing.delay, given_timing.lag) == (model.delay, model.lag)
    assert error < 0.05 * before
    assert fitted.physics.dof_frictionloss == pytest.approx([0.15, 0.15], rel=0.15)
    assert fitted.delay + fitted.lag == pytest.approx(DELAY_ROWS * STEP, abs=0.001)


def test_untrusted_rows_do_not_reach_the_fit(rig):
    model, _, log = rig
    commands, trust = log.commands.copy(), log.trust.copy()
    commands[1500:1700] += 5.0
    trust[1480:1720] = 0.0
    _, fitted = refit(model, log._replace(commands=commands, trust=trust), "fit")
    assert fitted.physics.dof_frictionloss == pytest.approx([0.15, 0.15], rel=0.15)


def test_a_stored_fit_is_the_same_model_as_numbers_and_as_mjcf(rig, tmp_path):
    model, _, log = rig
    fitted, motion = list(refit(model, log, "fit"))[1], random_motion(2)
    again = from_parameters(to_parameters(fitted, model), model)
    (tmp_path / "fitted.xml").write_text(to_mjcf(fitted))
    for other in (again, replace(load(tmp_path / "fitted.xml"), name="fit")):
        np.testing.assert_allclose(other.commands(motion, 1), fitted.commands(motion, 1), atol=1e-3)
    assert (again.name, again.delay, again.lag) == ("fit", fitted.delay, fitted.lag)
