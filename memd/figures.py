"""Numbers and times as people read them, in the terminal and on the page."""

import time
from collections.abc import Mapping
from typing import Any

_OUTCOMES = {"served": "served", "added": "added to", "observed": "observed", "declined": "declined"}


def thousands(tokens: int) -> str:
    if tokens >= 999_500:
        return f"{tokens / 1e6:.1f}M".replace(".0", "")
    if tokens < 1_000:
        return str(tokens)
    return f"{tokens / 1000:.0f}K" if tokens >= 9_950 else f"{tokens / 1000:.1f}K"


def ago(moment: float) -> str:
    seconds = max(0, time.time() - moment)
    units = ("d", 86_400), ("h", 3_600), ("m", 60)
    name, length = next((unit for unit in units if seconds >= unit[1]), ("s", 1))
    return f"{seconds // length:.0f}{name} ago"


def counted(tally: Mapping[str, Any]) -> str:
    """What became of a session's compactions, such as "2 served, 1 declined"."""
    return ", ".join(f"{tally[field]} {words}" for field, words in _OUTCOMES.items() if tally.get(field))


def clock(moment: float) -> str:
    return time.strftime("%d %b %H:%M", time.localtime(moment))
