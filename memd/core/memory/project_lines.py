"""The lines of a project's memory and notes.

A line that an agent saved says so, and ends in a comment with a checksum of its text. A line that a person
wrote has none, and one that they changed no longer matches it, so memd can tell which lines are its to tidy.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

_AGENT = "(agent) "
_LINE = re.compile(r"(?:[-*+] )?(\(agent\) )?(.*?)(?: ?<!-- memd (\w{8})((?: [^\s>]+)*) -->)?")
_NOT_CONTENT = re.compile(r"#+ .*|<!--.*-->|")
_PATH = re.compile(r"[\w./-]{1,200}\w", re.ASCII)
_REVERSING = re.compile(
    r"\b(?:not|no|never|stop|avoid|instead|except|unless)\b|n't|[不别勿没]", re.IGNORECASE
)


@dataclass(frozen=True)
class ProjectLine:
    text: str
    by_agent: bool = False
    untouched: bool = False  # It is as the agent saved it.
    files: tuple[str, ...] = ()  # Those that it names, and that existed when it was saved.

    @classmethod
    def saved(cls, text: str, files: Iterable[str] = ()) -> "ProjectLine":
        return cls(" ".join(text.replace("<!--", "<!-").split()), True, True, tuple(files))

    @classmethod
    def parse(cls, written: str) -> "ProjectLine | None":
        written = " ".join(written.split())
        if _NOT_CONTENT.fullmatch(written) or not (match := _LINE.fullmatch(written)):
            return None
        agent, text, checksum, files = match.groups("")
        return cls(text, bool(agent), bool(agent) and checksum == _checksum(text), tuple(files.split()))

    @property
    def shown(self) -> str:
        return _AGENT * self.by_agent + self.text

    @property
    def written(self) -> str:
        seal = f" <!-- memd {' '.join([_checksum(self.text), *self.files])} -->"
        return f"- {self.shown}{seal * self.untouched}"

    @property
    def words(self) -> str:
        return " ".join(re.findall(r"\w+", self.text.casefold()))


def paths_in(text: str) -> list[str]:
    return [path for path in dict.fromkeys(_PATH.findall(text)) if "." in path or "/" in path]


def duplicates(lines: Sequence[ProjectLine]) -> Iterator[ProjectLine]:
    """The agent's lines that say nothing beyond another line. Of two that are the same, the older goes."""
    left = {line: f" {line.words} " for line in lines}
    for line in [line for line in left if line.untouched]:
        words = left.pop(line)
        if any(words in held and _sense(other) == _sense(line) for other, held in left.items()):
            yield line
        else:
            left[line] = words


def _sense(line: ProjectLine) -> int:
    return len(_REVERSING.findall(line.text))


def _checksum(text: str) -> str:
    return f"{crc32(text.encode()):08x}"
