"""A participant's own limits: those in the experiment file and those in their ledger, whichever is tighter."""

import math
from collections.abc import Sequence

from rtctl.config.people import OwnLimits, Participant
from rtctl.people.ledger import Ledger
from rtctl_drivers.section import per_joint, read_section
from rtctl_safety.errors import InputError


def stored_limits(ledger: Ledger) -> OwnLimits:
    return read_section(OwnLimits, ledger.fact("limits") or {}, ledger.folder, "limits")


def own_ranges(participant: Participant, key: str, joints: Sequence[str]) -> list[tuple[float, float]]:
    """Lower and upper end of `key` for each joint, infinite where the participant has none.

    A joint that this rig lacks is refused: a misspelt name would otherwise protect nobody.
    """
    with Ledger(participant.id) as ledger:
        sources = {"participant.limits": participant.limits, f"{participant.id}'s own limits": stored_limits(ledger)}
    ranges = [(-math.inf, math.inf)] * len(joints)
    for place, limits in sources.items():
        for index, span in enumerate(per_joint(getattr(limits, key), joints, f"{place}.{key}", math.inf)):
            lower, upper = span if isinstance(span, list) else (-span, span)
            ranges[index] = max(lower, ranges[index][0]), min(upper, ranges[index][1])
    for joint, (lower, upper) in zip(joints, ranges, strict=True):
        if lower >= upper or (key != "position" and not lower <= 0 <= upper):
            raise InputError(f"{participant.id}'s own limits leave {joint} no usable {key}: {lower:g} to {upper:g}")
    return ranges
