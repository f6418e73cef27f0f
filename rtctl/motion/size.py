"""Size limits, far above real use: an hour of 7 joints at 1 kHz is 3.6 million rows and 350 MB."""

from pathlib import Path

from rtctl_safety.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_YAML_BYTES = 50_000_000
MAX_BAG_MESSAGES = 2_000_000
MAX_SAMPLES = 10_000_000
MAX_CHANNELS = 10_000
MAX_VALUES = 200_000_000


def check_size(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{path}: too large: {count:,} {what}, and the limit is {limit:,}; cut it down first")


def check_shape(path: Path, samples: int, channels: int) -> None:
    check_size(path, samples, MAX_SAMPLES, "samples")
    check_size(path, channels, MAX_CHANNELS, "columns")
    check_size(path, samples * channels, MAX_VALUES, "values")
