"""A pytest plugin. pytest loads it in every project beside rtctl, so it imports nothing until it is used."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest


@pytest.fixture
def rtctl_rig(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Any]]:
    """`rtctl_rig(experiment, changes, seed=0)` opens a session on a simulated rig, which is stopped after the test.

    `changes` are dotted keys, as in a campaign. Without an experiment, the rig is the packaged arm.
    """
    import rtctl
    from rtctl.config.examples import example
    from rtctl.config.experiment import read_table
    from rtctl.workflows.campaign.variant import make_variant

    def open_rig(experiment: str | Path | None = None, changes: dict[str, Any] | None = None, seed: int = 0) -> Any:
        original, folder = Path(experiment or example("arm7/swing.toml")), tmp_path_factory.mktemp("rig")
        path = make_variant(read_table(original), original.absolute().parent, changes or {}).write(folder)
        return sessions.enter_context(rtctl.Session(path, folder / "logbook", in_process=True, seed=seed))

    with ExitStack() as sessions:
        yield open_rig
