"""Both ends of a round trip as most labs would write them: pyzmq, msgpack and NumPy. Arguments as for the C ends."""

import os
import sys
import time

import msgpack
import numpy as np
import zmq

JOINTS = 7
SPIN_NS = 150_000 if os.sched_getscheduler(0) == os.SCHED_FIFO else 40_000  # as rtctl's pacer does


def padded(message: dict[str, object], size: int) -> dict[str, object]:
    """`message`, with a filler that brings it to `size` bytes packed."""
    fillers = (message | {"filler": bytes(length)} for length in range(size))
    return next(filled for filled in fillers if len(msgpack.packb(filled)) >= size)


def drive(socket: zmq.Socket[bytes], size: int, ticks: int, period_ns: int) -> None:
    position, trips = np.zeros(JOINTS), []
    sample = padded({"tick": ticks, "position": position.tobytes()}, size)
    for tick in range(ticks):
        deadline = (time.monotonic_ns() // period_ns + 1) * period_ns
        time.sleep(max(0, deadline - SPIN_NS - time.monotonic_ns()) / 1e9)
        while time.monotonic_ns() < deadline:
            pass
        sent = time.monotonic()
        socket.send(msgpack.packb(sample | {"tick": tick, "position": position.tobytes()}))
        torque = np.frombuffer(msgpack.unpackb(socket.recv())["torque"])
        trips.append(time.monotonic() - sent)
        position += 1e-6 * torque
    print(*trips, sep="\n")


def control(socket: zmq.Socket[bytes], size: int, ticks: int, period_ns: int) -> None:
    """Feedforward, state feedback and a clip: less than rtctl does in a tick."""
    random = np.random.default_rng(0)
    feedforward, reference = random.normal(size=(ticks, JOINTS)), random.normal(size=(ticks, 2 * JOINTS))
    gains, previous = random.normal(size=(ticks, JOINTS, 2 * JOINTS)), np.zeros(JOINTS)
    command = padded({"torque": previous.tobytes()}, size)
    for _ in range(ticks):
        sample = msgpack.unpackb(socket.recv())
        tick, position = sample["tick"], np.frombuffer(sample["position"])
        state, previous = np.concatenate([position, (position - previous) * (1e9 / period_ns)]), position
        torque = np.clip(feedforward[tick] + gains[tick] @ (reference[tick] - state), -50, 50)
        socket.send(msgpack.packb(command | {"torque": torque.tobytes()}))


if __name__ == "__main__":
    end, endpoint = sys.argv[1:3]
    sample_bytes, command_bytes, *timing = map(int, sys.argv[3:])
    with zmq.Context() as context, context.socket(zmq.PAIR) as pair:
        (pair.bind if end == "driver" else pair.connect)(endpoint)
        if end == "driver":
            drive(pair, sample_bytes, *timing)
        else:
            control(pair, command_bytes, *timing)
