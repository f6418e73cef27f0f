"""rtctl's own loop process, in which SIGUSR1 starts a Python thread that never lets go of the GIL willingly."""

import runpy
import signal
import threading


def be_busy() -> None:
    while True:
        pass


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=be_busy, daemon=True).start())
    runpy.run_module("rtctl.realtime.loop", run_name="__main__")
