"""Writes a reference, and beside it the record of how it was made."""

import json
from collections.abc import Sequence
from pathlib import Path

from rtctl.analysis.output import write_columns, writing
from rtctl.model.dynamics import Model
from rtctl.motion import Motion
from rtctl_safety.errors import InputError


def require_new(out: Path, inputs: Sequence[Path]) -> None:
    if any(out.resolve() == source.resolve() for source in inputs):
        raise InputError(f"{out}: that is one of the inputs; choose another name")


def write_reference(out: Path, model: Model, motion: Motion) -> None:
    """Units are in the header, so that nothing has to be inferred when it is read."""
    joints = zip(model.mechanism.measured, motion.positions.T, strict=True)
    with writing(out.with_name(f"{out.name}.steps.json")) as record, writing(out) as table:
        write_columns(
            table, {"time_s": motion.time} | {f"{joint.name} [{joint.unit}]": values for joint, values in joints}
        )
        record.write_text(json.dumps(motion.steps, indent=2), encoding="utf-8")
