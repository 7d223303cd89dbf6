"""Printing. What came from a transcript is text: it can neither steer the terminal nor style itself."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}  # ESC shows as ␛.
_CONTROLS |= dict.fromkeys([*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)


def printable(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_CONTROLS)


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
