"""Keeps a service that runs all day at the size that it needs."""

import ctypes

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, or needs it


def release_freed_memory() -> None:
    """glibc keeps what an update has freed. No two are laid out alike, so the pages in use would creep up for hours."""
    if _TRIM:
        _TRIM(ctypes.c_size_t(0))
