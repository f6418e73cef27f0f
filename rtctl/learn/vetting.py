"""Rehearses a command that has no measured parent: a baseline, a warm start or an imported one."""

import numpy as np

from rtctl.learn.estimate import ModelEstimate
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError


def vet_command(estimate: ModelEstimate, table: Matrix, has_passed: bool = False) -> None:
    """Raises InputError, with the reason, unless `table` may run. One that `has_passed` needs no rehearsal."""
    gate = estimate.planned.gate
    if model := estimate.unstable_on:
        raise InputError(
            f"the feedback is unstable on the {model.name} model, whose commands act "
            f"{1e3 * (model.delay + model.lag):.3g} ms late; lower feedback.bandwidth_rad_s or the position weights"
        )
    # Without a measured trial to add it to, a neighbour's rehearsal mostly shows its own made-up masses.
    reason = gate.check_table(table)
    if not (reason or has_passed):
        reason = gate.check_rehearsals([estimate.rehearse(table)], gate.reference, np.inf)
    if reason:
        raise InputError(f"the next command may not run: {reason}")
