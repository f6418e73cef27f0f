import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).parents[2] / "shared"

# The first call of a compiled function is slow, so no example has a deadline.
settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data"):
        _skip_without_shared()


@pytest.fixture(scope="session")
def shared():
    """The folder of benchmark rigs and public recordings beside the checkout."""
    _skip_without_shared()
    return SHARED


@pytest.fixture(autouse=True)
def ledgers(tmp_path_factory, monkeypatch):
    """No test reads or writes the ledgers of real participants."""
    folder = tmp_path_factory.getbasetemp() / f"participants-{uuid.uuid4().hex}"
    monkeypatch.setenv("RTCTL_PARTICIPANTS", str(folder))
    return folder


@pytest.fixture(autouse=True)
def devices(tmp_path_factory, monkeypatch):
    """Each test's hardware starts cold and unlatched."""
    folder = tmp_path_factory.getbasetemp() / f"devices-{uuid.uuid4().hex}"
    monkeypatch.setenv("RTCTL_DEVICES", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="session")
def own_rigs_only():
    """A test's `rtctl stop` must not reach a rig that the same user is running. The path is short, for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RTCTL_RUNTIME", folder)
        patch.setenv("RTCTL_DEVICES", f"{folder}/devices")  # for fixtures that outlast a test
        yield


def _skip_without_shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("../shared is absent")
