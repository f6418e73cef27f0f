"""Which side signals a rig has, where each comes from, and what depends on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtctl.config.signals import Output, SensorSettings
from rtctl.realtime.control.settings import PULSE
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError
from rtctl_safety.limits import SIGNAL_LIMITS, Role

MAX_STOP_AGE_S = 0.25


@dataclass(frozen=True)
class Signals:
    """In the order of the sample: the device's own, then each sensor's."""

    names: tuple[str, ...]
    from_device: tuple[str, ...]
    limits: Records

    @staticmethod
    def of(roles: dict[str, Role], stop: str | None, sensors: Sequence[SensorSettings], watchdog: float) -> "Signals":
        """A signal with a role that no sensor has is asked of the device."""
        if stop in roles:
            raise InputError(f"stop.input: {stop!r} cannot be the stop and give the phase too")
        roles = roles | ({stop: Role.STOP} if stop else {})
        sensed = [(name, sensor.max_age_s) for sensor in sensors for name in sensor.channels]
        if len(dict(sensed)) < len(sensed):
            raise InputError("sensors: two channels have the same name")
        own = [(name, watchdog) for name in roles if name not in dict(sensed)]
        if dict(sensed).get(stop or "", 0.0) > MAX_STOP_AGE_S:
            raise InputError(f"the sensor of stop.input may have a max_age_s of at most {MAX_STOP_AGE_S:g}")
        limits = np.array([(roles.get(name, Role.LOGGED), age) for name, age in own + sensed], SIGNAL_LIMITS)
        return Signals(tuple(dict(own + sensed)), tuple(dict(own)), limits)


def pulses(outputs: Sequence[Output], earliest: float, latest: float) -> Records:
    if len({output.name for output in outputs}) < len(outputs):
        raise InputError("outputs: two have the same name")
    for index, output in enumerate(outputs):
        if not earliest <= output.time_s < latest:
            raise InputError(
                f"outputs.{index}.time_s should be from {earliest:g} to {latest:g} s, not {output.time_s:g}"
            )
    return np.array([(output.time_s, output.time_s + output.duration_s) for output in outputs], PULSE)
