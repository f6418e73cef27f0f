"""Where cases run: on joblib's own processes or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib

from rtctl_safety.errors import InputError

LOCAL = "local"
CONNECT_S = 30
ORPHAN_POLL_S = 0.2


@contextmanager
def workers(jobs: int, dask: str | None) -> Iterator[tuple[type[Exception], ...]]:
    """Yields the errors that mean a lost worker. `dask` is a scheduler's address, or `local` for one of our own."""
    if dask is None:
        with joblib.parallel_config("loky", n_jobs=jobs, initializer=_end_with, initargs=(os.getpid(),)):
            yield (BrokenProcessPool,)
        return
    try:
        import distributed
    except ImportError as error:
        raise InputError("a Dask cluster needs an extra: pip install 'rtctl[dask]'") from error
    with ExitStack() as stack:
        address = stack.enter_context(local_cluster(jobs)).scheduler_address if dask == LOCAL else dask
        try:
            stack.enter_context(distributed.Client(address, timeout=CONNECT_S))
        except (OSError, ValueError) as error:
            raise InputError(f"{dask}: no Dask scheduler answers there: {error}") from error
        with joblib.parallel_config("dask", n_jobs=-1):
            yield (distributed.KilledWorker,)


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
    )
