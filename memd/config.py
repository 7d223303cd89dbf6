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
        budget = wishes.summary_tokens or min(self.summary_tokens, thresholds.largest_summary)
        return replace(wishes, strategy=wishes.strategy or self.strategy, summary_tokens=budget)


class Model(Table, frozen=True):
    provider: Literal["none", "anthropic", "openai", "host"] = "none"
    name: str = "claude-haiku-5-5"
    base_url: str = ""
    api_key_env: str = ""
    daily_tokens: Annotated[int, Meta(ge=0)] = 5_000_000
    exclude: tuple[str, ...] = ()


class Retention(Table, frozen=True):
    days: Positive = 30
    max_megabytes: Positive = 2_000


class Config(Table, frozen=True):
    watch: Watch = Watch()
    compact: Compact = Compact()
    prune: Pruning = Pruning()
    model: Model = Model()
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
