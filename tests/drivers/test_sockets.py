import os
import shutil
import socket as plain
import stat
from contextlib import ExitStack

import pytest
import zmq

from rtctl_drivers.sockets import CONTROLLER, DRIVER, Address, generate_keys, open_socket
from rtctl_safety.errors import InputError


@pytest.fixture
def keys(tmp_path):
    generate_keys(tmp_path / "keys")
    return tmp_path / "keys"


def listen(stack, host="127.0.0.1", keys=None):
    """A driver's socket on a free loopback port, and its endpoint."""
    with plain.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"tcp://{host}:{probe.getsockname()[1]}"
    return stack.enter_context(open_socket(Address(endpoint, keys and str(keys)), DRIVER, zmq.REP)), endpoint


def outcome(endpoint, keys):
    """How ZeroMQ's own handshake ends for a controller that goes on to send a request."""
    ends = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    with open_socket(Address(endpoint, keys and str(keys)), CONTROLLER, zmq.DEALER) as socket:
        socket.disconnect(endpoint)
        with socket.get_monitor_socket(ends | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL) as monitor:
            socket.connect(endpoint)
            if socket.poll(0, zmq.POLLOUT):
                socket.send_multipart([b"", b"stranger"], zmq.DONTWAIT)
            assert monitor.poll(10_000)
            return int.from_bytes(monitor.recv_multipart()[0][:2], "little")


def assert_served(driver, endpoint, keys=None):
    with open_socket(Address(endpoint, keys and str(keys)), CONTROLLER, zmq.REQ) as controller:
        driver.rcvtimeo = controller.rcvtimeo = 10_000
        controller.send(b"hello")
        assert driver.recv() == b"hello"
        driver.send(b"welcome")
        assert controller.recv() == b"welcome"


# An Address opens nothing, so the endpoints in the next tests are only ever text.
@pytest.mark.parametrize("host", ["192.0.2.1", "0.0.0.0", "*", "[::]", "[2001:db8::1]", "eth0", "localhost.invalid"])
def test_beyond_loopback_there_is_no_address_without_keys(host):
    with pytest.raises(InputError, match="beyond loopback, so it needs CURVE keys"):
        Address(f"tcp://{host}:5000")
    assert Address(f"tcp://{host}:5000", "keys").for_frames() == Address(f"tcp://{host}:5001", "keys")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.9.1", "[::1]", "localhost"])
def test_loopback_needs_no_keys(host):
    assert Address(f"tcp://{host}:5000").for_frames().endpoint == f"tcp://{host}:5001"


@pytest.mark.parametrize(
    "endpoint",
    [
        "",
        "127.0.0.1:5000",
        "udp://127.0.0.1:5000",
        "tcp://127.0.0.1",
        "tcp://127.0.0.1:0",
        "tcp://127.0.0.1:*",
        "tcp://127.0.0.1:65536",
        "tcp://127.0.0.1:5000\n",
        "tcp://127.0.0.1:5000/;192.0.2.1:5000",
        "tcp://192.0.2.1:5000;@127.0.0.1:5000",
    ],
)
def test_an_endpoint_that_could_be_read_in_another_way_is_refused(endpoint):
    with pytest.raises(InputError, match="tcp://HOST:PORT"):
        Address(endpoint)


def test_the_last_port_leaves_none_for_frames():
    with pytest.raises(InputError, match="no port above it"):
        Address("tcp://127.0.0.1:65535").for_frames()


@pytest.mark.parametrize("endpoint", ["ipc://@abstract", "ipc://*", "ipc://relative", "ipc://"])
def test_a_local_socket_has_a_whole_path(endpoint):
    with pytest.raises(InputError, match="whole path"):
        Address(endpoint)


@pytest.mark.parametrize("mode", [0o755, 0o770, 0o701, 0o1777], ids=oct)
def test_a_local_socket_is_refused_a_folder_that_others_can_open(tmp_path, mode):
    tmp_path.chmod(mode)
    with pytest.raises(InputError, match="only you can open"):
        Address(f"ipc://{tmp_path}/s")


def test_a_local_socket_is_refused_another_users_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(InputError, match="only you can open"):
        Address(f"ipc://{tmp_path}/s")


def test_a_local_socket_works_in_a_private_folder_and_a_missing_one_is_named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ipc")
    with open_socket(Address(f"ipc://{folder}/s"), DRIVER, zmq.REP) as driver:
        assert_served(driver, f"ipc://{folder}/s")
    with pytest.raises(InputError, match=r"cannot open .*/gone/s"), ExitStack() as stack:
        stack.enter_context(open_socket(Address(f"ipc://{folder}/gone/s"), DRIVER, zmq.REP))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_works_and_a_port_in_use_is_named(host):
    with ExitStack() as stack:
        driver, endpoint = listen(stack, host)
        assert_served(driver, endpoint)
        with pytest.raises(InputError, match=f"cannot open {endpoint}"):
            stack.enter_context(open_socket(Address(endpoint), DRIVER, zmq.REP))


def test_keys_are_private_and_never_overwritten(keys):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (keys, *keys.glob("*.key_secret"))]
    assert modes == [0o700, 0o600, 0o600]
    before = {path: path.read_bytes() for path in keys.iterdir()}
    for taken in (keys, keys / "driver.key", keys / "driver.key" / "below"):
        with pytest.raises(InputError, match=r"already exists|cannot write keys"):
            generate_keys(taken)
    assert {path: path.read_bytes() for path in keys.iterdir()} == before


def test_curve_works_with_only_its_own_secret_at_each_end(keys, tmp_path):
    theirs = shutil.copytree(keys, tmp_path / "theirs")
    (keys / "controller.key_secret").unlink()
    (theirs / "driver.key_secret").unlink()
    with ExitStack() as stack:
        driver, endpoint = listen(stack, keys=keys)
        assert_served(driver, endpoint, theirs)
        assert outcome(endpoint, theirs) == zmq.EVENT_HANDSHAKE_SUCCEEDED


@pytest.mark.parametrize("right_file", ["driver.key", "controller.key_secret", None])
def test_a_wrong_key_or_none_is_turned_away_and_the_right_one_still_served(keys, tmp_path, right_file):
    wrong = right_file and tmp_path / "wrong"
    if wrong:
        generate_keys(wrong)
        shutil.copy(keys / right_file, wrong)
    with ExitStack() as stack:
        driver, endpoint = listen(stack, keys=keys)
        assert outcome(endpoint, wrong) != zmq.EVENT_HANDSHAKE_SUCCEEDED
        assert_served(driver, endpoint, keys)


@pytest.mark.parametrize("name", ["driver.key_secret", "controller.key"])
@pytest.mark.parametrize("content", [None, b"", b"\xff\x00", b'public-key = "short"', b'public-key = "' + b"~" * 40])
def test_a_missing_or_damaged_key_is_named(keys, name, content):
    (keys / name).unlink()
    if content is not None:
        (keys / name).write_bytes(content)
    with pytest.raises(InputError, match=f"key {keys / name}"), ExitStack() as stack:
        listen(stack, keys=keys)


def test_a_public_key_cannot_stand_in_for_a_secret_one(keys):
    shutil.copy(keys / "driver.key", keys / "driver.key_secret")
    with pytest.raises(InputError, match="damaged"), ExitStack() as stack:
        listen(stack, keys=keys)
