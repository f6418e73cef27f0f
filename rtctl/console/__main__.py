"""The web server's process. It is handed a socket that already listens, and ends with its parent."""

import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn

from rtctl.console.web import application
from rtctl_drivers.lifeline import read_message, write_message

MAX_MESSAGE_BYTES = 1 << 17


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


if (settings := read_message(sys.stdin.buffer)) is not None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    config = uvicorn.Config(
        application(Path(settings["address"]), settings["token"]),
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    config.load()
    write_message(sys.stdout.buffer, {"ready": True})
    uvicorn.Server(config).run([socket.socket(fileno=settings["listener"])])
