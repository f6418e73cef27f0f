"""Where a driver listens and who may talk to it."""

import ipaddress
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils.z85 import Z85CHARS

from rtctl_safety.errors import InputError

MAX_MESSAGE_BYTES = 1 << 20  # far above the largest handshake; ZeroMQ drops a peer that sends more
QUEUE_FRAMES = 64
HEARTBEAT_MS = 1000
DRIVER, CONTROLLER = "driver", "controller"
LAST_PORT = 65535
# ZeroMQ also reads `SOURCE;DESTINATION`, in which the first host is not the one that it talks to.
_TCP = re.compile(r"tcp://(\*|[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.ASCII)


@dataclass(frozen=True)
class Address:
    """The handshake goes to `endpoint`, and frames to the one beside it."""

    endpoint: str
    keys: str | None = None  # a folder that `generate_keys` filled

    def __post_init__(self) -> None:
        if self.endpoint.startswith("ipc://"):
            _require_private_folder(self.endpoint)
            return
        host, _ = self._host_and_port()
        if self.keys is None and not _is_loopback(host):
            raise InputError(
                f"{self.endpoint} is beyond loopback, so it needs CURVE keys: "
                "make them with `rtctl keys FOLDER` and name the folder in link.keys"
            )

    def for_frames(self) -> "Address":
        if self.endpoint.startswith("ipc://"):
            return Address(f"{self.endpoint}-frames", self.keys)
        host, port = self._host_and_port()
        if port == LAST_PORT:
            raise InputError(f"{self.endpoint} leaves no port above it for the frames")
        return Address(f"tcp://{host}:{port + 1}", self.keys)

    def _host_and_port(self) -> tuple[str, int]:
        parts = _TCP.fullmatch(self.endpoint)
        if not (parts and 0 < int(parts[2]) <= LAST_PORT):
            raise InputError(f"{self.endpoint!r} is not an endpoint of the form tcp://HOST:PORT or ipc:///PATH")
        return parts[1], int(parts[2])


def _require_private_folder(endpoint: str) -> None:
    """The folder is all that guards a local socket. An abstract one (`ipc://@name`) is open to every user."""
    path = Path(endpoint.removeprefix("ipc://"))
    if not path.is_absolute():
        raise InputError(f"{endpoint} should give a whole path, as in ipc:///PATH")
    try:
        folder = path.parent.stat()
    except OSError:
        return  # nothing can bind there, and `open_socket` says so
    if folder.st_uid != os.geteuid() or folder.st_mode & 0o077:
        raise InputError(f"{endpoint} should be in a folder that only you can open (chmod 700), unlike {path.parent}")


def generate_keys(folder: Path) -> None:
    """One key pair for each end. An end needs its own `.key_secret` and the other's `.key`."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists; keys go into a new or empty folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        for end in (DRIVER, CONTROLLER):
            _, secret = zmq.auth.create_certificates(folder, end)
            Path(secret).chmod(0o600)
    except OSError as error:
        raise InputError(f"cannot write keys to {folder}: {error.strerror}") from error


@contextmanager
def open_socket(
    address: Address, end: str, kind: int, prepare: Callable[[zmq.Socket[bytes]], object] = bool
) -> Iterator[zmq.Socket[bytes]]:
    """The driver binds and the controller connects, after `prepare` has seen the socket.

    Each socket has a context of its own, so that its I/O thread inherits the caller's core and priority.
    """
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        if address.keys is not None and end == DRIVER:
            _admit_only_the_controller(stack, context, Path(address.keys))
        socket = stack.enter_context(context.socket(kind))
        socket.linger, socket.maxmsgsize, socket.hwm = 0, MAX_MESSAGE_BYTES, QUEUE_FRAMES
        socket.reconnect_ivl, socket.ipv6 = 10, "[" in address.endpoint
        if address.endpoint.startswith("tcp://"):  # or a cut cable would pass for a live peer for many minutes
            socket.heartbeat_ivl, socket.heartbeat_timeout = HEARTBEAT_MS, 4 * HEARTBEAT_MS
        if address.keys is not None:
            _encrypt(socket, Path(address.keys), end)
        prepare(socket)
        try:
            # ZeroMQ binds no host name, and this one must mean loopback whatever a resolver says.
            endpoint = address.endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")
            (socket.bind if end == DRIVER else socket.connect)(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"cannot open {address.endpoint}: {error}") from error
        yield socket


@contextmanager
def open_watched(address: Address) -> Iterator[tuple[zmq.Socket[bytes], Callable[[], bool]]]:
    """The controller's handshake socket, and a test of whether the driver has turned its link away."""
    failed = (
        zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    )
    with (
        open_socket(address, CONTROLLER, zmq.REQ, lambda socket: socket.get_monitor_socket(failed)) as socket,
        socket.get_monitor_socket() as failures,
    ):
        try:
            yield socket, lambda: bool(failures.poll(0))
        finally:
            socket.disable_monitor()


def _encrypt(socket: zmq.Socket[bytes], keys: Path, end: str) -> None:
    socket.curve_publickey, socket.curve_secretkey = _load_key(keys / f"{end}.key_secret")
    if end == DRIVER:
        socket.curve_server = True
    else:
        socket.curve_serverkey, _ = _load_key(keys / f"{DRIVER}.key")


def _admit_only_the_controller(stack: ExitStack, context: zmq.Context[Any], keys: Path) -> None:
    admitted, _ = _load_key(keys / f"{CONTROLLER}.key")

    class Doorkeeper:
        def callback(self, domain: str, key: bytes) -> bool:
            return key == admitted

    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    stack.callback(authenticator.stop)
    authenticator.configure_curve_callback("*", Doorkeeper())


def _load_key(path: Path) -> tuple[bytes, Any]:
    try:
        public, secret = zmq.auth.load_certificate(path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the key {path}: {error}") from error
    for key in (public, secret) if path.suffix == ".key_secret" else (public,):
        if key is None or len(key) != 40 or not set(key) <= set(Z85CHARS):
            raise InputError(f"the key {path} is damaged; make new ones with `rtctl keys FOLDER`")
    return public, secret


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
