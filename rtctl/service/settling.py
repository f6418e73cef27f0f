"""Whether a rig that is held at a pose has settled. It may settle off the pose, as dry friction makes it do."""

import numpy as np

from rtctl.control.plan import Plan, new_plan
from rtctl_safety.compiled import Records, Vector

HOLD_S = 0.3  # after a plan's usual blend
LONGEST_S = 10.0  # a rig that hunts never settles
SLOWEST_S = 10.0  # an error that changes with a longer time constant than this counts as steady
NOISES = 4.0  # standard errors
NEGLIGIBLE = 1e-5  # of the tracking limit


def hold_after(move: Plan) -> Plan:
    """Stays as `move` ends."""
    hold = new_plan(move.targets.shape[1], move.inputs.shape[1], 2, 2)
    hold.head.step = hold.head.gain_step = HOLD_S
    hold.head.motion_end, hold.head.return_start = -1.0, np.inf
    hold.targets[:], hold.inputs[:], hold.gains[:] = move.targets[-1], move.inputs[-1], move.gains[-1]
    return hold


def has_settled(ticks: Records, seconds: float, tracking: Vector) -> bool:
    """Whether every joint's RMS error is the same in both halves of the last `seconds`."""
    times = ticks["sample"]["head"]["time"]
    held = ticks[times >= times[-1] - seconds]
    errors = held["sample"]["readings"]["value"] - held["command"]["targets"]["value"]
    if len(errors) < 4:
        return False
    early, late = (np.sqrt(np.mean(half**2, axis=0)) for half in np.array_split(errors, 2))
    noise = np.diff(errors, 2, axis=0).std(axis=0) / np.sqrt(6)  # smooth movement has next to no second differences
    allowed = late * seconds / 2 / SLOWEST_S + NOISES * 2 * noise / np.sqrt(len(errors)) + NEGLIGIBLE * tracking
    return bool((np.abs(late - early) <= allowed).all())
