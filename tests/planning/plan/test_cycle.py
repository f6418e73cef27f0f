import numpy as np
import pytest

from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from tests.rigs import arm

TIME = np.linspace(0, 1, 201)
MOVING = TIME, np.column_stack([0.5 * np.sin(4 * TIME + 0.5), 0.8 * TIME])
SLIDE = """<mujoco><worldbody><body><joint name="z" type="slide" range="-0.001 0.001" damping="3"/>
<geom size="0.02" mass="2"/></body></worldbody><actuator><motor joint="z" ctrlrange="-50 50"/></actuator></mujoco>"""


@pytest.mark.parametrize("keys", [{}, {"rate_hz": 333}, {"rate_hz": 2000, "reference.lowpass_hz": 5}])
def test_a_motion_that_starts_and_ends_moving_is_joined_to_rest_without_a_jump(plan, keys):
    planned = plan(keys, joints=2, motion=MOVING)
    (positions, velocities, accelerations), step = planned.cycle.motion, planned.cycle.step
    np.testing.assert_allclose(positions[0], positions[-1], atol=1e-12)
    np.testing.assert_allclose([velocities[[0, -1]], accelerations[[0, -1]]], 0, atol=1e-9)
    np.testing.assert_allclose(np.gradient(positions, step, axis=0), velocities, atol=2e-3)
    np.testing.assert_allclose(np.gradient(velocities, step, axis=0), accelerations, atol=0.3)
    assert np.abs(np.diff(planned.baseline, axis=0)).max() < 200 * step


def test_the_motion_keeps_its_own_span_and_speed(plan):
    cycle = plan({"rate_hz": 1000}, joints=2, motion=MOVING).cycle
    np.testing.assert_allclose(cycle.motion.positions[cycle.in_motion][::5], MOVING[1], atol=1e-9)


def test_a_run_up_that_would_leave_the_range_is_shortened(plan):
    planned = plan(motion=(TIME, 1.9 - TIME[:, None]))
    assert 1.9 < planned.cycle.motion.positions.max() < 2


def test_a_motion_that_stands_still_is_held_against_gravity(plan):
    planned = plan(motion=(TIME, np.full((len(TIME), 1), 0.5)))
    np.testing.assert_allclose(planned.baseline, 9.81 * 0.15 * np.sin(0.5))


@pytest.mark.parametrize(("title", "keys"), [("z (µm)", {}), ("z_um", {}), ("z", {"reference.unit": "um"})])
def test_a_stage_in_micrometres_gets_newtons_law_as_feedforward(plan, title, keys):
    planned = plan(keys, model=SLIDE, motion=(TIME, 200 * np.sin(9 * TIME)), names=[title])
    time = np.linspace(0, 1, 501)
    force = 2 * (9.81 - 2e-4 * 81 * np.sin(9 * time)) + 3 * 2e-4 * 9 * np.cos(9 * time)
    np.testing.assert_allclose(planned.baseline[planned.cycle.in_motion, 0], force, atol=1e-4)


@pytest.mark.parametrize("mass", [0.01, 1.0])
@pytest.mark.parametrize("bandwidth", [10, 40])
def test_the_bandwidth_is_the_closed_loops_natural_frequency_whatever_the_mass(plan, mass, bandwidth):
    model = arm(2, mass).replace('damping="0.05"', "").replace("<compiler", '<option gravity="0 0 0"/><compiler')
    planned = plan({"feedback.bandwidth_rad_s": bandwidth, "rate_hz": 2000}, joints=2, model=model)
    a, b = planned.model.linearise(planned.cycle.motion.rows([-1])).state_space()
    poles = np.linalg.eigvals(a[0] - b[0] @ planned.cycle.gains[-1])
    np.testing.assert_allclose(np.abs(poles), bandwidth, rtol=0.02)
    np.testing.assert_allclose(-poles.real / np.abs(poles), 0.707, rtol=0.02)


@pytest.mark.real_data
def test_the_acrobots_feedforward_is_the_torque_that_its_authors_planned(shared):
    path = shared / "rigs/acrobot/swingup.toml"
    planned = plan_experiment(path, load_experiment(path))
    theirs = np.genfromtxt(shared / "data/acrobot/ilqr_reference.csv", delimiter=",", names=True)
    ours = planned.baseline[planned.cycle.in_motion, 0]
    torque = np.interp(np.arange(len(ours)) * planned.cycle.step, theirs["time"], theirs["tau2"])
    assert np.sqrt(np.mean((ours - torque) ** 2)) < 0.01
