"""Printing. What came from a transcript is text: it can neither steer the terminal nor style itself."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memd.core.text.controls import printable

if TYPE_CHECKING:
    from rich.console import Console


def say(text: str) -> None:
    print(printable(text))


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """A spinner while something slow is done, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.text import Text

    with console(stderr=True).status(Text(printable(doing))):
        yield
