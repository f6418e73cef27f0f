"""Where a running service can be found: in a folder of sockets that only its user can open."""

import hashlib
import os
import socket
import stat
from pathlib import Path

from rtctl_safety.errors import InputError

RIG = ".rig"
MAX_FOLDER_BYTES = 70  # of the 107 that a socket's path may have


def runtime_folder() -> Path:
    """Not under TMPDIR or XDG_RUNTIME_DIR, which differ between terminals: a stop must find the rig from any."""
    folder = Path(os.environ.get("RTCTL_RUNTIME") or f"/tmp/rtctl.{os.getuid()}").absolute()
    if len(os.fsencode(folder)) > MAX_FOLDER_BYTES:
        raise InputError(f"{folder}: RTCTL_RUNTIME may be {MAX_FOLDER_BYTES} bytes long, as it holds sockets")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise InputError(f"{folder}: it should be a folder that only you can open; or set RTCTL_RUNTIME to one")
    return folder


def rig_address(logbook: Path) -> Path:
    """A logbook has one writer, so it names its rig."""
    return runtime_folder() / (hashlib.sha256(os.fsencode(os.path.realpath(logbook))).hexdigest()[:16] + RIG)


def reader_address() -> Path:
    return runtime_folder() / f"{os.getpid()}.reader"


def frames_address(address: Path) -> Path:
    return address.with_suffix(".frames")


def service_address(address: Path) -> Path:
    return address.with_suffix(".service")


def printable(thing: object) -> str:
    """A path may hold bytes that are not text, and msgpack takes only text."""
    return str(thing).encode(errors="replace").decode()


def running_rigs() -> list[Path]:
    return [address for address in sorted(runtime_folder().glob(f"*{RIG}")) if is_served(address)]


def is_served(address: Path) -> bool:
    """A killed process leaves its socket behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(address))
        except (ConnectionRefusedError, FileNotFoundError):
            return False
        except BlockingIOError:
            pass  # it is there, and busy
    return True
