"""Which column of a motion file belongs to which joint, where their names differ."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rtctl.motion import Recording
from rtctl.motion.recording import fold

_NUMBERED = re.compile(r"(.*?)[\W_]*(\d+)\]?")
# How the stem of a family of positions ends, best first: what was measured comes before what was asked for.
_POSITIONS = ("actualq", "qpos", "positions?", "pos", "state", "angles?", "joints?", "^[qj]", "targetq", "action")


def guess_columns(joints: Sequence[str], recording: Recording) -> dict[str, str]:
    """For those joints that have no column of their own name. It is empty where there is no guess."""
    names = [channel.name for channel in recording.channels]
    guesses = {
        joint: min((name for name in names if fold(joint) in fold(name)), key=len, default="")
        for joint in joints
        if joint not in recording
    }
    # Also for the joints that do have one: beside joint_0 to joint_5, the column joint_1 is not the model's joint1.
    if "" in guesses.values() and (family := _numbered_family(names, len(joints))):
        return dict(zip(joints, family, strict=False))
    return guesses


def absent_joints(joints: Sequence[str], others: Sequence[str], recording: Recording) -> list[str]:
    """The joints that the file leaves out, if each of its columns is named after another joint or one of `others`."""
    names = [fold(channel.name) for channel in recording.channels]
    absent = [joint for joint in joints if joint not in recording and not any(fold(joint) in name for name in names)]
    are_explained = all(any(fold(joint) in name for joint in [*joints, *others]) for name in names)
    return absent if are_explained and len(absent) < len(joints) else []


def _numbered_family(names: Sequence[str], count: int) -> list[str]:
    """Columns such as actual_q_0 to actual_q_5, in order. A last one more than `count` is taken for a gripper's."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for found in filter(None, map(_NUMBERED.fullmatch, names)):
        families[fold(found[1])][int(found[2])] = found[0]
    # In a table without a header, the column that is too many may as well be the first one, with the time.
    fitting = [stem for stem, family in families.items() if len(family) in (count, count + (stem != "column"))]
    ranked = [stem for ending in _POSITIONS for stem in sorted(fitting, key=len) if re.search(f"{ending}$", stem)]
    chosen = ranked[:1] or (fitting if len(fitting) == 1 else [])
    return [name for stem in chosen for _, name in sorted(families[stem].items())]
