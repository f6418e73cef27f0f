"""The simulated rig as its driver sees it: noisy encoders, a link that can fail, and trial-to-trial change."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl_drivers.frames import Command, Frame, Sample, Words, copy_into
from rtctl_drivers.sim.drivetrain import quantise
from rtctl_drivers.sim.injection import MAX_LATENESS_S, Injection, is_active, start_due
from rtctl_drivers.sim.noise import STREAM, normal
from rtctl_drivers.sim.person import draw_person, give_cue
from rtctl_drivers.sim.physics import Body, advance, set_brake, write
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, Vector, blank, record

PLANT = record(
    seed=WHOLE,
    noise=REAL,
    variation=REAL,
    period=REAL,
    last_mass=REAL,
    trial=WHOLE,  # the latest that the loop has announced
    seeded=WHOLE,
    told_released=WHOLE,
    stream=STREAM,
    motion_began=REAL,
    frames=WHOLE,
    sane=WHOLE,
    start_jitter=REAL,
    tempo_variation=REAL,
    pace_noise=REAL,
    shift=REAL,
    haste=REAL,  # the person's tempo, less 1
)


class Plant(NamedTuple):
    head: Record
    body: Body
    sensed: NDArray[np.int64]  # the joint of each measured channel
    resolutions: Vector  # of each channel's encoder, or 0
    motor_side: NDArray[np.int64]  # the drivetrain whose motor that encoder is on, or -1
    usual_friction: Vector
    usual_damping: Vector
    faults: Records
    true_phase: Vector  # of one entry
    true_positions: Vector
    command: Command
    command_words: Words
    past_commands: NDArray[np.int64]  # a ring of frames as they were sent
    cues: NDArray[np.int64]  # what each of the device's signals is
    events: Vector


def new_plant(body: Body, sensed: list[int], faults: Records, period: float, sample: Frame, command: Frame) -> Plant:
    head = blank(PLANT)
    head.period, head.last_mass, head.trial, head.motion_began = period, body.body_mass[-1], -1, math.inf
    truth = sample.row["truth"]
    kept_frames = int(MAX_LATENESS_S / period) + 2 if len(faults) else 1
    on_motor = {train.joint: index for index, train in enumerate(body.drivetrains.rows) if train.encoder_on_motor}
    return Plant(
        head,
        body,
        np.array(sensed, np.int64),
        np.zeros(len(sensed)),
        np.array([on_motor.get(joint, -1) for joint in sensed], np.int64),
        body.friction.copy(),
        body.dof_damping.copy(),
        faults,
        truth.view(np.float64)[:1],
        truth["positions"][0].view(np.float64),
        command.command(),
        command.words,
        np.zeros((kept_frames, len(command.words)), np.int64),
        np.zeros(0, np.int64),
        np.zeros(0),
    )


@kernel
def read(plant: Plant, sample: Sample) -> bool:
    """Simulate up to the sample's time, and read the encoders. Returns False during an injected stall."""
    head, body = plant.head, plant.body
    if not head.seeded:
        _reseed(plant)
    _disturb(plant, sample.head.time)
    head.sane = advance(body, sample.head.time)
    now = body.head.steps * body.head.step
    if now <= body.head.written_at or _any_active(plant.faults, Injection.STALL, now):
        return False
    sample.head.time = now
    phase = (now - head.motion_began - head.shift) * (1.0 + head.haste)
    plant.true_phase[0] = max(0.0, phase)
    for index in range(len(plant.cues)):
        sample.signals[index].value, sample.signals[index].time = (
            give_cue(plant.cues[index], head, plant.events, phase, now),
            now,
        )
    for channel in range(len(plant.sensed)):
        joint = plant.sensed[channel]
        plant.true_positions[channel] = value = body.qpos[joint]
        if plant.motor_side[channel] >= 0:
            value = body.drivetrains.rows[plant.motor_side[channel]].position
        if head.noise:
            value += head.noise * normal(head)
        value = quantise(value, plant.resolutions[channel])
        reading = sample.readings[channel]
        reading.value = _spoil(plant.faults, joint, value, reading.value, now)
    return True


@kernel
def intercept(plant: Plant) -> None:
    """Note where the trial is, and pass the command frame through the simulated link."""
    head, command = plant.head, plant.command.head
    now = plant.body.head.steps * plant.body.head.step
    if command.trial > head.trial:
        head.trial = command.trial
        _begin_trial(plant)
    head.motion_began = math.inf
    if command.trial == head.trial >= 0:
        head.motion_began = command.time - command.motion_time
        start_due(plant.faults, head.trial, now + head.period - head.motion_began, now + head.period)
    if len(plant.faults):
        _spoil_frame(plant, now)


@kernel
def apply(plant: Plant, released: bool, command: Vector) -> None:
    """The brake moves only when it is told something new, so a device that has timed out stays braked."""
    if released != plant.head.told_released:
        plant.head.told_released = released
        set_brake(plant.body, released)
    write(plant.body, command)


@kernel_part
def _reseed(plant: Plant) -> None:
    """Each trial has its own stream, so it does not depend on how long the holds before it were."""
    plant.head.seeded = 1
    plant.head.stream = plant.head.seed + ((plant.head.trial + 1) << 32)


@kernel_part
def _begin_trial(plant: Plant) -> None:
    _reseed(plant)
    body, variation = plant.body, plant.head.variation
    draw_person(plant.head)
    if not variation:
        return
    for joint in range(len(body.friction)):
        body.friction[joint] = plant.usual_friction[joint] * max(0.0, 1.0 + variation * normal(plant.head))
        body.dof_damping[joint] = plant.usual_damping[joint] * max(0.0, 1.0 + variation * normal(plant.head))
    for index in range(len(body.drivetrains.rows)):
        train = body.drivetrains.rows[index]
        train.dry_factor = max(0.0, 1.0 + variation * normal(plant.head))
        train.viscous_factor = max(0.0, 1.0 + variation * normal(plant.head))
    set_brake(body, body.head.released != 0)


@kernel_part
def _any_active(faults: Records, kind: int, now: float) -> bool:
    found = False
    for index in range(len(faults)):
        found |= is_active(faults[index], kind, now)
    return found


@kernel_part
def _spoil(faults: Records, joint: int, value: float, previous: float, now: float) -> float:
    for index in range(len(faults)):
        fault = faults[index]
        if fault.joint != joint:
            continue
        if is_active(fault, Injection.FROZEN_POSITION, now):
            return previous
        if is_active(fault, Injection.NAN_POSITION, now):
            return math.nan
        if is_active(fault, Injection.ENCODER_JUMP, now):
            value += fault.size
    return value


@kernel_part
def _disturb(plant: Plant, now: float) -> None:
    body = plant.body
    if not len(plant.faults):
        return
    body.qfrc_applied.fill(0.0)
    body.body_mass[-1] = plant.head.last_mass
    for motor in range(len(body.motors)):
        body.motors[motor].cap = math.inf
    for index in range(len(plant.faults)):
        fault = plant.faults[index]
        if is_active(fault, Injection.PUSH, now):
            body.qfrc_applied[fault.joint] += fault.size
        # A payload that was put on in an earlier run is still there.
        is_old_payload = fault.kind == Injection.PAYLOAD and fault.trial < plant.head.trial
        if is_active(fault, Injection.PAYLOAD, now) or (is_old_payload and fault.duration == math.inf):
            body.body_mass[-1] += fault.size
        for motor in range(len(body.motors)):
            if is_active(fault, Injection.SATURATION, now) and body.motors[motor].joint == fault.joint:
                body.motors[motor].cap = abs(fault.size)


@kernel_part
def _spoil_frame(plant: Plant, now: float) -> None:
    head, past = plant.head, plant.past_commands
    head.frames += 1
    copy_into(past[head.frames % len(past)], 0, plant.command_words)
    for index in range(len(plant.faults)):
        fault = plant.faults[index]
        if is_active(fault, Injection.LOST_FRAMES, now):
            plant.command_words.fill(0)
        elif is_active(fault, Injection.LATE_FRAMES, now):
            copy_into(plant.command_words, 0, past[(head.frames - round(fault.size / head.period)) % len(past)])
        elif is_active(fault, Injection.REPEATED_FRAMES, now):
            copy_into(plant.command_words, 0, past[(head.frames - 1) % len(past)])
            copy_into(past[head.frames % len(past)], 0, plant.command_words)
