"""The `memd` command, one module for each group of commands.

Every run imports all of them, so each imports what is slow inside the command that needs it.
"""

import io
import sys


def main() -> None:
    if sys.platform == "win32":
        sys.exit("memd: On Windows, memd runs only inside WSL; install it and your agents there.")
    from memd.cli.app import app
    from memd.core.errors import MemdError
    from memd.core.text.controls import printable

    for stream in sys.stdin, sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Transcripts are in any script, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="memd")
    except (MemdError, OSError) as error:
        sys.exit(f"memd: {printable(str(error))}")
