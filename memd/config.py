"""The configuration file. `config.example.toml` explains each key."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from os.path import expanduser
from pathlib import Path, PurePath
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.errors import MemdError
from memd.core.pruning.decisions import Pruning
from memd.core.thresholds import SUMMARY_TOKENS, Thresholds
from memd.core.wishes import Strategy, SummaryTokens, Wishes

Positive = Annotated[int, Meta(gt=0)]
W = TypeVar("W", bound=Wishes)

_HANDOFF_MESSAGE_TOKENS = 20_000


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Watch(Table, frozen=True):
    roots: tuple[str, ...] | None = None  # None: each known host's folder.
    ignore: tuple[str, ...] = ()


class Compact(Table, frozen=True):
    strategy: Strategy = "collapse"
    summary_tokens: SummaryTokens = SUMMARY_TOKENS
    observe_only: bool = False

    def fill(self, wishes: W, thresholds: Thresholds) -> W:
        """`wishes`, with these settings for what they leave open."""
        strategy, budget = (
            wishes.strategy or self.strategy,
            min(self.summary_tokens, thresholds.largest_summary),
        )
        if strategy == "handoff":  # It keeps the person's newest messages in place of a tail.
            budget += min(_HANDOFF_MESSAGE_TOKENS, thresholds.largest_summary)
            wishes = replace(wishes, tail_tokens=wishes.tail_tokens or 0)
        return replace(wishes, strategy=strategy, summary_tokens=wishes.summary_tokens or budget)


class Model(Table, frozen=True):
    provider: Literal["none", "anthropic", "openai", "host"] = "none"
    name: str = "claude-haiku-5-5"
    base_url: Annotated[str, Meta(pattern=r"^(https?://[^\s/]+\S*)?$")] = ""
    api_key_env: str = ""
    daily_tokens: Annotated[int, Meta(ge=0)] = 5_000_000
    exclude: tuple[str, ...] = ()


class Recall(Table, frozen=True):
    hints: bool = False
    vectors: bool = False


class Retention(Table, frozen=True):
    days: Positive = 30
    max_megabytes: Positive = 2_000


class Config(Table, frozen=True):
    watch: Watch = Watch()
    compact: Compact = Compact()
    prune: Pruning = Pruning()
    model: Model = Model()
    recall: Recall = Recall()
    retention: Retention = Retention()


def load(path: Path) -> Config:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Config)
    except FileNotFoundError:
        return Config()
    except UnicodeDecodeError:
        raise MemdError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise MemdError(f"{path} cannot be used: {str(error).replace('$.', '')}.") from None


def covers(patterns: Iterable[str], project: str) -> bool:
    """Whether a pattern names the project's folder or one above it."""
    folders = [str(folder) for folder in (PurePath(project), *PurePath(project).parents)] if project else []
    globs = [str(PurePath(expanduser(pattern))) for pattern in patterns]  # noqa: PTH111 (never raises)
    return any(fnmatchcase(folder, glob) for glob in globs for folder in folders)
