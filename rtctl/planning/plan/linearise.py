"""Linearises along a motion, but only as often as the dynamics change."""

import numpy as np

from rtctl.planning.model.dynamics import Linearisation, Model, Trajectory
from rtctl_safety.compiled import Matrix

WIDEST = 16  # rows between the first samples
# Of mass, damping and stiffness. The sample that checks a cubic also makes it 16 times more accurate.
FORESEEN = (0.02, 0.1, 0.1)


def linearise_along(model: Model, motion: Trajectory) -> Linearisation:
    """At every row of an evenly timed motion. Each gap is halved until a cubic foresees its middle."""
    count, joints = motion.positions.shape
    spanned = count - (count - 1) % WIDEST
    first = np.r_[0:spanned:WIDEST, spanned:count]
    *matrices, drive = model.linearise(motion.rows(first))
    table = np.empty((count, 3, joints, joints))
    table[first] = np.stack(matrices, axis=1)
    gap, unsure = WIDEST, np.arange(spanned // WIDEST)
    while gap > 1 and spanned > 1:
        middles = table[gap // 2 : spanned : gap]
        middles[:] = _midway(table[:spanned:gap])
        if len(unsure):
            found = np.stack(model.linearise(motion.rows(gap // 2 + gap * unsure))[:3], axis=1)
            surprised = _differs(found, middles[unsure])
            middles[unsure] = found
            unsure = (2 * unsure[surprised, None] + (0, 1)).ravel()
        gap //= 2
    mass, damping, stiffness = table.swapaxes(0, 1)
    return Linearisation(mass, damping, stiffness, drive)


def _midway(table: Matrix) -> Matrix:
    """By the cubic through the four nearest rows, or the parabola through three at an end."""
    middles = (table[:-1] + table[1:]) / 2
    if len(table) > 2:
        bends = np.diff(table, 2, axis=0) / 16
        middles[1:-1] -= bends[:-1] + bends[1:]
        middles[0] -= 2 * bends[0]
        middles[-1] -= 2 * bends[-1]
    return middles


def _differs(found: Matrix, foreseen: Matrix) -> Matrix:
    """Judged by the accelerations that each matrix causes, so that a light joint counts as much as a heavy one."""
    inverse = np.linalg.inv(found[:, :1])
    error, size = (np.abs(inverse @ part).max(axis=(2, 3)) for part in (foreseen - found, found))
    return ~(error <= FORESEEN * np.maximum(size, 1.0)).all(axis=1)
