"""The `memd` command, one module for each group of commands.

Every run imports all of them, so each imports what is slow inside the command that needs it.
"""

import sys

from memd.cli.app import app
from memd.core.errors import MemdError
from memd.core.text.controls import printable


def main() -> None:
    try:
        app(prog_name="memd")
    except (MemdError, OSError) as error:
        sys.exit(f"memd: {printable(str(error))}")
