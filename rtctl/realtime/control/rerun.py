"""Feeds recorded inputs through `tick` again."""

from rtctl.realtime.control.controller import Controller, ControllerState, Row, as_words, restore_inputs, store
from rtctl.realtime.control.plan import Plan
from rtctl.realtime.control.tick import tick
from rtctl_drivers.frames import Words
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Records


def rerun(state: ControllerState, plan: Plan, ticks: Records) -> Records:
    """The ticks as they come out now. The bench's memory moves on with them."""
    again = ticks.copy()
    _rerun(state.controller, state.row, plan, as_words(again))
    return again


@kernel
def _rerun(controller: Controller, row: Row, plan: Plan, ticks: Words) -> None:
    for index in range(len(ticks)):
        restore_inputs(row, ticks[index])
        tick(controller, plan)
        store(row, ticks[index])
