"""Masking of keys, tokens and passwords.

A secret gives itself away by its shape or by a clue before it. Every byte of every transcript passes through
here, so no pattern searches the whole text: shapes are tried only on long words, and clues only where a
substring search found a trigger. General scanners, which run every pattern on every line, are far too slow.
"""

from memd.core.text.secrets.clues import MASK, after_clues
from memd.core.text.secrets.shapes import private_keys, provider_keys

__all__ = ["MASK", "mask"]


def mask(text: str) -> str:
    """Replace each secret in `text` with `MASK`. Masking twice changes nothing more."""
    # One byte for each character, so that positions carry over to `text`.
    folded = text.encode("ascii", "replace").lower()
    secrets = [*provider_keys(text, folded), *private_keys(text), *after_clues(text, folded.decode())]
    pieces: list[str] = []
    kept_from = 0
    for start, end in sorted(secrets):
        if start > kept_from or not pieces:
            pieces += text[kept_from:start], MASK
        kept_from = max(kept_from, end)
    return "".join(pieces) + text[kept_from:]
