"""Before a frame flows, both ends agree on channels, order, units, rate and limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import zmq
from numpy.lib.format import dtype_to_descr
from pydantic import ValidationError

from rtctl_drivers.driver import Channel, Description
from rtctl_drivers.frames import command_layout, sample_layout
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits, Quantity, find_flaw

PROTOCOL = 1
POLL_MS = 50


def find_mismatch(wanted: Description, offered: Description) -> str | None:
    """How the device differs from what the experiment takes it for. Limits may only be tighter."""
    if wanted.rate_hz != offered.rate_hz:
        return f"the driver runs at {offered.rate_hz:g} Hz, the experiment at {wanted.rate_hz:g} Hz"
    for kind in ("signals", "outputs"):
        if (ours := getattr(wanted, kind)) != (theirs := getattr(offered, kind)):
            needed, given = (", ".join(names) or "none" for names in (ours, theirs))
            return f"of {kind}, the experiment needs {needed}, and the driver has {given}"
    return _compare(wanted.measured, offered.measured, "measures") or _compare(
        wanted.commanded, offered.commanded, "drives"
    )


def _compare(wanted: Sequence[Channel], offered: Sequence[Channel], verb: str) -> str | None:
    ours, theirs = ([channel.name for channel in side] for side in (wanted, offered))
    if ours != theirs:
        cause = "in another order" if sorted(ours) == sorted(theirs) else "other joints"
        return f"the driver {verb} {cause}: {', '.join(theirs)}; the experiment has {', '.join(ours)}"
    for mine, device in zip(wanted, offered, strict=True):
        if (mine.kind, mine.unit) != (device.kind, device.unit):
            return f"the driver {verb} {mine.name} as {device.kind} in {device.unit}, not {mine.kind} in {mine.unit}"
        if not (device.lower <= mine.lower and mine.upper <= device.upper):
            return (
                f"the {mine.kind} limit of {mine.name}, {mine.lower:g} to {mine.upper:g} {mine.unit}, "
                f"is beyond the driver's {device.lower:g} to {device.upper:g}"
            )
        if not mine.rate <= device.rate:
            return (
                f"the {mine.kind} rate limit of {mine.name}, {mine.rate:g} {mine.unit}/s, "
                f"is beyond the driver's {device.rate:g}"
            )
    return None


def with_limits(description: Description, limits: Limits) -> Description:
    """The same channels, carrying `limits` in place of their own."""
    measured = tuple(
        replace(channel, lower=limit.lower, upper=limit.upper, rate=limit.speed)
        for channel, limit in zip(description.measured, limits.measured, strict=True)
    )
    commanded = tuple(
        replace(channel, lower=limit.lower, upper=limit.upper, rate=max(limit.rise, limit.fall))
        for channel, limit in zip(description.commanded, limits.commanded, strict=True)
    )
    return replace(description, measured=measured, commanded=commanded)


def await_limits(
    socket: zmq.Socket[bytes], describe: Callable[[Any], Description], quitting: Callable[[], bool]
) -> tuple[Limits, bool] | None:
    """The driver's end: answer until acceptable limits arrive. Returns them, and whether to run in lockstep.

    `describe` is given what the controller said of its experiment, or None to describe the device as it is.
    """
    while not quitting():
        if not socket.poll(POLL_MS):
            continue
        try:
            message = unpack(socket.recv_multipart()[0])
            if message["request"] == "describe":
                socket.send(pack(_introduction(describe(message.get("experiment")))))
                continue
            agreed = _accept(message, describe(None))
        except (InputError, ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
            socket.send(pack({"refused": str(error)}))
        else:
            socket.linger = 10 * POLL_MS
            socket.send(pack({}))
            return agreed
    return None


def _introduction(description: Description) -> dict[str, Any]:
    sizes = len(description.measured), len(description.commanded)
    return {
        "protocol": PROTOCOL,
        "description": description.to_message(),
        "sample_layout": dtype_to_descr(sample_layout(*sizes, len(description.signals))),
        "command_layout": dtype_to_descr(command_layout(*sizes)),
    }


def _accept(message: dict[str, Any], description: Description) -> tuple[Limits, bool]:
    """The host trusts nobody, so it checks the limits as the controller should have."""
    if message["request"] != "configure":
        raise ValueError(f"unknown request {message['request']!r}")
    limits, lockstep = Limits(**message["limits"]), message["lockstep"]
    if flaw := find_flaw(limits) or _find_misfit(limits, description):
        raise ValueError(flaw)
    if not isinstance(lockstep, bool):
        raise ValueError("lockstep should be true or false")
    if lockstep and not description.simulated:
        raise ValueError("real hardware cannot run in lockstep")
    return limits, lockstep


def _find_misfit(limits: Limits, description: Description) -> str | None:
    """How limits that are sound in themselves were made for another device."""
    if len(limits.measured) != len(description.measured) or len(limits.commanded) != len(description.commanded):
        return (
            f"the limits are for {len(limits.measured)} measurements and {len(limits.commanded)} commands, "
            f"and the driver has {len(description.measured)} and {len(description.commanded)}"
        )
    if len(limits.signals) < len(description.signals):
        return "the limits leave out a signal of the driver"
    if not abs(limits.rig.period * description.rate_hz - 1) <= 1e-9:
        return f"the driver runs at {description.rate_hz:g} Hz"
    for channel, limit in zip(description.commanded, limits.commanded, strict=True):
        if (quantity := Quantity(limit.quantity).name.lower()) != channel.kind:
            return f"the driver drives {channel.name} as {channel.kind}, not {quantity}"
    return find_mismatch(with_limits(description, limits), description)


def ask_description(socket: zmq.Socket[bytes], check_peer: Callable[[], None], experiment: Any = None) -> Description:
    """The controller's end. `check_peer` raises when there is no point in waiting longer."""
    reply = _ask(socket, {"request": "describe", "experiment": experiment}, check_peer)
    protocol = reply.get("protocol")
    if not isinstance(protocol, int) or protocol != PROTOCOL:
        raise InputError(f"the driver speaks protocol {protocol}, and this rtctl {PROTOCOL}")
    try:
        description = Description.from_message(reply.get("description", {}))
    except ValidationError as failure:
        error = failure.errors()[0]
        place = ".".join(map(str, ("description", *error["loc"])))
        raise InputError(f"the driver's {place} is wrong: {error['msg']}") from None
    ours = _introduction(description)
    if any(pack(reply.get(layout)) != pack(ours[layout]) for layout in ("sample_layout", "command_layout")):
        raise InputError("the driver declares another frame layout than this rtctl's")
    return description


def configure(socket: zmq.Socket[bytes], limits: Limits, lockstep: bool, check_peer: Callable[[], None]) -> None:
    _ask(socket, {"request": "configure", "limits": limits._asdict(), "lockstep": lockstep}, check_peer)


def _ask(socket: zmq.Socket[bytes], message: dict[str, Any], check_peer: Callable[[], None]) -> dict[str, Any]:
    while not socket.poll(POLL_MS, zmq.POLLOUT):  # once a driver has turned the link away, `send` would block
        check_peer()
    socket.send(pack(message))
    while not socket.poll(POLL_MS):
        check_peer()
    try:
        reply = unpack(socket.recv_multipart()[0])
    except ValueError as error:
        raise InputError(f"the driver sent a {error}") from error
    if not isinstance(reply, dict):
        raise InputError("the driver sent a malformed message: it is not a map")
    if "refused" in reply:
        raise InputError(f"the driver refused: {reply['refused']}")
    return reply
