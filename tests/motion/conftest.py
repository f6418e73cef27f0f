from pathlib import Path

import pytest

from rtctl.config.reference import Reference
from rtctl.motion import JointSpec, load_motion

DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write text or bytes to a file. One folder serves all of a property test's examples."""
    folder = tmp_path_factory.mktemp("motion")

    def write(content, name="motion.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return write


@pytest.fixture(scope="session")
def load():
    def load(path, *joints, **keys):
        specs = [JointSpec(j, "rad", -3, 3) if isinstance(j, str) else j for j in joints or ["knee"]]
        return load_motion(Reference(file=path, **keys), specs)

    return load


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public recordings are absent")
    return DATA
