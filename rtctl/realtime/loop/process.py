"""The loop process, as the service starts it."""

import threading
from typing import Any

import zmq

from rtctl.realtime.control.controller import ControllerState
from rtctl.realtime.control.settings import ControllerSettings
from rtctl.realtime.loop.arena import Arena, Sizes, new_memory
from rtctl.realtime.loop.body import run_loop
from rtctl_drivers import realtime
from rtctl_drivers.lifeline import Parent
from rtctl_drivers.link import new_link
from rtctl_drivers.sockets import CONTROLLER, Address, open_socket
from rtctl_safety.limits import Limits, blank_limits


def main(parent: Parent) -> None:
    compile_loop()
    setup = parent.hear()
    arena = Arena(Sizes(*setup["sizes"]), setup["arena"])
    parent.on_farewell(lambda: setattr(arena.shared.desk, "quit", 1))
    # The main thread stays in Python, where signals are handled.
    thread = threading.Thread(target=_serve, args=(setup, arena, parent), name="loop")
    thread.start()
    thread.join()


def compile_loop() -> None:
    """Types do not depend on the rig, so this runs while the service is still planning."""
    state, arena = ControllerState(blank_limits(1, 1)), Arena(Sizes(1, 1, 2, 2, 2), new_memory())
    arena.shared.desk.quit = 1
    run_loop(state.controller, state.row, arena.shared, new_link(None, state.command, state.sample), False)


def _serve(setup: dict[str, Any], arena: Arena, parent: Parent) -> None:
    state = ControllerState(Limits(**setup["limits"]), ControllerSettings(**setup["settings"]))
    parent.tell({"refused": realtime.claim(realtime.Placement(*setup["placement"]))})
    with open_socket(Address(*setup["address"]), CONTROLLER, zmq.PAIR) as socket:
        realtime.give_way()
        link = new_link(socket, state.command, state.sample)
        run_loop(state.controller, state.row, arena.shared, link, setup["lockstep"])
