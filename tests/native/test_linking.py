import importlib
import math
import sys
from pathlib import Path

import numba
import pytest

from rtctl_native.cache import cache_folder

SOURCE = """
import numpy as np
from rtctl_native.kernels import kernel, kernel_part, solver

@kernel
def leaf(value, factor=3.0):
    return value / factor

@kernel_part
def branch(value):
    return leaf(value) + leaf(value, 0.0 if value < 0 else 1.0)

@kernel
def root(value):
    return branch(value)

@kernel
def other_root(value):
    return -leaf(value)

@kernel
def allocates(size):
    return np.zeros(size).sum()

@kernel
def calls_what_allocates(size):
    return allocates(size)

@solver
def may_allocate(size):
    return np.zeros(size).sum()
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the kernels afresh, with one cache for all imports."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "linked_kernels.py").write_text(SOURCE)

    def load():
        sys.modules.pop("linked_kernels", None)
        return importlib.import_module("linked_kernels")

    yield load
    del sys.modules["linked_kernels"]


def test_a_tree_of_kernels_computes_what_its_source_says_from_the_cache_too(load):
    for hits in (0, 1):
        kernels = load()
        assert (kernels.root(6.0), kernels.root(-1.0)) == (8.0, -math.inf)
        assert not kernels.leaf.signatures
        assert kernels.leaf(6.0, 2.0) == 3.0
        assert sum(kernels.root.stats.cache_hits.values()) == hits


def test_numba_still_makes_machine_code_of_a_part_only_with_its_caller(load):
    """The override would otherwise go unused in silence, and only the cold start would show it."""
    kernels = load()
    kernels.root(6.0)
    part = next(iter(kernels.leaf._twin.overloads.values())).library
    assert not list(part._final_module.functions) and "fdiv" in str(part._shared_module)
    linked = kernels.root.overloads[kernels.root.signatures[0]].library._final_module
    assert not [function.name for function in linked.functions if "leaf" in function.name]


def test_numba_still_caches_in_the_folder_that_we_name(load, tmp_path):
    load().root(6.0)
    folder = Path(cache_folder("linked_kernels"))
    assert folder.parent == tmp_path / "rtctl"
    assert {index.relative_to(folder).parts[0] for index in tmp_path.rglob("*.nbi")} == {"entries", "parts"}


def test_a_cached_part_serves_a_new_caller(load):
    load().root(6.0)
    kernels = load()
    assert kernels.other_root(6.0) == -2.0
    assert kernels.leaf._twin.stats.cache_hits


def test_a_callee_cannot_allocate_either(load):
    kernels = load()
    assert kernels.may_allocate(3) == 0
    # Numba raises either only where it has no runtime.
    with pytest.raises(numba.TypingError, match=r"NRT|Only accept returning of array passed into"):
        kernels.calls_what_allocates(3)
