"""Where compiled code is cached."""

import contextlib
import functools
import hashlib
import os
import re
import sys
import tempfile
from pathlib import Path

_IMPORT = re.compile(r"^from (rtctl[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder(module: str) -> str:
    """Numba keeps stale code when a callee in another file changes, so all that a module imports names the folder."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found[name], imported = _digest_and_imports(name)
            waiting += [other for other in imported if other in sys.modules]
    key = hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:16]
    return str(_cache_root() / key)


def _cache_root() -> Path:
    """A service account may have no home. Its cache is code, so it goes where nobody else can write."""
    home = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for root in (home / "rtctl", Path(tempfile.gettempdir(), f"rtctl-cache-{os.geteuid()}")):
        with contextlib.suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid == os.geteuid() and os.access(root, os.W_OK):
                return root
    return Path(tempfile.mkdtemp(prefix="rtctl-cache-"))


@functools.cache
def _digest_and_imports(module: str) -> tuple[str, list[str]]:
    """Any imported name may itself be a module."""
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return hashlib.sha256(source.encode()).hexdigest(), imported
