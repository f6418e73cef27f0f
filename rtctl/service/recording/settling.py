"""Whether a rig that is held at a pose has settled. It may settle off the pose, as dry friction makes it do."""

import numpy as np

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import is_imported
from rtctl.logbook.segment import Segment, read_segment
from rtctl.logbook.tickfile import DamagedFile
from rtctl.realtime.control.plan import Plan, new_plan, trial_span
from rtctl_safety.compiled import Matrix, Records, Vector
from rtctl_safety.norms import rms

HOLD_S = 0.3  # after a plan's usual blend
LONGEST_S = 10.0  # a rig that hunts never settles
SLOWEST_S = 10.0  # an error that changes with a longer time constant than this counts as steady
NOISES = 4.0  # standard errors
NEGLIGIBLE = 1e-5  # of the tracking limit
SPOILT = 2.0  # times the error of the trial before
RECENT = 10  # trials to look back over for the last valid one
OFF_POSE = "the rig had settled off its pose"


def hold_after(move: Plan) -> Plan:
    """Stays as `move` ends."""
    hold = new_plan(move.targets.shape[1], move.inputs.shape[1], 2, 2)
    hold.head.step = hold.head.gain_step = HOLD_S
    hold.head.motion_end, hold.head.return_start = -1.0, np.inf
    hold.targets[:], hold.inputs[:], hold.gains[:] = move.targets[-1], move.inputs[-1], move.gains[-1]
    return hold


def has_settled(ticks: Records, seconds: float, tracking: Vector) -> bool:
    """Whether every joint's RMS error is the same in both halves of the last `seconds`."""
    times = ticks["sample"]["head"]["time"]
    errors = _errors(ticks[times >= times[-1] - seconds])
    if len(errors) < 4:
        return False
    early, late = (np.sqrt(np.mean(half**2, axis=0)) for half in np.array_split(errors, 2))
    noise = np.diff(errors, 2, axis=0).std(axis=0) / np.sqrt(6)  # smooth movement has next to no second differences
    allowed = late * seconds / 2 / SLOWEST_S + NOISES * 2 * noise / np.sqrt(len(errors)) + NEGLIGIBLE * tracking
    return bool((np.abs(late - early) <= allowed).all())


def why_off_pose(book: Logbook, trial: Trial, segment: Segment) -> str | None:
    """Whether the trial is much worse than the last because it did not begin where that one ended.

    No wait mends that, but its own cycle does. So it is never said twice in a row, and cannot hide a bad command.
    """
    limits, earlier = segment.opening["limits"], book.trials(max(0, trial.index - RECENT))
    last = next((one for one in reversed(earlier) if one.valid or (one.reason or "").startswith(OFF_POSE)), None)
    if last is None or not last.valid or is_imported(last.file) or len(limits["commanded"]) < len(limits["measured"]):
        return None
    if not (trial.rms_error and last.rms_error and trial.rms_error > SPOILT * last.rms_error):
        return None
    parent = next((row["parent"] for row in book.commands() if row["id"] == trial.command), None)
    if last.command not in (trial.command, parent) or trial.metrics.get("excited"):
        return None
    try:
        before = read_segment(book.folder, book.file(last.file))
    except DamagedFile:  # this trial must be filed all the same
        return None
    if before is None:
        return None
    ends = _errors(before.ticks[trial_span(before.ticks)])[-1], _errors(segment.ticks[trial_span(segment.ticks)])[0]
    if (offset := rms(ends[1] - ends[0])) < trial.rms_error - last.rms_error:
        return None
    return f"{OFF_POSE}, {offset:.3g} from where trial {last.index} left it, as dry friction can make it do"


def _errors(ticks: Records) -> Matrix:
    return ticks["sample"]["readings"]["value"] - ticks["command"]["targets"]["value"]
