import shutil

import pytest

import rtctl
from tests.rigs import write_experiment


@pytest.fixture(scope="package")
def learned(tmp_path_factory):
    """Three trials on one joint, whose plant is a fifth heavier than its model. Not to be changed."""
    folder = tmp_path_factory.mktemp("learned")
    rtctl.run(write_experiment(folder), folder / "book", 3, in_process=True)
    return folder / "book"


@pytest.fixture
def book(learned, tmp_path):
    return shutil.copytree(learned, tmp_path / "book")
