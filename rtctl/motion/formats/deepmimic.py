"""DeepMimic's motion clips: JSON, in which each frame begins with how long it lasts."""

import json
import re
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.size import MAX_YAML_BYTES, check_shape, check_size
from rtctl.motion.units import UNKNOWN
from rtctl_safety.errors import InputError

OPENING = re.compile(r'\s*\{[^\[]{0,4000}"Frames"\s*:')


def _quaternion(joint: str) -> list[tuple[str, str]]:
    return [(f"{joint}.q{part}", "quaternion") for part in "wxyz"]


def _limbs(side: str) -> list[tuple[str, str]]:
    hip, ankle, shoulder = (_quaternion(f"{side}_{joint}") for joint in ("hip", "ankle", "shoulder"))
    return [*hip, (f"{side}_knee", "rad"), *ankle, *shoulder, (f"{side}_elbow", "rad")]


# A clip does not name its character. This is the humanoid that nearly all of them are for.
_HUMANOID = [(f"root.{axis}", "m") for axis in "xyz"]
_HUMANOID += [*_quaternion("root"), *_quaternion("chest"), *_quaternion("neck"), *_limbs("right"), *_limbs("left")]


def read_clip(path: Path, text: str, options: ReadOptions) -> Recording:
    check_size(path, len(text), MAX_YAML_BYTES, "bytes of JSON")
    try:
        clip = json.loads(text)
        frames = np.array(clip["Frames"], float)
        # The clips for quadrupeds give one duration for all their frames.
        if "FrameDuration" in clip:
            frames = np.column_stack([np.full(len(frames), float(clip["FrameDuration"])), frames])
        durations, columns = frames[:, 0], frames[:, 1:].T
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: broken or truncated JSON: {error.msg}") from error
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: Frames should be rows of numbers, all of one length") from error
    if frames.ndim != 2:
        raise InputError(f"{path}: Frames should be rows of numbers, not of lists")
    check_shape(path, *frames.shape)
    if options.sample_rate_hz:
        durations = np.full(len(frames), 1 / options.sample_rate_hz)
    numbered = [(f"column {index + 1}", UNKNOWN) for index in range(len(columns))]
    titles = _HUMANOID if len(columns) == len(_HUMANOID) else numbered
    channels = [Channel(*title, column) for title, column in zip(titles, columns, strict=True)]
    return Recording(path, np.append(0.0, np.cumsum(durations[:-1])), channels, waypoints=True)
