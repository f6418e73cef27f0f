"""Runs a file's ticks through `tick` again."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from rtctl.logbook.segment import Segment
from rtctl.realtime.control.controller import ControllerState, as_words
from rtctl.realtime.control.plan import Plan, new_plan
from rtctl.realtime.control.rerun import rerun
from rtctl.realtime.control.settings import ControllerSettings
from rtctl_safety.compiled import Records
from rtctl_safety.errors import RunError
from rtctl_safety.limits import Limits


def ticks_again(name: str, segment: Segment) -> Records:
    limits, settings = Limits(**segment.opening["limits"]), ControllerSettings(**segment.opening["wiring"])
    state = ControllerState(limits, settings)
    if (state.layout, state.snapshot.dtype) != (segment.ticks.dtype, segment.opening["memory"].dtype):
        raise RunError(f"{name} was recorded by a controller with other fields than this one")
    state.snapshot[:] = segment.opening["memory"]
    ticks = segment.ticks.view(state.layout)
    plans = {0: new_plan(len(limits.measured), len(limits.commanded), 2, 2, settings.states)}
    plans |= {start: Plan(**plan) for start, plan in segment.plans.items()}
    spans = itertools.pairwise([*plans, len(ticks)])
    return np.concatenate([rerun(state, plans[start], ticks[start:end]) for start, end in spans])


def require_same_ticks(name: str, recorded: Records, again: Records, tolerance: float) -> None:
    """Bit for bit if `tolerance` is zero, and whole numbers always."""
    then, now = as_words(recorded), as_words(again)
    differs = then != now
    if not differs.any():
        return
    leaves = list(_leaves(recorded.dtype))
    if tolerance:
        reals = np.array([kind.kind == "f" for _, kind in leaves])
        differs &= ~(reals & np.isclose(now.view(float), then.view(float), tolerance, tolerance, equal_nan=True))
    for row, word in np.argwhere(differs)[:1]:
        field, kind = leaves[word]
        was, became = (side[row].view(kind)[word] for side in (then, now))
        raise RunError(f"{name}, tick {row}: {field} was {was} and is now {became}")


def _leaves(dtype: np.dtype[Any], name: str = "") -> Iterator[tuple[str, np.dtype[Any]]]:
    if dtype.subdtype:
        for index in range(dtype.shape[0]):
            yield from _leaves(dtype.base, f"{name}[{index}]")
    elif dtype.names:
        for field in dtype.names:
            yield from _leaves(dtype[field], f"{name}.{field}".lstrip("."))
    else:
        yield name, dtype
