"""Refuses a path on which the rig would hit itself or its surroundings. The controller knows nothing of contact."""

from collections.abc import Iterator

import numpy as np

from rtctl.config.experiment import ModelSettings
from rtctl.planning.plan.cycle import Cycle
from rtctl_drivers.contacts import Pair, overlaps_by_design, part_names, touching
from rtctl_drivers.mechanism import Mechanism
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError

SPACING = {"rad": 2e-3, "m": 2e-4}  # no joint moves further between two poses that are checked, unless in one tick
_STAGES = {
    "approach": "on the run-up to the motion",
    "motion": "of the motion",
    "brake": "on the run-out after the motion",
    "return": "on the straight way back to the start",
}


def require_clear_cycle(settings: ModelSettings, mechanism: Mechanism, cycle: Cycle) -> None:
    """A contact in the motion itself is named first, as the moves around it follow from it."""
    positions, inside = cycle.motion.positions, cycle.in_motion
    for rows in (inside, slice(0, inside.start), slice(inside.stop, None)):
        for row, pair in _contacts(settings, mechanism, positions[rows], set()):
            time = (rows.start + row) * cycle.step
            stage = _STAGES[str(cycle.stages(np.array([time]))[0])]
            raise _refusal(pair, f" at {time - cycle.motion_start:.3f} s {stage}")


def require_clear_move(settings: ModelSettings, mechanism: Mechanism, positions: Matrix) -> None:
    """A rig may rest against something at either end of a move, as a folded or parked arm does."""
    resting = set[Pair]().union(*touching(mechanism.model, positions[[0, -1]]))
    for _, pair in _contacts(settings, mechanism, positions, resting):
        raise _refusal(pair, "")


def _contacts(
    settings: ModelSettings, mechanism: Mechanism, positions: Matrix, allowed: set[Pair]
) -> Iterator[tuple[int, Pair]]:
    parts = part_names(mechanism.model)
    for stranger in (name for pair in settings.ignore_collisions for name in pair if name not in parts):
        raise InputError(
            f"model.ignore_collisions names {stranger!r}; the model's parts are {', '.join(dict.fromkeys(parts))}"
        )
    if settings.first_rules:  # such a model still has these contacts, as its commands were learned with them
        allowed = allowed | set(overlaps_by_design(mechanism.model))
    spacing = [SPACING[channel.unit] for channel in mechanism.measured]
    travelled = np.cumsum((np.abs(np.diff(positions, axis=0, prepend=positions[:1])) / spacing).max(axis=1))
    rows = np.flatnonzero(np.diff(np.floor(travelled), prepend=-1))
    for row, pairs in zip(rows.tolist(), touching(mechanism.model, positions[rows]), strict=True):
        yield from ((row, pair) for pair in sorted(pairs - allowed))


def _refusal(pair: Pair, when: str) -> InputError:
    return InputError(
        f"{pair[0]} and {pair[1]} collide{when}; change the path or, if that contact is harmless or their shapes "
        f'are drawn too large, set model.ignore_collisions = [["{pair[0]}", "{pair[1]}"]]'
    )
