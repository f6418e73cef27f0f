"""Writes a reference, and beside it the record of how it was made."""

import json
from collections.abc import Sequence
from pathlib import Path

from rtctl.logbook.output import write_columns, writing
from rtctl.motion import Motion, Step
from rtctl.motion.steps import hash_file, record_beside
from rtctl.planning.model.dynamics import Model
from rtctl_safety.errors import InputError


def require_new(out: Path, inputs: Sequence[Path]) -> None:
    if any(out.resolve() == source.resolve() for source in inputs):
        raise InputError(f"{out}: that is one of the inputs; choose another name")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: a reference is written as CSV, so its name should end in .csv")


def write_reference(out: Path, model: Model, motion: Motion) -> None:
    """Units are in the header, so that nothing has to be inferred when it is read."""
    joints = zip(model.mechanism.measured, motion.positions.T, strict=True)
    with writing(record_beside(out)) as record, writing(out) as table:
        write_columns(
            table, {"time_s": motion.time} | {f"{joint.name} [{joint.unit}]": values for joint, values in joints}
        )
        written = Step(
            name="write",
            parameters={"file": out.name},
            input_sha256=motion.steps[-1]["output_sha256"],
            output_sha256=hash_file(table),
        )
        record.write_text(json.dumps([*motion.steps, written], indent=2), encoding="utf-8")
