"""What can go wrong, ranked, and the latch that keeps the worst of it."""

from collections.abc import Container, Sequence
from enum import IntEnum

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, record


class Fault(IntEnum):
    """Ranked by severity. Every fault stops the rig and stays until it is reset."""

    NONE = 0
    # The rig is well, and the configured stop brings it to rest.
    SHUTDOWN = 10
    RECORDER_BEHIND = 11
    START_POSE = 12
    HEAT = 13
    NO_PACE = 14
    SIGNAL_LOST = 15
    STOP_FAILED = 16  # the motors hold the rig meanwhile, so whatever else is wrong must still show
    WATCHDOG = 20
    GAP = 21
    BAD_COMMAND = 22
    TRACKING = 30
    VELOCITY = 31
    WORKSPACE = 32
    POSITION = 33
    SINKING = 34  # the motors cannot hold the rig, so a device that can takes over at once
    OSCILLATION = 35  # the same, as the stop's feedback may be unstable too
    STOP_UNTESTED = 40
    STOP_SILENT = 41
    STOP_PRESSED = 42
    # From here on feedback cannot be trusted, so the device's own stop takes over at once.
    STALE = 50
    FROZEN = 51
    JUMP = 52
    BAD_READING = 53
    CLOCK = 54
    WINDUP = 55
    DEVICE = 60
    DRIVER_SILENT = 61


FAULT = record(code=WHOLE, channel=WHOLE, value=REAL, limit=REAL)
NO_CHANNEL = -1

_WORDS = {
    Fault.NONE: "no fault",
    Fault.SHUTDOWN: "the driver was told to quit while the rig was armed",
    Fault.RECORDER_BEHIND: "the recorder is {value:.0f} ticks behind (limit {limit:.0f})",
    Fault.START_POSE: "{name} is {value:.4g} from where its move begins (limit {limit:.4g})",
    Fault.HEAT: "{name} has spent {value:.0%} of its heat budget (limit {limit:.0%})",
    Fault.NO_PACE: "the trial has waited {value:.4g} s for the person (limit {limit:.4g} s)",
    Fault.SIGNAL_LOST: "the signal that gives the phase is {value:.4g} s old (limit {limit:.4g} s)",
    Fault.STOP_FAILED: "the device failed to take the rig at a stop",
    Fault.STOP_UNTESTED: "the participant's stop has not been pressed and released once",
    Fault.STOP_SILENT: "the participant's stop has been silent for {value:.4g} s (limit {limit:.4g} s)",
    Fault.STOP_PRESSED: "the participant pressed stop",
    Fault.WATCHDOG: "the driver got no command for {value:.4g} s (limit {limit:.4g} s)",
    Fault.GAP: "there was no sample for {value:.4g} s (limit {limit:.4g} s)",
    Fault.BAD_COMMAND: "the command for {name} was {value}, which is not finite",
    Fault.TRACKING: "{name} has a tracking error of {value:.4g} (limit {limit:.4g})",
    Fault.VELOCITY: "{name} has a velocity of {value:.4g} (limit {limit:.4g})",
    Fault.WORKSPACE: "the site would stop at {axis} = {value:.4g} m, outside the workspace (limit {limit:.4g} m)",
    Fault.POSITION: "{name} would stop at position {value:.4g} (limit {limit:.4g})",
    Fault.SINKING: "{name} has sunk {value:.4g} below its reference at nearly full torque (limit {limit:.4g})",
    Fault.OSCILLATION: (
        "the feedback is unstable: {name} oscillates at {value:.3g} Hz; "
        "lower its gains, or check the model's masses and the link's delay"
    ),
    Fault.STALE: "the reading of {name} is {value:.4g} s old (limit {limit:.4g} s)",
    Fault.FROZEN: "the reading of {name} is frozen while its reference moved {value:.4g} (limit {limit:.4g})",
    Fault.JUMP: "the reading of {name} jumped by {value:.4g} (limit {limit:.4g})",
    Fault.BAD_READING: "the reading of {name} was {value}, which is not finite",
    Fault.CLOCK: "the driver's clock went from {limit:.9g} s to {value:.9g} s",
    Fault.WINDUP: (
        "the reading of {name} did not change while its feedback grew by {value:.4g} (limit {limit:.4g}); "
        "its encoder is frozen, or the joint is blocked"
    ),
    Fault.DEVICE: "the device reported a failure",
    Fault.DRIVER_SILENT: "the driver sent nothing for {value:.4g} s (limit {limit:.4g} s)",
}
_TORQUE_WORDS = _WORDS | {
    Fault.VELOCITY: "{name} changes by {value:.4g} N m/s (limit {limit:.4g})",
    Fault.POSITION: "{name} would reach a torque of {value:.4g} N m before a stop could act (limit {limit:.4g})",
}


@kernel
def latch(fault: Record, code: int, channel: int, value: float, limit: float) -> None:
    """Keep the most severe fault and, among equals, the first."""
    if code > fault.code:
        fault.code = code
        fault.channel = channel
        fault.value = value
        fault.limit = limit


@kernel
def adopt(fault: Record, other: Record) -> None:
    latch(fault, other.code, other.channel, other.value, other.limit)


@kernel
def clear(fault: Record) -> None:
    fault.code = Fault.NONE
    fault.channel = 0
    fault.value = 0.0
    fault.limit = 0.0


@kernel
def blinds_feedback(code: int) -> bool:
    return code >= Fault.STALE


def describe(fault: Record, channel_names: Sequence[str], torques: Container[int] = ()) -> str:
    """The fault in plain words, with its joint, value and limit. `torques` are the channels that measure one."""
    channel = int(fault["channel"])
    words = _TORQUE_WORDS if channel in torques else _WORDS
    return words.get(fault["code"], "the driver reported unknown fault {code}").format(
        name=dict(enumerate(channel_names)).get(channel, f"channel {channel}"),
        axis=dict(enumerate("xyz")).get(channel),
        code=fault["code"],
        value=fault["value"],
        limit=fault["limit"],
    )
