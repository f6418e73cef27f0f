import importlib
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from rtctl_safety import compiled
from rtctl_safety.compiled import REAL, WHOLE, blank, kernel, record, solver

SOURCES = {
    "__init__": "",
    "caller": "from rtctl_probe import (\n    middle,\n)\n",
    "middle": "import math\nfrom rtctl_probe.callee import LIMIT\n",
    "callee": "LIMIT = 10\n\ndef late():\n    pass\n",
    "bystander": "",
}


@pytest.fixture
def folder_after(tmp_path, monkeypatch):
    """The cache folder of a module that reaches a callee through another, after an edit to one file."""
    (tmp_path / "rtctl_probe").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "rtctl_probe" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("caller", "bystander"):
        importlib.import_module(f"rtctl_probe.{name}")

    def edit(name, addition="# changed\n"):
        with (tmp_path / "rtctl_probe" / f"{name}.py").open("a") as file:
            file.write(addition)
        compiled._digest_and_imports.cache_clear()
        return Path(compiled._cache_folder("rtctl_probe.caller"))

    yield edit
    for name in [name for name in sys.modules if name.startswith("rtctl_probe")]:
        del sys.modules[name]


def test_a_record_is_packed_little_endian_and_writes_through():
    table = np.zeros(1, record(count=WHOLE, size=REAL))
    table[0].count, table[0].size = 1, 2.0
    assert table.tobytes() == bytes.fromhex("0100000000000000 0000000000000040")
    assert blank(table.dtype).item() == (0, 0.0)


@pytest.mark.parametrize(("declare", "allocates"), [(kernel, False), (solver, True)])
def test_compiled_code_holds_no_gil_keeps_nan_and_is_cached_in_its_own_folder(declare, allocates, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "the user's")
    monkeypatch.setattr(numba, "njit", lambda **options: lambda function: (function, options, numba.config.CACHE_DIR))
    function, options, folder = declare(blank)
    assert (function, folder) == (blank, compiled._cache_folder(blank.__module__))
    assert options == {
        "nogil": True,
        "cache": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    assert numba.config.CACHE_DIR == "the user's"


def test_an_edit_to_any_callee_gives_a_new_cache_and_to_a_bystander_does_not(folder_after):
    folders = [folder_after(name) for name in ("bystander", "caller", "middle", "callee")]
    assert len(set(folders)) == 4
    assert folder_after("bystander") == folders[-1]


def test_modules_that_import_each_other_still_get_a_cache(folder_after):
    assert folder_after("bystander") != folder_after("callee", "from rtctl_probe import caller\n")


def test_the_cache_goes_where_the_user_says(folder_after, monkeypatch):
    for variable, home in (("NUMBA_CACHE_DIR", "/numba"), ("XDG_CACHE_HOME", "/xdg"), ("HOME", "/home")):
        monkeypatch.setenv(variable, home)
    for variable, home in (("NUMBA_CACHE_DIR", "/numba"), ("XDG_CACHE_HOME", "/xdg"), ("HOME", "/home/.cache")):
        assert folder_after("bystander").parent == Path(home, "rtctl")
        monkeypatch.delenv(variable)
