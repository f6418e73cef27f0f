"""Refuses a log whose columns do not hold what their titles say: two joints swapped, or a dead torque sensor."""

import itertools
import math
from dataclasses import replace

import numpy as np

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.model.evidence import Evidence, gather
from rtctl.planning.model.fitting import MIN_EQUATIONS
from rtctl.service.recording.dead_signals import dead_effort, is_flat
from rtctl.workflows.identify.conditioning import plain_fit
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

SCREENED_ROWS = 200
SUSPECT = 0.1  # of a joint's force: a model that is closer than this has the right columns
PROMISING = 0.8  # a ratio of errors on the given model
SWAPPED = 0.4  # that ratio, times the ratio of errors after a fit
LIMP = 0.5  # of the force of gravity: a joint that needs less than this swings freely
SILENT = 0.1  # of the log
UNFELT = 0.02  # of the force of the joint that needs most

Order = tuple[list[int], list[int]]  # the joints whose columns hold each joint's position, and its effort


def require_live_efforts(nominal: Model, part: Evidence) -> None:
    """Commands may well be steps or zero, so only a column that otherwise never repeats can freeze."""
    log, rows = part.log, np.arange(0, len(part.log.positions), max(1, int(part.width)))
    rows = rows[(log.trust[rows] == 1) & (part.rows[0] <= rows) & (rows <= part.rows[-1])]
    if len(rows) < MIN_EQUATIONS:
        return
    needed, times = nominal.smooth_forces(part.smoothed.rows(rows)), rows * log.step
    weight = nominal.gravity(part.smoothed.positions[rows])
    unfelt = UNFELT * np.ptp(needed, axis=0).max()
    for joint in nominal.driven if log.are_forces else ():
        efforts, need = np.round(log.commands[rows, joint], 12), needed[:, joint]
        is_limp = not log.measured and np.std(need) < LIMP * np.std(weight[:, joint])
        is_blank = log.measured and not efforts.any() and (np.abs(need).max() > unfelt or not part.resting[joint])
        if not is_blank and (is_limp or part.resting[joint]):
            continue
        is_lively = np.median(np.diff(np.flatnonzero(np.diff(efforts, prepend=np.nan, append=np.nan)))) == 1
        silent = is_lively and log.measured and dead_effort(times, efforts, need, unfelt, SILENT * np.ptp(times))
        if is_blank or silent or is_flat(part.commands[rows, joint], need, unfelt):
            span = times[silent or slice(None)]
            raise InputError(
                f"the effort of {nominal.mechanism.names[joint]} hardly changes from {span[0]:.3g} to {span[-1]:.3g} s "
                "into the log, though the joint's motion needs it to; check its sensor, and its unit"
            )


def require_right_order(nominal: Model, part: Evidence) -> None:
    """The given model picks the likeliest order of the columns. A fit alone can bend far enough to hide a swap."""
    joints = list(range(len(part.resting)))
    order = _likeliest_order(nominal, part)
    moved = [joint for joint in joints if (order[0][joint], order[1][joint]) != (joint, joint)]
    if not moved or part.usable.sum() < MIN_EQUATIONS:
        return
    log = part.log._replace(
        positions=part.log.positions[:, order[0]], commands=_in_order(nominal, part, part.log.commands, order[1])
    )
    fits = [plain_fit(nominal, [gather(one, width=part.width, sticking=True)]) for one in (log, part.log)]
    errors = [
        _misfits(nominal, part, one)[moved].sum() * np.exp(np.log(fit.scatter / fit.forces)[moved].mean())
        for one, fit in zip((order, (joints, joints)), fits, strict=True)
    ]
    if errors[0] < SWAPPED * errors[1]:
        names = nominal.mechanism.names
        findings = [
            f"the {kind} of {names[joint]} in the column of {names[source]}"
            for kind, sources in zip(("position", "effort"), order, strict=True)
            for joint, source in enumerate(sources)
            if source != joint
        ]
        raise InputError(f"its columns seem swapped: it fits the model far better with {', and '.join(findings)}")


def _likeliest_order(nominal: Model, part: Evidence) -> Order:
    """One swap after another, of positions, efforts or both, for as long as that helps."""
    order = list(range(len(part.resting))), list(range(len(part.resting)))
    misfits = _misfits(nominal, part, order)
    while True:
        pairs = [list(pair) for pair in itertools.combinations(order[0], 2) if misfits[list(pair)].min() > SUSPECT]
        rivals = [
            (pair, (_swapped(order[0], pair * positions), _swapped(order[1], pair * efforts)))
            for pair in pairs
            for positions, efforts in ((0, 1), (1, 0), (1, 1))
            if not efforts or part.log.are_forces or set(pair) <= set(nominal.driven)
        ]
        scored = [(_misfits(nominal, part, rival), pair, rival) for pair, rival in rivals]
        better = [one for one in scored if one[0][one[1]].sum() < PROMISING * misfits[one[1]].sum()]
        best = min(better, key=lambda one: one[0].sum(), default=None)
        if best is None or best[0].sum() >= misfits.sum():
            return order
        misfits, _, order = best


def _misfits(nominal: Model, part: Evidence, order: Order) -> Vector:
    """By joint, the share of the force that neither the given model nor any friction explains."""
    rows = part.rows[:: math.ceil(len(part.rows) / SCREENED_ROWS)]
    smoothed = Trajectory(*(table[:, order[0]] for table in part.smoothed))
    part = replace(part, smoothed=smoothed, commands=_in_order(nominal, part, part.commands, order[1]))
    motion = Trajectory(*(np.ascontiguousarray(table) for table in smoothed.rows(rows)))
    given, needed = part.drive_forces(nominal, nominal.delay, 0.0, rows), nominal.smooth_forces(motion)
    frictions = np.stack([motion.velocities.T, np.sign(motion.velocities.T)], axis=2)
    left = (given - needed).T
    left -= np.matvec(frictions, np.maximum(np.matvec(np.linalg.pinv(frictions), left), 0))
    return np.linalg.norm(left, axis=1) / (np.linalg.norm(given, axis=0) + np.linalg.norm(needed, axis=0) + 1e-300)


def _in_order(nominal: Model, part: Evidence, commands: Matrix, joints: list[int]) -> Matrix:
    """A servo's targets have a column for each motor only."""
    driven = list(nominal.driven)
    return commands[:, joints if part.log.are_forces else [driven.index(joints[joint]) for joint in driven]]


def _swapped(order: list[int], pair: list[int]) -> list[int]:
    others = dict(zip(pair, reversed(pair), strict=True))
    return [order[others.get(joint, joint)] for joint in range(len(order))]
