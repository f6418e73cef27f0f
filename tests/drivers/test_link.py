import time

import numba
import numpy as np
import pytest
import zmq

from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_drivers.link import new_link, receive, send
from rtctl_drivers.sockets import CONTROLLER, DRIVER, MAX_MESSAGE_BYTES, Address, open_socket

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code can call libzmq")
PATIENCE_S = 10.0


@pytest.fixture
def driver(tmp_path_factory):
    address = Address(f"ipc://{tmp_path_factory.mktemp('link')}/s")
    sample, command = Frame(sample_layout(3, 2)), Frame(command_layout(3, 2))
    with open_socket(address, DRIVER, zmq.PAIR) as socket:
        yield address, new_link(socket, sample, command), sample, command


@pytest.fixture
def peer(driver):
    with open_socket(driver[0], CONTROLLER, zmq.PAIR) as socket:
        socket.rcvtimeo = socket.sndtimeo = round(1000 * PATIENCE_S)
        yield socket


def command_bytes(sequence):
    frame = Frame(command_layout(3, 2))
    frame.command().head.sequence = sequence
    return frame.message.tobytes()


def next_sequence(link, command, patience=PATIENCE_S):
    return command.command().head.sequence if receive(link, time.monotonic() + patience) else None


def test_frames_cross_in_both_directions_in_order(driver, peer):
    _, link, sample, command = driver
    for sequence in (1, 2, 3):
        peer.send(command_bytes(sequence))
    assert [next_sequence(link, command) for _ in range(3)] == [1, 2, 3]
    sample.words[:] = np.arange(len(sample.words))
    assert send(link)
    assert peer.recv() == sample.message.tobytes()


def test_whatever_is_not_a_frame_is_skipped(driver, peer):
    _, link, sample, command = driver
    random, good = np.random.default_rng(0), command_bytes(9)
    noise = [random.bytes(size) for size in (*random.integers(0, 400, 30), len(good), 100_000)]
    for data in (*noise, b"", good[:-1], good + b"\0", sample.message.tobytes(), command_bytes(4)):
        peer.send(data)
    assert next_sequence(link, command) == 4
    assert next_sequence(link, command, 0.01) is None
    assert command.message.tobytes() == command_bytes(4)


def test_a_huge_message_changes_nothing(driver, peer):
    _, link, _, command = driver
    peer.send(command_bytes(1))
    assert next_sequence(link, command) == 1
    peer.send(command_bytes(2) + bytes(MAX_MESSAGE_BYTES))
    assert next_sequence(link, command, 0.1) is None
    assert command.message.tobytes() == command_bytes(1)


def test_with_no_peer_sending_does_not_block_and_receiving_waits_for_its_deadline(driver):
    link = driver[1]
    assert not send(link)
    assert not receive(link, float("nan"))
    deadline = time.monotonic() + 0.01
    assert not receive(link, deadline)
    assert time.monotonic() >= deadline
