from pathlib import Path

import numpy as np

from tests.support.stepped_rig import SteppedRig, plan


def test_a_stopped_position_servo_holds_against_gravity():
    rig = SteppedRig(plan(Path(__file__).parents[2] / "configs" / "servo-arm" / "reach.toml"))
    rig.wait(0.5)
    settled = rig.simulator.data.qpos.copy()
    rig.wait(2.0)
    assert np.abs(rig.simulator.data.qpos - settled).max() < 1e-3
