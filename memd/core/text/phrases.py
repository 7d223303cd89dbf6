"""A notation for long lists of phrases, which as one regular expression would be unreadable.

Each phrase is a regular expression. A new line or ` | ` starts the next, and a line that opens with `+`
goes on with the last. `<name>` stands for any phrase of a named list. Spaces count, groups do not capture,
and no match starts or ends in the middle of a word.
"""

import re
from collections.abc import Mapping
from functools import cached_property

_EDGE = r"(?!(?<=[a-zA-Z])[a-zA-Z])"
_GROUP = re.compile(r"(?<!\\)\((?![?\]])")
_NAME = re.compile(r"(?<!\?)<([a-z]+)>")


class Phrases:
    """Compiled on first use: most processes never look at what a person said."""

    def __init__(self, source: str, lists: Mapping[str, str] | None = None) -> None:
        self._source = source
        self._lists = lists or {}

    def opens(self, text: str) -> re.Match[str] | None:
        return self.pattern.match(text)

    def found_in(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(_EDGE + self._expand(self._source))

    def _expand(self, source: str) -> str:
        lines = re.sub(r"\n *\+", "", source).strip().splitlines()
        either = _GROUP.sub("(?:", "|".join(line.strip() for line in lines).replace(" | ", "|"))
        return "(?:" + _NAME.sub(lambda name: self._expand(self._lists[name[1]]), either) + ")" + _EDGE
