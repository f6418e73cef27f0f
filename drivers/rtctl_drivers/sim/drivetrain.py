"""What lies between a joint's command and its link: motor, friction and gear. MuJoCo moves the links.

Sticking friction and a gear are far too stiff for an explicit step, so each is taken at the step's end. `engage` solves
one joint's step against the link's inertia, to find whether it sticks or slides and whether the teeth touch. It hands
MuJoCo the straight line `torque - impedance * (speed - predicted speed)` through that answer, as an applied torque and
an added armature, so that the links' coupling is implicit too. `follow` then moves the motor after the link.
"""

import math
from typing import NamedTuple

from rtctl_native.foreign import ADDRESS, INT
from rtctl_native.kernels import kernel_part
from rtctl_native.mujoco_calls import mujoco_function
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, Vector, record

_mj_solve_inertia = mujoco_function("mj_solveM", ADDRESS, ADDRESS, INT)

SPEED_TOLERANCE = 1e-12
MAX_ITERATIONS = 100  # bisection alone narrows any bracket to rounding in fewer
PRESLIDING_DAMPING_RATIO = 0.2  # a contact's micro-slip, without which a stuck joint would ring on

# Everything is as seen from the link, and a slide reads m for rad and N for N m.
DRIVETRAIN = record(
    joint=WHOLE,
    control=WHOLE,
    activation=WHOLE,  # of a servo that filters its target, or -1
    # The motor: gain * input + bias - kp * encoder - kv * speed, within its range.
    gain=REAL,
    bias=REAL,
    kp=REAL,
    kv=REAL,
    lower=REAL,
    upper=REAL,
    torque_constant_ratio=REAL,
    cogging=REAL,
    cogging_period=REAL,
    encoder_resolution=REAL,
    encoder_on_motor=WHOLE,
    dry_friction=REAL,
    viscous_friction=REAL,
    load_friction=REAL,
    breakaway_ratio=REAL,
    stribeck_velocity=REAL,
    presliding=REAL,
    rigid_stiffness=REAL,  # stands for infinity
    inertia=REAL,  # of motor and link together
    rotor_inertia=REAL,  # 0 without a gear, where MuJoCo carries it
    gear_stiffness=REAL,
    gear_damping_s=REAL,  # damping over stiffness
    backlash=REAL,
    gear_ripple=REAL,
    gear_ripple_period=REAL,
    warm_friction_ratio=REAL,
    warm_torque_ratio=REAL,
    warmup_s=REAL,
    armature=REAL,  # the link's own
    fixed_inertia=REAL,
    # Drawn for each trial.
    dry_factor=REAL,
    viscous_factor=REAL,
    # The state.
    position=REAL,
    speed=REAL,
    elastic_friction=REAL,
    warmth=REAL,  # from 0 to 1
    load=REAL,  # the torque on the link in the last step
    link_inertia=REAL,  # as that torque felt it
    coasting_change=REAL,  # of the link's speed in that step, had there been no such torque
    # Constant within a step.
    demand=REAL,
    strength=REAL,
    cogging_torque=REAL,
    friction_limit=REAL,
    friction_stiffness=REAL,
    friction_damping=REAL,
    damping=REAL,
    twist=REAL,
    ratio=REAL,
    link_speed=REAL,
    impedance=REAL,
    applied=REAL,
    disturbance=REAL,
)


class Drivetrains(NamedTuple):
    rows: Records
    unit_torques: Matrix  # one row for each drivetrain, with a 1 at its joint
    accelerations: Matrix  # that those cause
    # Views of MuJoCo's own memory.
    qpos: Vector
    qvel: Vector
    ctrl: Vector
    act: Vector
    qfrc_applied: Vector
    dof_armature: Vector
    dof_fixed_inertia: Vector  # MuJoCo reads this instead where a joint's inertia cannot change


@kernel_part
def engage(trains: Drivetrains, step: float) -> None:
    """Call before MuJoCo's step."""
    for index in range(len(trains.rows)):
        train = trains.rows[index]
        joint = train.joint
        train.link_speed = trains.qvel[joint]
        if not train.rotor_inertia:
            train.position, train.speed = trains.qpos[joint], train.link_speed
        _set_motor(train, trains.ctrl[train.control] if train.activation < 0 else trains.act[train.activation], trains)
        _set_friction(train)
        coasting, mobility = train.link_speed + train.coasting_change, step / train.link_inertia
        speed = _solve_speed(train, coasting, mobility, step)
        torque, train.impedance = _output(train, speed, step)
        predicted = coasting + mobility * torque
        if train.rotor_inertia:
            gear = _gear(train, train.ratio * speed - predicted)[1]
            train.impedance *= gear / (train.impedance + train.ratio * gear)
        train.applied = torque + train.impedance * (predicted - train.link_speed)
        train.disturbance = trains.qfrc_applied[joint]
        trains.qfrc_applied[joint] += train.applied
        trains.dof_armature[joint] = train.armature + step * train.impedance
        trains.dof_fixed_inertia[joint] = train.fixed_inertia + step * train.impedance


@kernel_part
def follow(trains: Drivetrains, model: int, data: int, step: float, powered: bool) -> None:
    """Call after MuJoCo's step."""
    _mj_solve_inertia(model, data, trains.accelerations.ctypes.data, trains.unit_torques.ctypes.data, len(trains.rows))
    for index in range(len(trains.rows)):
        train = trains.rows[index]
        joint = train.joint
        trains.qfrc_applied[joint] = train.disturbance
        speed = trains.qvel[joint]
        change = speed - train.link_speed
        train.load = train.applied - train.impedance * change
        added = step * train.impedance
        train.link_inertia = max(1 / trains.accelerations[index, joint] - added, 1e-12 * added)  # against rounding
        train.coasting_change = change - step * train.load / train.link_inertia
        train.speed = _solve_speed(train, speed, 0.0, step) if train.rotor_inertia else speed
        train.position += step * train.speed
        stretched = train.elastic_friction + train.friction_stiffness * step * train.speed
        train.elastic_friction = _clamp(stretched, 0.0, -train.friction_limit, train.friction_limit)[0]
        train.warmth += (powered - train.warmth) * step / (train.warmup_s + step)


@kernel_part
def quantise(position: float, resolution: float) -> float:
    return resolution * ((position / resolution + 0.5) // 1.0) if resolution else position


@kernel_part
def _set_motor(train: Record, command: float, trains: Drivetrains) -> None:
    link = trains.qpos[train.joint]
    encoder = quantise(train.position if train.encoder_on_motor else link, train.encoder_resolution)
    train.demand = train.gain * command + train.bias - train.kp * encoder
    train.strength = train.torque_constant_ratio * (1 + (train.warm_torque_ratio - 1) * train.warmth)
    train.cogging_torque = -train.cogging * math.sin(math.tau * train.position / train.cogging_period)
    wavenumber = math.tau / train.gear_ripple_period
    train.twist = train.position + train.gear_ripple * math.sin(wavenumber * train.position) - link
    train.ratio = 1 + train.gear_ripple * wavenumber * math.cos(wavenumber * train.position)


@kernel_part
def _set_friction(train: Record) -> None:
    """Stribeck's curve bounds an elastoplastic element, which is a spring until it slips."""
    thermal = 1 + (train.warm_friction_ratio - 1) * train.warmth
    sliding = thermal * train.dry_factor * (train.dry_friction + train.load_friction * abs(train.load))
    stribeck = math.exp(-((train.speed / train.stribeck_velocity) ** 2))
    train.friction_limit = sliding * (1 + (train.breakaway_ratio - 1) * stribeck)
    train.friction_stiffness = train.rigid_stiffness
    if train.presliding:
        train.friction_stiffness = min(sliding * train.breakaway_ratio / train.presliding, train.rigid_stiffness)
    train.friction_damping = 2 * PRESLIDING_DAMPING_RATIO * math.sqrt(train.friction_stiffness * train.inertia)
    train.damping = thermal * train.viscous_factor * train.viscous_friction


@kernel_part
def _output(train: Record, speed: float, step: float) -> tuple[float, float]:
    """The torque left for the link if the motor ends the step at `speed`, and how fast that falls with `speed`."""
    motor, motor_slope = _clamp(train.demand - train.kv * speed, train.kv, train.lower, train.upper)
    sticking, limit = train.friction_stiffness * step + train.friction_damping, train.friction_limit
    friction, friction_slope = _clamp(train.elastic_friction + sticking * speed, sticking, -limit, limit)
    inertial = train.rotor_inertia / step
    torque = train.strength * motor + train.cogging_torque - friction - train.damping * speed
    slope = train.strength * motor_slope + friction_slope + train.damping + inertial
    return (torque - inertial * (speed - train.speed)) / train.ratio, slope / train.ratio


@kernel_part
def _gear(train: Record, twisting: float) -> tuple[float, float]:
    """The torque through the gear and its slope, at a rate of twist. Damping acts inside the dead zone's argument,
    so that teeth push and never pull."""
    twist, play = train.twist + train.gear_damping_s * twisting, train.backlash / 2
    if abs(twist) < play:
        return 0.0, 0.0
    return train.gear_stiffness * (twist - math.copysign(play, twist)), train.gear_stiffness * train.gear_damping_s


@kernel_part
def _solve_speed(train: Record, coasting: float, mobility: float, step: float) -> float:
    """The motor's speed at the step's end, where the link's is `coasting + mobility * torque`.

    The imbalance falls with speed and is piecewise linear. Newton's method solves it, with bisection where it cycles.
    """
    speed, low, high = train.speed, -math.inf, math.inf
    for _ in range(MAX_ITERATIONS):
        torque, slope = _output(train, speed, step)
        slip, slip_slope = train.ratio * speed - coasting - mobility * torque, train.ratio + mobility * slope
        change = -slip / slip_slope
        if train.rotor_inertia:
            carried, gear_slope = _gear(train, slip)
            change = (torque - carried) / (slope + gear_slope * slip_slope)
        if not min(abs(change), high - low) > SPEED_TOLERANCE:
            break
        low, high = (speed, high) if change > 0 else (low, speed)
        speed = speed + change if low < speed + change < high else (low + high) / 2
    return speed


@kernel_part
def _clamp(value: float, slope: float, lower: float, upper: float) -> tuple[float, float]:
    if value <= lower:
        return lower, 0.0
    if value >= upper:
        return upper, 0.0
    return value, slope
