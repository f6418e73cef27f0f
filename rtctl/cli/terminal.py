"""The spinner's console, which keeps control characters in a text from the terminal."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rtctl_drivers.printing import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.segment import Segment


def spinner_console() -> "Console":
    """On standard error. Its own cursor movements and colours reach the terminal, and those in a text do not."""
    from rich.console import Console  # slow to load

    class PrintableConsole(Console):
        def render(self, *arguments: Any, **options: Any) -> "Iterator[Segment]":
            for segment in super().render(*arguments, **options):
                yield segment if segment.control else segment._replace(text=printable(segment.text))

    stream = getattr(sys.stderr, "unfiltered", sys.stderr)
    return PrintableConsole(file=stream, markup=False, highlight=False, soft_wrap=True)
