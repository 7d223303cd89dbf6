"""The lines of a project's memory and notes.

A line that an agent saved says so, and ends in a comment with a checksum of its text. A line that a person
wrote has none, and one that they changed no longer matches it, so memd can tell which lines are its to tidy.
The comment goes on with the files that the line names, the sessions that saved it, and whether it is waiting.
A fact from a hand-over is marked as a model's, with a reference to its source, and is otherwise the same.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from zlib import crc32

from memd.core.text.terms import topic

_SAME_SUBJECT = 0.66  # The share of their words that two facts have in common.
_SESSION = "@"  # No path starts with either.
_WAITING = "?"
_LINE = re.compile(
    r"(?:[-*+] )?(\((?:agent|model, ([^()]{1,100}))\) )?(.*?)(?: ?<!-- memd (\w{8})((?: [^\s>]+)*) -->)?"
)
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
    sessions: tuple[str, ...] = ()  # The `session_tag` of those that it came from.
    waiting: bool = False  # It is retired only until one of its files is back.
    source: str = ""  # For a model's fact, the reference to what the model had read.

    @classmethod
    def saved(
        cls, text: str, files: Iterable[str] = (), sessions: Iterable[str] = (), source: str = ""
    ) -> "ProjectLine":
        text = " ".join(text.replace("<!--", "<!-").split())
        return cls(text, True, True, tuple(files), tuple(sessions), source=source)

    @classmethod
    def parse(cls, written: str) -> "ProjectLine | None":
        written = " ".join(written.split())
        if _NOT_CONTENT.fullmatch(written) or not (match := _LINE.fullmatch(written)):
            return None
        agent, source, text, checksum, rest = match.groups("")
        marks = rest.split()
        return cls(
            text,
            by_agent=bool(agent),
            untouched=bool(agent) and checksum == _checksum(text),
            files=tuple(mark for mark in marks if not mark.startswith((_SESSION, _WAITING))),
            sessions=tuple(mark for mark in marks if mark.startswith(_SESSION)),
            waiting=_WAITING in marks,
            source=source,
        )

    @property
    def shown(self) -> str:
        mark = f"(model, {self.source}) " if self.source else "(agent) "
        return mark * self.by_agent + self.text

    @property
    def written(self) -> str:
        marks = [_checksum(self.text), *self.files, *self.sessions, *[_WAITING] * self.waiting]
        seal = f" <!-- memd {' '.join(marks)} -->"
        return f"- {self.shown}{seal * self.untouched}"

    @property
    def words(self) -> str:
        return " ".join(re.findall(r"\w+", self.text.casefold()))


def session_tag(id: str) -> str:
    """What a line says of its session. It is a hash, since the line can outlast a forgotten session."""
    return _SESSION + blake2b(id.encode(errors="replace"), digest_size=5).hexdigest()


def paths_in(text: str) -> list[str]:
    return [path for path in dict.fromkeys(_PATH.findall(text)) if "." in path or "/" in path]


def duplicates(lines: Sequence[ProjectLine]) -> Iterator[ProjectLine]:
    """The agent's lines that say nothing beyond another line. Of two that are the same, the older goes."""
    left = {line: f" {line.words} " for line in lines}
    having: defaultdict[str, list[ProjectLine]] = defaultdict(list)
    for line, words in left.items():
        for word in set(words.split()):
            having[word].append(line)
    for line in [line for line in left if line.untouched]:
        words = left.pop(line)
        with_rarest_word = min((having[word] for word in words.split()), key=len, default=[])
        if any(words in left.get(other, "") and _sense(other) == _sense(line) for other in with_rarest_word):
            yield line
        else:
            left[line] = words


def restates(one: str, other: str) -> bool:
    """Whether two facts are about the same thing, whether or not they agree. Numbers are what changes."""
    first, second = ({word for word in topic(text) if not word.isdigit()} for text in (one, other))
    shared = len(first & second)
    return shared > 0 and shared > _SAME_SUBJECT * (len(first) + len(second)) / 2


def _sense(line: ProjectLine) -> int:
    return len(_REVERSING.findall(line.text))


def _checksum(text: str) -> str:
    return f"{crc32(text.encode()):08x}"
