"""An invented series-elastic ankle device: a speed-controlled motor pulls on a stiffening spring."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl_drivers.frames import Sample
from rtctl_drivers.sim.gait import walk
from rtctl_drivers.sim.noise import STREAM, normal
from rtctl_drivers.sim.person import is_trying_the_stop
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, Vector, record

STIFFNESS, HARDENING = 120.0, 12.0  # torque = 120 d (1 + 12 d²)
LAG_S, TOP_SPEED, TOP_ACCELERATION, DROOP = 0.025, 10.0, 250.0, 0.03
TORQUE_NOISE, ENCODER_STEP = 0.2, math.tau / 4096
SUBSTEPS = 2
SLACKEN_S = 0.03  # unpowered, the spring drives the motor back
MOST_STEPS = 250
CHANNELS = 3  # for each leg: torque, ankle angle, motor speed
STOP_BUTTON = -1

DEVICE = record(
    stream=STREAM,
    period=REAL,
    steps=WHOLE,
    stiffness=REAL,
    delay_steps=WHOLE,
    released=WHOLE,
    written_at=REAL,
    timeout=REAL,
    press_at=REAL,
    cut_at=REAL,
    sane=WHOLE,
)
DRIVE = record(angle=REAL, speed=REAL, command=REAL, torque=REAL)


class Ankle(NamedTuple):
    head: Record
    drives: Records
    history: Matrix
    walkers: Records
    strides: Records
    sections: Matrix
    filter_memory: Matrix
    signal_legs: NDArray[np.int64]  # whose heel each signal is, or the stop button
    true_values: Vector


@kernel
def read(device: Ankle, sample: Sample) -> bool:
    head = device.head
    last = min(int(sample.head.time / head.period + 1e-6), head.steps + MOST_STEPS)
    if last <= head.steps:
        return False
    while head.steps < last:
        if head.steps * head.period - head.written_at > head.timeout:
            head.released = 0
        for leg in range(len(device.drives)):
            _step(device, leg)
        head.steps += 1
    now = sample.head.time = head.steps * head.period
    for leg in range(len(device.drives)):
        drive, angle, first = device.drives[leg], device.walkers[leg].angle, CHANNELS * leg
        device.true_values[first], device.true_values[first + 1] = drive.torque, angle
        sample.readings[first].value = drive.torque + TORQUE_NOISE * normal(head)
        sample.readings[first + 1].value = round(angle / ENCODER_STEP) * ENCODER_STEP
        sample.readings[first + 2].value = device.true_values[first + 2] = drive.speed
    for index in range(len(device.signal_legs)):
        signal, leg = sample.signals[index], device.signal_legs[index]
        if leg != STOP_BUTTON:
            signal.value, signal.time = device.walkers[leg].contact, now
        elif now < head.cut_at:
            signal.value, signal.time = 0.0 if is_trying_the_stop(now) or now >= head.press_at else 1.0, now
    return True


@kernel
def intercept(device: Ankle) -> None:
    """This device's link never fails."""


@kernel
def apply(device: Ankle, released: bool, command: Vector) -> None:
    device.head.released, device.head.written_at = released, device.head.steps * device.head.period
    for leg in range(len(command)):
        device.drives[leg].command = command[leg]


@kernel
def _step(device: Ankle, leg: int) -> None:
    head, drive, walker, history = device.head, device.drives[leg], device.walkers[leg], device.history
    before, step = walker.angle, head.period / SUBSTEPS
    walk(walker, device.strides[leg], device.sections, device.filter_memory[leg], head.period)
    history[head.steps % len(history), leg] = drive.command
    asked = history[(head.steps - head.delay_steps) % len(history), leg]
    if not head.released:
        slack = walker.angle + (drive.angle - before) * math.exp(-head.period / SLACKEN_S) * (head.steps > 0)
        drive.speed, drive.angle = (slack - drive.angle) / head.period * (head.steps > 0), slack
    for _ in range(SUBSTEPS if head.released else 0):
        acceleration = (asked - DROOP * drive.torque - drive.speed) / LAG_S
        speed = drive.speed + step * min(max(acceleration, -TOP_ACCELERATION), TOP_ACCELERATION)
        speed = min(max(speed, -TOP_SPEED), TOP_SPEED)
        drive.angle += step * (speed + drive.speed) / 2
        drive.speed = speed
    stretch = drive.angle - walker.angle
    drive.torque = head.stiffness * stretch * (1.0 + HARDENING * stretch**2)
