"""Where a driver listens and who may talk to it."""

import ipaddress
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator

from rtctl_safety.errors import InputError

MAX_MESSAGE_BYTES = 1 << 20  # far above the largest handshake; ZeroMQ drops a peer that sends more
QUEUE_FRAMES = 64
DRIVER, CONTROLLER = "driver", "controller"


@dataclass(frozen=True)
class Address:
    """The handshake goes to `endpoint`, and frames to the one beside it."""

    endpoint: str
    keys: str | None = None  # a folder that `generate_keys` filled

    def __post_init__(self) -> None:
        if self.endpoint.startswith("ipc://"):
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
        _, port = self._host_and_port()
        return Address(f"{self.endpoint.rpartition(':')[0]}:{port + 1}", self.keys)

    def _host_and_port(self) -> tuple[str, int]:
        try:
            parts = urlsplit(self.endpoint)
            if parts.scheme == "tcp" and parts.hostname and parts.port:
                return parts.hostname, parts.port
        except ValueError:
            pass
        raise InputError(f"{self.endpoint!r} is not an endpoint of the form tcp://HOST:PORT")


def generate_keys(folder: Path) -> None:
    """One key pair for each end. An end needs its own `.key_secret` and the other's `.key`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; keys go into a new or empty folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    for end in (DRIVER, CONTROLLER):
        _, secret = zmq.auth.create_certificates(folder, end)
        Path(secret).chmod(0o600)


@contextmanager
def open_socket(address: Address, end: str, kind: int) -> Iterator[zmq.Socket[bytes]]:
    """The driver binds and the controller connects.

    Each socket has a context of its own, so that its I/O thread inherits the caller's core and priority.
    """
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        if address.keys is not None and end == DRIVER:
            _admit_only_the_controller(stack, context, Path(address.keys))
        socket = stack.enter_context(context.socket(kind))
        socket.linger, socket.maxmsgsize, socket.hwm = 0, MAX_MESSAGE_BYTES, QUEUE_FRAMES
        socket.reconnect_ivl, socket.ipv6 = 10, "[" in address.endpoint
        if address.keys is not None:
            _encrypt(socket, Path(address.keys), end)
        try:
            (socket.bind if end == DRIVER else socket.connect)(address.endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"cannot open {address.endpoint}: {error}") from error
        yield socket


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
        return zmq.auth.load_certificate(path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the key {path}: {error}") from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
