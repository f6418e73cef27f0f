"""A sensor's process, as the service starts it."""

import sys
from pathlib import Path

import numpy as np
import zmq

from rtctl_drivers.frames import Frame
from rtctl_drivers.lifeline import Parent
from rtctl_drivers.registry import find_sensor
from rtctl_drivers.sensors.feed import sensor_layout
from rtctl_drivers.sockets import CONTROLLER, Address, open_socket
from rtctl_safety.errors import InputError


def main(parent: Parent) -> None:
    """A sensor powers nothing, so a farewell ends this process on the spot."""
    setup = parent.hear()
    try:
        sensor = find_sensor(setup["kind"])(setup["settings"], setup["channels"], Path(setup["folder"]))
    except InputError as error:
        parent.tell({"input_error": str(error)})
        return
    frame = Frame(sensor_layout(len(setup["channels"])))
    numbers = frame.words.view(np.float64)
    parent.tell({"ready": True})
    with open_socket(Address(setup["endpoint"]), CONTROLLER, zmq.PAIR) as socket:
        socket.immediate = True  # a reading that waited for the host would be old when it came
        socket.poll(None, zmq.POLLOUT)
        while True:
            try:
                numbers[0], numbers[1:] = sensor.read()
            except OSError as error:
                print(f"the {setup['kind']} sensor of {', '.join(setup['channels'])} is lost: {error}", file=sys.stderr)
                return
            if socket.poll(0, zmq.POLLOUT):
                socket.send(frame.message.tobytes())
