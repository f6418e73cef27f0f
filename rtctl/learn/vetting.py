"""Rehearses a command that has no measured parent: a baseline, a warm start or an imported one."""

import numpy as np

from rtctl.learn.belief import POSES, Belief
from rtctl.learn.closed_loop import ClosedLoop
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError


def vet_command(belief: Belief, table: Matrix) -> None:
    """Raises InputError, with the reason, unless `table` may run."""
    gate = belief.planned.gate
    _require_stable_gains(belief)
    # Without a measured trial to add it to, a neighbour's rehearsal mostly shows its own made-up masses.
    if reason := gate.check_table(table) or gate.check_rehearsals([belief.rehearse(table)], gate.reference, np.inf):
        raise InputError(f"the next command may not run: {reason}")


def _require_stable_gains(belief: Belief) -> None:
    """With fewer motors than joints a frozen pose in mid-swing says nothing, so only the ends are judged."""
    planned = belief.planned
    for model in belief.models if planned.experiment.mode == "torque" else ():
        loop = ClosedLoop.of(planned, model, POSES)
        knots = range(len(loop.a)) if planned.returns else (0, len(loop.a) - 1)
        if max(map(loop.growth_rate, knots)) > 1e-6:
            raise InputError(
                f"the feedback is unstable on the {model.name} model, whose commands act "
                f"{1e3 * (model.delay + model.lag):.3g} ms late; lower feedback.bandwidth_rad_s or the position weights"
            )
