"""The faults that an experiment asks the simulator to inject, as a schedule that compiled code reads."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from rtctl_drivers.mechanism import Mechanism
from rtctl_drivers.sim.settings import InjectedFault
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, record
from rtctl_safety.errors import InputError


class Injection(IntEnum):
    LOST_FRAMES = 0
    LATE_FRAMES = 1
    REPEATED_FRAMES = 2
    STALL = 3
    FROZEN_POSITION = 4
    NAN_POSITION = 5
    ENCODER_JUMP = 6
    PUSH = 7
    SATURATION = 8
    PAYLOAD = 9


SCHEDULED = record(
    kind=WHOLE,
    trial=WHOLE,
    motion_time=REAL,
    duration=REAL,
    joint=WHOLE,  # of the plant
    size=REAL,
    began=REAL,  # on the simulator's clock; infinite until then
)

# Sensors stay broken and a payload stays on. The rest pass.
_DURATION_S = {"lost_frames": 0.01, "late_frames": 0.1, "repeated_frames": 0.01, "stall": 0.025, "push": 0.1}
_DURATION_S["saturation"] = 0.5
MAX_LATENESS_S = 0.25


def schedule(faults: list[InjectedFault], plant: Mechanism, sensed: list[str]) -> Records:
    rows = np.zeros(len(faults), SCHEDULED)
    model: Any = plant.model
    for index, fault in enumerate(faults):
        name = fault.joint or plant.driven_names[0]
        if name not in sensed:
            raise InputError(f"driver.faults.{index}.joint: {name!r} is not one of {', '.join(sensed)}")
        size = _usual_size(fault, plant, name) if fault.size is None else fault.size
        if fault.kind == "late_frames" and not 0 < size <= MAX_LATENESS_S:
            raise InputError(f"driver.faults.{index}.size: frames can be 0 to {MAX_LATENESS_S} s late")
        if fault.kind == "payload" and not size > -model.body_mass[-1]:
            raise InputError(f"driver.faults.{index}.size: the last body has only {model.body_mass[-1]:g} kg to lose")
        duration = fault.duration_s or _DURATION_S.get(fault.kind, math.inf)
        kind, joint = Injection[fault.kind.upper()], plant.names.index(name)
        rows[index] = (kind, fault.trial, fault.time_s, duration, joint, size, math.inf)
    return rows


def _usual_size(fault: InjectedFault, plant: Mechanism, name: str) -> float:
    motors = [channel for channel in plant.commanded if channel.name == name and channel.kind == "torque"]
    strength = max((channel.upper for channel in motors if channel.upper < math.inf), default=1.0)
    model: Any = plant.model
    sizes = {
        "late_frames": 0.005,
        "encoder_jump": 0.5,
        "push": 0.1 * strength,
        "saturation": 0.1 * strength,
        "payload": 0.5 * model.body_mass[-1],
    }
    return sizes.get(fault.kind, 0.0)


@kernel
def start_due(faults: Records, trial: int, motion_time: float, now: float) -> None:
    for index in range(len(faults)):
        fault = faults[index]
        if fault.began == math.inf and trial == fault.trial and motion_time >= fault.motion_time - 1e-9:
            fault.began = now


@kernel
def is_active(fault: Record, kind: int, now: float) -> bool:
    return fault.kind == kind and fault.began <= now <= fault.began + fault.duration + 1e-9
