import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_drivers.frames import Drive, Frame, Request, command_layout, decode, sample_layout
from rtctl_drivers.mechanism import MAX_JOINTS

LAYOUT = command_layout(3, 2)
SIZE = len(Frame(LAYOUT).message)
payloads = st.binary(min_size=LAYOUT.itemsize, max_size=LAYOUT.itemsize)


def decoded(data):
    """As ZeroMQ delivers: cut to the buffer, with the whole size beside it. Returns success and the frame's bytes."""
    frame, buffer = Frame(LAYOUT), np.zeros(SIZE, np.uint8)
    frame.words[:] = 7
    before = frame.message.tobytes()
    buffer[: len(data)] = np.frombuffer(data[:SIZE], np.uint8)
    if decode(buffer, len(data), frame.message):
        return frame.row.tobytes()
    assert frame.message.tobytes() == before
    return None


def framed(payload):
    return b"\xc5" + len(payload).to_bytes(2, "big") + payload


@pytest.mark.parametrize("layout", [sample_layout, command_layout])
@pytest.mark.parametrize("joints", [1, 7, MAX_JOINTS])
def test_any_msgpack_library_reads_a_frame_as_its_record(layout, joints):
    frame = Frame(layout(joints, joints))
    frame.words[:] = np.arange(len(frame.words))
    assert msgpack.unpackb(frame.message.tobytes()) == frame.row.tobytes()
    assert frame.words.flags.aligned


def test_the_views_of_a_frame_write_into_its_message():
    frame = Frame(LAYOUT)
    command = frame.command()
    command.head.sequence, command.values[1], command.support[0], command.targets[2].rate = 5, 1.5, 2.5, 3.5
    row = np.frombuffer(msgpack.unpackb(frame.message.tobytes()), LAYOUT)[0]
    assert (row["head"]["sequence"], row["targets"]["rate"][2]) == (5, 3.5)
    assert (row["values"]["value"].tolist(), row["support"]["value"].tolist()) == ([0, 1.5], [2.5, 0])


def test_numbers_on_the_wire_keep_their_meaning():
    assert [Request[name] for name in ("IDLE", "PRELOAD", "DRIVE", "STOP", "RESET")] == list(range(5))
    assert [Drive[name] for name in ("OFF", "PRELOADING", "DRIVING", "STOPPING", "STOPPED")] == list(range(5))


@given(payloads)
def test_a_whole_frame_arrives_bit_for_bit(payload):
    assert decoded(framed(payload)) == payload


@given(st.binary(max_size=2 * SIZE) | st.binary(min_size=SIZE, max_size=SIZE))
def test_arbitrary_bytes_are_taken_only_if_they_are_a_frame(data):
    assert decoded(data) == (data[3:] if len(data) == SIZE and data == framed(data[3:]) else None)


def test_a_frame_cut_or_padded_to_any_other_length_changes_nothing():
    whole = framed(bytes(range(LAYOUT.itemsize)))
    assert [size for size in range(3 * SIZE) if decoded((3 * whole)[:size])] == [SIZE]


def test_any_flipped_bit_in_the_envelope_changes_nothing():
    for bit in range(24):
        data = bytearray(framed(bytes(LAYOUT.itemsize)))
        data[bit // 8] ^= 1 << bit % 8
        assert decoded(bytes(data)) is None


def test_a_failed_receive_does_not_bring_back_what_the_buffer_held():
    frame = Frame(LAYOUT)
    assert not decode(frame.message.copy(), -1, frame.message)
