import importlib
import sys
from pathlib import Path

import numba
import pytest

from rtctl_native import cache, kernels
from rtctl_native.kernels import kernel, solver
from rtctl_native.linking import EntryCompiler, PartCompiler
from rtctl_safety.compiled import blank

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
        cache._digest_and_imports.cache_clear()
        return Path(cache.cache_folder("rtctl_probe.caller"))

    yield edit
    for name in [name for name in sys.modules if name.startswith("rtctl_probe")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("declare", "kind", "own"),
    [(kernel, "entries", {"_nrt": False, "pipeline_class": EntryCompiler}), (solver, "solvers", {"_nrt": True})],
)
def test_compiled_code_holds_no_gil_keeps_nan_and_is_cached_in_its_own_folder(declare, kind, own, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "the user's")
    monkeypatch.setattr(numba, "njit", lambda **options: lambda function: (function, options, numba.config.CACHE_DIR))
    function, options, folder = declare(blank)
    assert (function, folder) == (blank, f"{cache.cache_folder(blank.__module__)}/{kind}")
    assert options == {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True, **own}
    assert numba.config.CACHE_DIR == "the user's"


def test_an_edit_to_any_callee_gives_a_new_cache_and_to_a_bystander_does_not(folder_after):
    folders = [folder_after(name) for name in ("bystander", "caller", "middle", "callee")]
    assert len(set(folders)) == 4
    assert folder_after("bystander") == folders[-1]


def test_modules_that_import_each_other_still_get_a_cache(folder_after):
    assert folder_after("bystander") != folder_after("callee", "from rtctl_probe import caller\n")


def test_the_cache_goes_where_the_user_says(folder_after, monkeypatch, tmp_path):
    for variable, home in (("NUMBA_CACHE_DIR", "numba"), ("XDG_CACHE_HOME", "xdg"), ("HOME", "home")):
        monkeypatch.setenv(variable, str(tmp_path / home))
    for variable, home in (("NUMBA_CACHE_DIR", "numba"), ("XDG_CACHE_HOME", "xdg"), ("HOME", "home/.cache")):
        assert folder_after("bystander").parent == tmp_path / home / "rtctl"
        monkeypatch.delenv(variable)


def test_a_part_of_a_kernel_cannot_allocate_either(monkeypatch):
    monkeypatch.setattr(kernels, "register_jitable", lambda **options: lambda function: (function, options))
    assert kernels.kernel_part(blank) == (
        blank,
        {"error_model": "numpy", "_nrt": False, "pipeline_class": PartCompiler},
    )


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No cache can be made under the home, which is a file. Returns where the cache should go instead."""
    (tmp_path / "home").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "home"))
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"rtctl-cache-{cache.os.geteuid()}"


def test_without_a_home_the_cache_is_in_a_private_temporary_folder(homeless):
    assert cache._cache_root() == cache._cache_root() == homeless
    assert homeless.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("flaw", ["someone else's", "read-only"])
def test_a_cache_folder_that_is_not_ours_to_write_is_not_used(homeless, monkeypatch, flaw):
    if flaw == "read-only":
        monkeypatch.setattr(cache.os, "access", lambda *_: False)
    else:
        monkeypatch.setattr(cache.os, "geteuid", lambda: 12345)
    root = cache._cache_root()
    assert root.parent == homeless.parent
    assert root.name not in (homeless.name, "rtctl-cache-12345")
