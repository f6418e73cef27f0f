import tomllib

import numpy as np
import pytest
import tomli_w

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from rtctl.planning.simulation.runner import Runner
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.sim.simulator import Simulator
from rtctl_safety.modes import Event
from tests.support.random_plants import FAMILIES, random_rig

ERRORS = {"geared-arm": (2e-3, 0.1), "servo-arm": (5e-3, 0.1), "ball-screw": (1e-5, 1e-3), "stage": (3e-6, 1e-3)}
NONLINEAR = ("dry_friction", "load_friction", "backlash", "cogging", "encoder_resolution", "position_noise")


def ringing_left(experiment, seconds=6):
    """The last second's travel over the first's, after a trial. Dry friction could hide an instability, so it goes."""
    table = tomllib.loads(experiment.read_text())
    table["driver"] |= dict.fromkeys(NONLINEAR, 0) | {"warm_torque_ratio": 1}
    (path := experiment.with_name("linear.toml")).write_text(tomli_w.dumps(table))
    planned = plan_experiment(path, load_experiment(path))
    runner, plan = Runner(planned.limits, Simulator(driver_config(planned, 0))), planned.cycle.plan
    runner.hold(plan(planned.baseline, planned.limits), planned.baseline[0])
    runner.order(Event.RUN, plan(planned.baseline, planned.limits, 0))
    second = table["rate_hz"]
    ticks = runner.run(len(planned.baseline) + seconds * second, linger=True)
    assert not ticks[-1]["command"]["head"]["fault"]["code"]
    positions = ticks["sample"]["readings"]["value"][len(planned.baseline) :]
    return np.ptp(positions[-second:], axis=0).max() / np.ptp(positions[:second], axis=0).max()


@pytest.mark.parametrize("seed", range(2 * len(FAMILIES)))
def test_a_random_rig_passes_the_check_and_runs_stably_with_a_likely_error(tmp_path, seed):
    rig = random_rig(seed, tmp_path)
    assert 1 <= round(rtctl.check(rig.experiment)["motion_s"], 6) <= 2
    (trial,) = rtctl.run(rig.experiment, tmp_path / "book", 1, in_process=True)
    least, most = ERRORS[rig.family]
    assert trial.valid and least < trial.rms_error < most
    assert ringing_left(rig.experiment) < 0.1


def test_the_seed_alone_decides_a_rig(tmp_path):
    def files(seed, name):
        random_rig(seed, tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    assert files(4, "first") == files(4, "again") != files(8, "other")
