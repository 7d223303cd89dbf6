"""Putting an unexpected failure into words that hold nothing of any conversation."""

import sqlite3
from pathlib import Path
from traceback import extract_tb


def describe(error: BaseException) -> str:
    """The system's own errors speak for themselves. Any other message could quote a transcript."""
    if isinstance(error, OSError | sqlite3.Error):
        return str(error)
    frames = extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" in {Path(f.filename).name}:{f.lineno}" for f in frames)
