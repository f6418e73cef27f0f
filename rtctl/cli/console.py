"""The commands that serve the operator's page, and that stop a rig from any terminal."""

import secrets
import socket
import threading
import webbrowser
from pathlib import Path

from rtctl_safety.errors import InputError

LOOPBACK = "127.0.0.1"


def console(
    experiment: Path | None = None,
    *,
    logbook: Path,
    port: int = 0,
    no_browser: bool = False,
    seed: int = 0,
    patience_s: float = 3.0,
) -> None:
    """Start the rig, disarmed, and operate it from a browser page. Ctrl-C stops the rig and ends.

    Parameters
    ----------
    experiment
        The TOML file. Without one, the page shows the logbook and no rig is started.
    logbook
        The folder that keeps trials, commands and decisions.
    port
        On 127.0.0.1. By default, any free one.
    no_browser
        Only print the address.
    seed
        Of the simulator's noise.
    patience_s
        How long the page in control may be silent before it loses control.
    """
    from rtctl.api.station import Station
    from rtctl.service.rig.interrupts import end_on_signals
    from rtctl.service.session.companions import companion

    end_on_signals()
    with _listen(port) as listener, Station(experiment, logbook, seed=seed, patience_s=patience_s) as station:
        token = secrets.token_urlsafe(24)
        settings = {"address": str(station.address), "token": token, "listener": listener.fileno()}
        with companion("web server", "rtctl.console", settings, [listener.fileno()]) as web:
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
            print(url, flush=True)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            while True:
                web.check()
                station.step()


def stop(logbook: Path | None = None) -> None:
    """Stop a rig that `run`, `demo` or `console` is running, from any terminal.

    Parameters
    ----------
    logbook
        Of the rig to stop. By default, every rig that you run on this computer.
    """
    from rtctl.api import client

    for stopped in client.stop(logbook):
        print(f"Stopping the rig of {stopped}")


def _listen(port: int) -> socket.socket:
    """Before the rig starts, so that a port in use leaves nothing behind."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


COMMANDS = (console, stop)
