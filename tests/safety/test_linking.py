import importlib
import math
import sys

import numba
import pytest

SOURCE = """
import numpy as np
from rtctl_safety.compiled import kernel, kernel_part, solver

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
    """Imports the kernels afresh, with one cache for all imports. They are compiled even where coverage is taken."""
    monkeypatch.setattr(numba.config, "DISABLE_JIT", False)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "reload_config", lambda: None)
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
