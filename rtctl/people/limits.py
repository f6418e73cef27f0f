"""A participant's own limits: those in the experiment file and those in their ledger, whichever is tighter."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rtctl.config.people import OwnLimits, Participant
from rtctl.people.ledger import Ledger
from rtctl.people.records import known_ledger
from rtctl.people.remarks import insert_remark
from rtctl_drivers.section import read_section
from rtctl_safety.errors import InputError


def set_limit(
    participant: str, key: str, value: float | list[float] | None, joint: str | None = None
) -> dict[str, Any]:
    """For one joint or for all; None removes it. Returns the remark that records the change.

    A run reads its limits once, so they cannot be set while one goes on.
    """
    entry = {"key": key, "joint": joint, "value": value}
    if value is not None:
        _as_limits(entry)
        if key != "position" and isinstance(value, list) and not value[0] <= 0 <= value[1]:
            raise InputError(f"limits.{key} should include zero, not {value}")
    with known_ledger(participant) if value is None else Ledger(participant) as ledger:
        ledger.lock()
        before = ledger.limits()
        others = [other for other in before if (other["key"], other["joint"]) != (key, joint)]
        what = f"{key} of {joint or 'every joint'}"
        if value is None and others == before:
            raise InputError(f"participant {ledger.participant} has no limit on the {what}")
        with ledger.transaction():
            ledger.set_limits(others if value is None else [*others, entry])
            return insert_remark(ledger, "limit", f"{what}: {'removed' if value is None else value}")


def own_ranges(participant: Participant, key: str, joints: Sequence[str]) -> list[tuple[float, float]]:
    """Lower and upper end of `key` for each joint, infinite where the participant has none.

    A joint that this rig lacks is refused: a misspelt name would otherwise protect nobody.
    """
    with Ledger(participant.id) as ledger:
        stored = [(f"{participant.id}'s own limits", _as_limits(entry)) for entry in ledger.limits()]
    ranges = [(-math.inf, math.inf)] * len(joints)
    for place, limits in [("participant.limits", participant.limits), *stored]:
        for index, (lower, upper) in enumerate(limits.ranges(key, joints, place)):
            ranges[index] = max(lower, ranges[index][0]), min(upper, ranges[index][1])
    for joint, (lower, upper) in zip(joints, ranges, strict=True):
        if lower >= upper or (key != "position" and not lower <= 0 <= upper):
            raise InputError(f"{participant.id}'s own limits leave {joint} no usable {key}: {lower:g} to {upper:g}")
    return ranges


def _as_limits(entry: dict[str, Any]) -> OwnLimits:
    value = entry["value"] if entry["joint"] is None else {entry["joint"]: entry["value"]}
    return read_section(OwnLimits, {entry["key"]: value}, Path(), "limits")
