"""What a rig's first small movements say about its wiring. Torques are by driven joint, and rows by tick."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl_safety.compiled import Matrix, Vector

CLEARLY = 0.45  # an explanation must leave less than this share of what is unexplained without it
LOADED = 0.01  # of the torque limit: less gravity than this tells nothing
FEWEST_TICKS = 6
SIGMAS = 4.0
ADDS_GRAVITY = (
    "the rig holds its own weight, so its device adds gravity itself: the driver must subtract it, "
    'or the model\'s bodies must have gravcomp="1"'
)
LACKS_GRAVITY = (
    "the rig needs about twice the model's gravity torque: the driver subtracts gravity that the device does not "
    "add, or the model lacks a heavy load"
)
NO_GRAVITY = 'the rig sinks under its weight, but the model\'s gravcomp="1" says that the device carries it'


class Response(NamedTuple):
    times: Vector
    positions: Matrix
    commands: Matrix  # each in force from its row's time

    def rows(self, index: slice) -> "Response":
        return Response(*(table[index] for table in self))


def reversed_sign(name: str) -> str:
    return f"{name} moves against its command: the sign of its motor or of its encoder is reversed"


def explain(model: Model, response: Response, weights: Vector, signs: bool) -> str | None:
    """The wiring fault, if any, under which the commands give the torque that the motion took.

    `weights` is one over each torque limit, or zero for a joint that is to have no say.
    """
    times = response.times - response.times.mean()
    curve = np.polyfit(times, response.positions, 2)
    pose, commanded = response.positions.mean(axis=0, keepdims=True), response.commands.mean(axis=0)
    taken = model.smooth_forces(Trajectory(pose, curve[1:2], 2 * curve[:1]))[0, model.driven]
    weight, carried = weight_torques(model, pose[0])
    given: dict[str | None, Vector] = {None: commanded}
    if (weights * np.abs(weight) > LOADED).any():
        given |= {ADDS_GRAVITY: commanded + weight - carried, LACKS_GRAVITY: commanded - (weight - carried)}
        given[NO_GRAVITY] = commanded - carried
    for index, name in enumerate(model.mechanism.driven_names if signs else ()):
        given[reversed_sign(name)] = np.where(np.arange(len(taken)) == index, -commanded, commanded)
    misfits = {cause: float(np.linalg.norm(weights * (taken - torques))) for cause, torques in given.items()}
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] < CLEARLY * misfits[None] else None


def weight_torques(model: Model, pose: Vector) -> tuple[Vector, Vector]:
    """What carrying the rig's weight takes, and the part of it that the model says the device supplies."""
    bare, weightless = model.variant("bare"), model.variant("weightless")
    bare.physics.body_gravcomp[:] = 0
    weightless.physics.opt.gravity[:] = 0
    whole, springs, needed = (variant.gravity(pose[None])[0] for variant in (bare, weightless, model))
    return whole - springs, whole - needed


def pulse_delay(model: Model, response: Response, command: int, onset: int, longest: float) -> float | None:
    """Dead time plus lag, from a torque pulse that begins at row `onset`. None if the motion does not show it.

    Only the way out is fitted, on which friction is constant:
    M q + ∬ gravity(q) = gain ∬ (command - friction)(t - delay) + drift.
    The search runs from before the pulse, so that no delay at all lies inside it, until the joint has moved.
    """
    joint = model.driven[command]
    away = np.abs(response.positions[onset:, joint] - response.positions[onset, joint])
    rows = int(np.argmax(away > 0.9 * away.max()))
    if rows < FEWEST_TICKS:
        return None
    clock, commands = response.times - response.times[onset], response.commands[:, command]
    times, positions = clock[: onset + rows], response.positions[: onset + rows]
    extra = commands - commands[:onset].mean()
    mass = model.linearise(Trajectory(positions[:1], *np.zeros((2, 1, positions.shape[1])))).mass
    moved, impulse = positions @ mass[0, joint], np.append(0.0, np.cumsum(extra[:-1] * np.diff(clock)))
    pulled = model.smooth_forces(Trajectory(positions, *np.zeros((2, *positions.shape))))[:, joint]
    moved += cumulative_trapezoid(
        cumulative_trapezoid(pulled - pulled[:onset].mean(), times, initial=0), times, initial=0
    )
    has_moved = clock[onset + np.argmax(away > 0.3 * away.max())]  # a fit that acts only later explains nothing
    pushed = cumulative_trapezoid(impulse, clock, initial=0)
    delays = np.arange(-100, 200 * max(1.0, has_moved / longest) + 2) * longest / 200
    misfits = np.empty(len(delays))
    for index, delay in enumerate(delays):
        rubbed = np.maximum(times - delay, 0) ** 2
        terms = np.column_stack([np.interp(times - delay, clock, pushed), rubbed, np.vander(times, 2)])
        misfits[index] = np.linalg.norm(moved - terms @ np.linalg.lstsq(terms, moved)[0])
    best = int(np.argmin(misfits))
    rival = misfits[np.abs(delays - delays[best]) > 0.25 * longest].min()
    is_clear = rival**2 - misfits[best] ** 2 > SIGMAS**2 * misfits[best] ** 2 / len(times)
    # What began before the pulse, by more than the rounding to ticks, was not the answer to it.
    is_caused = max(delays[0], clock[onset - 1] / 2) < delays[best] < has_moved
    return max(0.0, float(delays[best])) if is_clear and is_caused else None


def step_lag(response: Response, command: int, joint: int) -> float:
    """How long after its target a servo is half-way out. Most of that is its own lag, and not the link's."""
    tables = response.commands[:, command], response.positions[:, joint]
    asked, reached = (np.abs(table - table[0]) for table in tables)
    return float(np.diff(response.times[[np.argmax(away > 0.5 * away.max()) for away in (asked, reached)]])[0])
