"""The policy as NPZ: reference, feedforward and gains. A command is of use only with the rest, on the same rig."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision
from rtctl.logbook.imported import Columns
from rtctl.logbook.output import writing
from rtctl.logbook.standing import standing
from rtctl.planning.plan.cycle import Cycle
from rtctl.service.study.identity import identity
from rtctl.service.study.study import Study
from rtctl.service.study.warm_start import RIG_KEYS
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError, about

FORMAT_VERSION = 1
AGREEMENT = 1e-6  # of an array's largest value: two machines plan alike, but not bit for bit
GAIN_AGREEMENT = 5e-3  # gains are computed no nearer than this, and another machine or version may step differently


def export_policy(logbook: str | Path, out: str | Path, command: int | None = None) -> int:
    """Write the best command that has run, or `command`, with its reference and gains. Returns its id."""
    with Logbook.open(Path(logbook)) as book:
        command = next(
            one for one in (command, standing(book)["best_command"], book.latest().active) if one is not None
        )
        if book.facts.identity.get("mode") == "continuous":
            raise InputError(f"{logbook}: a continuous experiment has no policy file")
        arrays = _setting(book.facts.cycle, book.facts.names, book.facts.driven, book.facts.identity)
        arrays["feedforward"] = book.command(command)
    with writing(Path(out), Path(logbook)) as path, path.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return command


def import_policy(experiment: str | Path, logbook: str | Path, policy: str | Path) -> Decision:
    """Make the policy's feedforward the next command, if it passes the gate's limits and a rehearsal."""
    with Study(Path(experiment), Path(logbook)) as study:
        planned = study.plan()
        with about(policy):
            setting = _setting(planned.cycle, planned.names, planned.model.driven, identity(planned))
            table = _bound_command(
                _read(Path(policy), setting | {"feedforward": planned.baseline}), setting, planned.cycle.in_motion
            )
            study.learner.vet(table)
        book = study.open_for_writing()
        with book.transaction():
            origin = f"imported from {Path(policy).name}"
            decision = Decision(
                "imported", None, book.add_command(table, None, origin), book.latest().baseline, (origin,)
            )
            book.add_decision(decision)
        return decision


def _setting(cycle: Cycle, names: list[str], driven: list[int], known: dict[str, Any]) -> Columns:
    """In the order in which a difference is best reported."""
    return {
        "format_version": np.array(FORMAT_VERSION),
        "participant": np.array(known.get("participant.id", "")),
        "joints": np.array(names),
        "driven_joints": np.array(names)[driven],
        "rig": np.array(json.dumps({key: known.get(key) for key in RIG_KEYS})),
        "time_s": cycle.times - cycle.motion_start,
        "reference": cycle.motion.positions,
        "reference_velocity": cycle.motion.velocities,
        "gain_time_s": np.arange(len(cycle.gains)) * cycle.gain_step - cycle.motion_start,
        "gains": cycle.gains,
    }


def _read(path: Path, like: Columns) -> Columns:
    most = 16 * sum(array.nbytes for array in like.values()) + (1 << 24)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most:
                raise InputError("it is far larger than a policy for this experiment")
        with np.load(path, allow_pickle=False) as file:
            if missing := [name for name in like if name not in file]:
                raise InputError(f"it lacks {', '.join(missing)}, so it is not from `rtctl export-policy`")
            return {name: file[name] for name in like}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it cannot be read as NPZ: {getattr(error, 'strerror', None) or error}") from error


def _bound_command(found: Columns, setting: Columns, motion: slice) -> Matrix:
    if not _agree(found["participant"], setting["participant"]):
        then, now = (str(arrays["participant"])[:32] or "none" for arrays in (found, setting))
        raise InputError(f"it belongs to participant {then}, and never loads for participant {now}")
    for name, wanted in setting.items():
        if name.startswith("reference") and found[name].shape == wanted.shape:  # versions differ in the run-up
            found[name], wanted = found[name][motion], wanted[motion]
        if not _agree(found[name], wanted, GAIN_AGREEMENT if name == "gains" else AGREEMENT):
            raise InputError(
                f"its {name!r} is not the experiment's; a command is bound to the rig, reference and gains that it "
                "was learned with (--warm-start carries a fitted model over to another motion)"
            )
    if found["feedforward"].dtype.kind not in "fiu":
        raise InputError("its 'feedforward' does not hold real numbers")
    return np.ascontiguousarray(found["feedforward"], float)


def _agree(found: Matrix, wanted: Matrix, share: float = AGREEMENT) -> bool:
    if found.shape != wanted.shape or found.dtype.kind != wanted.dtype.kind:
        return False
    if wanted.dtype.kind != "f":
        return bool((found == wanted).all())
    return bool(np.abs(found - wanted).max() <= share * np.abs(wanted).max())
