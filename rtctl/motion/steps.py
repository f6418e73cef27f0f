"""The record of what was done to a motion."""

import hashlib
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


def hash_file(path: Path) -> str:
    """For a folder, the hash of its files' hashes in the order of their names."""
    if path.is_dir():
        parts = (hash_file(part) for part in sorted(path.iterdir()) if part.is_file())
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
