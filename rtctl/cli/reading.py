"""The options that settle what a motion file leaves open. They are the keys of the same names under [reference]."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from cyclopts import Parameter

from rtctl_safety.errors import InputError


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Parameters
    ----------
    time_column
        The column that holds the time, if its name does not say so.
    time_unit
        The unit of that column, if the file does not give it.
    sample_rate_hz
        For a file with no time column.
    decimal
        The decimal mark, if the numbers could be read either way.
    topic
        For a ROS bag with more than one topic of joints.
    """

    time_column: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    sample_rate_hz: float | None = None
    decimal: Literal[".", ","] | None = None
    topic: str | None = None

    def options(self) -> dict[str, Any]:
        if self.sample_rate_hz is not None and not 0 < self.sample_rate_hz < math.inf:
            raise InputError(f"--sample-rate-hz should be greater than 0, not {self.sample_rate_hz:g}")
        return asdict(self)


AS_IT_SAYS = Reading()
