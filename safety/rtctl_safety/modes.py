"""The rig's modes, and the only ways between them."""

from enum import IntEnum

from rtctl_native.kernels import kernel


class Mode(IntEnum):
    DISABLED = 0
    HOLDING = 1
    HOMING = 2  # any move that is not a trial, such as the one to the start
    RUNNING = 3
    STOPPING = 4
    FAULTED = 5


class Event(IntEnum):
    NONE = 0
    ARM = 1  # the only way to power a disabled rig; it begins with a move from where the rig stands
    HOME = 2
    RUN = 3
    STOP = 4
    RESET = 5
    ARRIVED = 6
    AT_REST = 7
    GO_ON = 8  # it changes no mode; in lockstep it lets time pass
    SWAP = 9  # the same, and the plan has new tables for some legs


@kernel
def is_armed(mode: int) -> bool:
    return mode == Mode.HOLDING or is_moving(mode)


@kernel
def is_moving(mode: int) -> bool:
    return mode == Mode.HOMING or mode == Mode.RUNNING


@kernel
def next_mode(mode: int, event: int, faulted: bool) -> int:
    """The mode after `event`. `faulted` says that a fault is latched. Any other event changes nothing."""
    if is_armed(mode) and (faulted or event == Event.STOP):
        return Mode.STOPPING.value
    if mode == Mode.STOPPING and event == Event.AT_REST:
        return Mode.FAULTED.value if faulted else Mode.DISABLED.value
    if mode == Mode.DISABLED and faulted:
        return Mode.FAULTED.value
    if mode == Mode.DISABLED and event == Event.ARM:
        return Mode.HOMING.value
    if mode == Mode.HOLDING and event == Event.HOME:
        return Mode.HOMING.value
    if mode == Mode.HOLDING and event == Event.RUN:
        return Mode.RUNNING.value
    if is_moving(mode) and event == Event.ARRIVED:
        return Mode.HOLDING.value
    if mode == Mode.FAULTED and event == Event.RESET and not faulted:
        return Mode.DISABLED.value
    return mode
