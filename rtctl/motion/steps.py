"""The record of what was done to a motion."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from rtctl.motion.recording import Floats


class Step(TypedDict):
    """Plain JSON. A step's input is the output of the step before it; the first one's is the file."""

    name: str
    parameters: dict[str, Any]
    input_sha256: str
    output_sha256: str


def hash_files(files: Sequence[Path]) -> str:
    """For several, the hash of their hashes."""
    hashes = list(map(hash_file, files))
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_beside(file: Path) -> Path:
    return file.parent / f"{file.name}.steps.json"


def steps_before(file: Path, sha256: str) -> list[Step]:
    """How a prepared file was made. A record that does not end in these very bytes says nothing about them."""
    record = record_beside(file)
    try:
        steps: list[Step] = json.loads(record.read_bytes()) if record.is_file() else []
        is_sound = all(step.keys() == Step.__required_keys__ for step in steps)
        return steps if is_sound and steps[-1]["output_sha256"] == sha256 else []
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # whatever it is, it is no such record
        return []


def hash_arrays(*arrays: Floats) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array, dtype="<f8").data)
    return digest.hexdigest()


def next_step(before: Step, name: str, parameters: dict[str, Any], *output: Floats) -> Step:
    return Step(
        name=name,
        parameters=parameters,
        input_sha256=before["output_sha256"],
        output_sha256=hash_arrays(*output),
    )
