"""Carrying on after an unexpected failure, and logging it without a word of any conversation."""

import logging
import sqlite3
from pathlib import Path
from traceback import extract_tb

from memd.store.database import is_damage

log = logging.getLogger(__name__)


def survive(error: Exception, what: str) -> None:
    """Log that `what` failed. Only a damaged database is raised again, since nothing can go on with it."""
    if is_damage(error):
        raise error
    log.error("%s failed: %s", what, describe(error))


def describe(error: BaseException) -> str:
    """The system's own errors speak for themselves. Any other message could quote a transcript."""
    if isinstance(error, OSError | sqlite3.Error):
        return str(error)
    frames = extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" in {Path(f.filename).name}:{f.lineno}" for f in frames)
