import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from rtctl_drivers.driver import Channel, Description
from rtctl_drivers.handshake import ask_description, await_limits, configure, find_mismatch, with_limits
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError, RunError
from rtctl_safety.limits import Limits, Quantity, find_flaw
from tests.safety.rigs import NAMES, leg

DEVICE = Description(
    tuple(Channel(name, "position", "rad", -4.0, 4.0, 6.0) for name in NAMES),
    tuple(Channel(name, "torque", "N m", -20.0, 20.0, 384.0) for name in ("ankle", "hip")),
    rate_hz=128.0,
    simulated=False,
    unaided="brake",
)
CONFIGURE = {"request": "configure", "limits": leg()._asdict(), "lockstep": False}
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**63) | st.floats() | st.text(max_size=4) | st.binary(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
) | st.sampled_from([np.zeros(2), np.zeros((2, 3), int), *leg()])


class Script:
    """Stands in for a socket that delivers `messages`, and keeps what is sent."""

    def __init__(self, *messages):
        self.waiting = [message if isinstance(message, bytes) else pack(message) for message in messages]
        self.sent = []

    def poll(self, *_):
        return bool(self.waiting)

    def recv_multipart(self):
        return [self.waiting.pop(0)]

    def send(self, data):
        self.sent.append(unpack(data))


def served(*messages, device=DEVICE):
    socket = Script(*messages)
    return await_limits(socket, lambda _: device, lambda: not socket.waiting), socket.sent


def refusal(message, device=DEVICE):
    agreed, (reply,) = served(message, device=device)
    assert agreed is None
    return reply["refused"]


def changed(side, index, **fields):
    channels = list(getattr(DEVICE, side))
    channels[index] = replace(channels[index], **fields)
    return replace(DEVICE, **{side: tuple(channels)})


def introduction():
    return served({"request": "describe"})[1][0]


@contextmanager
def live_driver(device):
    quitting = threading.Event()
    with zmq.Context() as context, context.socket(zmq.REP) as driver, context.socket(zmq.REQ) as controller:
        driver.bind("inproc://driver")
        controller.connect("inproc://driver")
        with ThreadPoolExecutor(1) as pool:
            try:
                yield controller, pool.submit(await_limits, driver, lambda _: device, quitting.is_set)
            finally:
                quitting.set()


def test_both_ends_agree_on_the_same_limits_even_after_a_refusal():
    with live_driver(DEVICE) as (socket, agreed):
        assert ask_description(socket, lambda: None) == DEVICE
        with pytest.raises(InputError, match="the driver refused: real hardware cannot run in lockstep"):
            configure(socket, leg(), True, lambda: None)
        configure(socket, leg(), False, lambda: None)
        limits, lockstep = agreed.result(10)
    assert ([part.tobytes() for part in limits], lockstep) == ([part.tobytes() for part in leg()], False)


def test_a_simulator_may_run_in_lockstep():
    assert served(CONFIGURE | {"lockstep": True}, device=replace(DEVICE, simulated=True))[0][1] is True


def test_equal_and_tighter_limits_match():
    assert find_mismatch(DEVICE, DEVICE) is find_mismatch(with_limits(DEVICE, leg()), DEVICE) is None


@pytest.mark.parametrize(
    ("offered", "words"),
    [
        (replace(DEVICE, rate_hz=500.0), "runs at 500 Hz, the experiment at 128 Hz"),
        (changed("measured", 1, name="elbow"), "other joints: hip, elbow, ankle; the experiment has hip, knee, ankle"),
        (replace(DEVICE, commanded=DEVICE.commanded[:1]), "drives other joints: ankle;"),
        (replace(DEVICE, measured=DEVICE.measured[::-1]), "measures in another order: ankle, knee, hip"),
        (replace(DEVICE, commanded=DEVICE.commanded[::-1]), "drives in another order: hip, ankle"),
        (changed("measured", 1, unit="deg"), "knee as position in deg, not position in rad"),
        (changed("commanded", 1, kind="velocity"), "hip as velocity in N m, not torque"),
        (changed("measured", 2, lower=-3.9), "position limit of ankle, -4 to 4 rad, is beyond the driver's -3.9 to 4"),
        (changed("commanded", 1, upper=19.0), "torque limit of hip"),
        (changed("commanded", 1, upper=math.nan), "torque limit of hip"),
        (changed("commanded", 0, rate=383.0), "torque rate limit of ankle, 384 N m/s, is beyond the driver's 383"),
        (changed("measured", 0, rate=math.nan), "position rate limit of hip"),
    ],
)
def test_a_mismatch_is_named(offered, words):
    assert words in find_mismatch(DEVICE, offered)


@pytest.mark.parametrize(
    ("part", "field", "value", "words"),
    [
        ("measured", "upper", 4.5, "position limit of hip"),
        ("measured", "speed", math.inf, "position rate limit of hip"),
        ("measured", "tracking", math.nan, "tracking is not positive"),
        ("commanded", "lower", -21, "torque limit of ankle"),
        ("commanded", "rise", 385, "torque rate limit of ankle"),
        ("commanded", "fall", 385, "torque rate limit of ankle"),
        ("commanded", "quantity", Quantity.POSITION, "drives ankle as torque, not position"),
        ("commanded", "channel", 3, "does not exist"),
        ("rig", "period", 1 / 127, "runs at 128 Hz"),
    ],
)
def test_the_driver_checks_the_limits_for_itself(part, field, value, words):
    limits = leg()
    getattr(limits, part)[field] = value
    assert words in refusal(CONFIGURE | {"limits": limits._asdict()})


@pytest.mark.parametrize("side", ["measured", "commanded"])
def test_limits_for_another_number_of_joints_are_refused(side):
    assert "for 3 measurements and 2 commands" in refusal(CONFIGURE, replace(DEVICE, **{side: DEVICE.measured[:1]}))


@given(st.binary(max_size=40) | anything.map(pack))
def test_the_driver_refuses_arbitrary_bytes_and_goes_on_listening(data):
    agreed, replies = served(data, CONFIGURE)
    assert [list(reply) for reply in replies] == [["refused"], []]
    assert agreed is not None


@given(st.sampled_from([*CONFIGURE, *Limits._fields]), anything)
def test_the_driver_refuses_any_other_value_in_any_field(key, value):
    message = CONFIGURE | ({key: value} if key in CONFIGURE else {"limits": CONFIGURE["limits"] | {key: value}})
    agreed, _ = served(message)
    assert agreed is None or (find_flaw(agreed[0]) is None and agreed[1] is False)


def test_no_damaged_byte_crashes_the_driver_or_gets_past_the_devices_limits():
    whole, random = pack(CONFIGURE), np.random.default_rng(0)
    refused = 0
    for place in range(len(whole)):
        data = bytearray(whole)
        data[place] ^= random.integers(1, 256)
        agreed, (reply,) = served(bytes(data))
        refused += "refused" in reply
        if agreed is not None:
            commanded = agreed[0].commanded
            assert (np.abs([commanded["lower"], commanded["upper"]]) <= 20).all()
    assert 0 < refused < len(whole)


def test_a_driver_in_another_language_may_order_its_keys_and_write_numbers_its_own_way():
    reply = introduction()
    reply["description"]["rate_hz"] = 128
    assert ask_description(Script(dict(reversed(reply.items()))), None) == DEVICE


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("protocol", 2, "speaks protocol 2"),
        ("sample_layout", [["value", "<f4"]], "another frame layout"),
        ("command_layout", None, "another frame layout"),
        ("description", DEVICE.to_message() | {"unaided": "floats"}, "description.unaided is wrong"),
        ("description", DEVICE.to_message() | {"simulated": "perhaps"}, "description.simulated is wrong"),
        ("description", changed("measured", 1, name=5).to_message(), "description.measured.1.name is wrong"),
    ],
)
def test_the_controller_names_what_is_wrong_with_an_introduction(key, value, words):
    with pytest.raises(InputError, match=words):
        ask_description(Script(introduction() | {key: value}), None)


@given(st.binary(max_size=40), st.sampled_from(["protocol", "description", "sample_layout"]), anything)
def test_the_controller_refuses_arbitrary_replies(data, key, value):
    damaged = [] if key == "protocol" and isinstance(value, int | float) and value == 1 else [{key: value}]
    for reply in (data, pack(value), *(introduction() | change for change in damaged)):
        with pytest.raises(InputError):
            ask_description(Script(reply), None)


@pytest.mark.parametrize("connected", [False, True])
def test_the_controller_stops_waiting_for_a_dead_driver(connected):
    def check_peer():
        raise RunError("the driver died")

    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        if connected:
            socket.connect("inproc://nobody")
        with pytest.raises(RunError):
            ask_description(socket, check_peer)
