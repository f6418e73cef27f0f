"""The two ways in which rtctl says no."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input, refused before anything moved. The message names the file, the place and the cause."""


class RunError(Exception):
    """A fault or a failed check ended the work. Finished trials are kept."""


@contextmanager
def about(place: object) -> Iterator[None]:
    """Name the file or place in any InputError from inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
