"""Where cases run: on joblib's own processes or on a Dask cluster."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import joblib
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from rtctl.service.rig.interrupts import uninterrupted
from rtctl_safety.errors import InputError

LOCAL = "local"
CONNECT_S = 30
ORPHAN_POLL_S = 0.2
TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGHUP)


@contextmanager
def workers(jobs: int, dask: str | None) -> Iterator[tuple[type[Exception], ...]]:
    """Yields the errors that mean a lost worker. `dask` is a scheduler's address, or `local` for one of our own."""
    if dask is None:
        with joblib.parallel_config("loky", n_jobs=jobs, initializer=_end_with, initargs=(os.getpid(),)):
            with _deaf_children():
                joblib.Parallel()([joblib.delayed(os.getpid)()])  # which starts them all
            yield (BrokenProcessPool,)
        return
    try:
        import distributed
    except ImportError as error:
        raise InputError("a Dask cluster needs an extra: pip install 'rtctl[dask]'") from error
    stack = ExitStack()
    try:
        if dask == LOCAL:
            with _deaf_children():
                client = stack.enter_context(distributed.Client(stack.enter_context(local_cluster(jobs))))
                client.run(_ignore_unraisable_errors)
        else:
            try:
                stack.enter_context(distributed.Client(dask, timeout=CONNECT_S))
            except (OSError, ValueError) as error:
                raise InputError(f"{dask}: no Dask scheduler answers there: {error}") from error
        with joblib.parallel_config("dask", n_jobs=-1):
            yield (distributed.KilledWorker,)
    finally:
        with uninterrupted():
            stack.close()


def _ignore_unraisable_errors() -> None:
    """A worker that is closed in mid-case collects joblib's client after its event loop, which that complains of."""
    sys.unraisablehook = lambda _: None


@contextmanager
def _deaf_children() -> Iterator[None]:
    """A terminal signals the workers too. Those started here inherit a mask against that, and are ended in order."""
    with uninterrupted() as heard:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, TERMINAL_SIGNALS)
        try:
            for tracker in (resource_tracker, loky_tracker):
                tracker.ensure_running()  # now, as starting one lifts the mask
                signal.pthread_sigmask(signal.SIG_BLOCK, TERMINAL_SIGNALS)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
    for number in heard:
        signal.raise_signal(number)


def _end_with(parent: int) -> None:
    """The workers of a campaign that was killed would otherwise go on, beside those of the one that resumes it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(ORPHAN_POLL_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def local_cluster(jobs: int) -> Any:
    """Dask runs any code that it is sent, so all of it stays on loopback. Even without a dashboard it serves HTTP."""
    import distributed

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=jobs,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
        memory_limit=None,
        silence_logs=logging.CRITICAL,  # it takes a case that is cut short for an error; real ones come back raised
    )
