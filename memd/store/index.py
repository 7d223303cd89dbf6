"""The search index. Every write is a few milliseconds' work, so that a caller can spread them out."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from memd.core.text.query import Query, spaced, terms, whole_names
from memd.store.database import Database, pack, unpack

_CANDIDATES = 100
_STEP_PASSAGES = 3
_STEP_PAGES = 100
_WORN_BYTES = 2_000  # Of the index's list of levels, in which an empty one takes two.
_PASSAGE = "passages.session, ref, label, page, text"
_INJECTED = "(label = 'injected' OR label GLOB 'skill*')"  # Reminders, hooks' output and instructions.
_IN_SESSIONS = "passages.session IN (SELECT value FROM json_each(?))"


class Passage(NamedTuple):
    """A piece of text that a search can find."""

    session: str
    ref: str
    label: str
    page: int  # Of `expand`, for an entry that takes several.
    text: str


class Index:
    """The full-text index, and the vectors beside it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def keys(self, session: str) -> dict[int, str]:
        """For each part, what it was made from. The key is empty while a part is incomplete."""
        return dict(self._db.execute("SELECT number, key FROM parts WHERE session = ?", (session,)))

    def replace(
        self, session: str, part: int, key: str, passages: Iterable[tuple[Passage, bool]]
    ) -> Iterator[None]:
        """Index a part anew, one step at a time. Each passage comes with whether it wants a vector."""
        yield from self.drop(session, part)
        self._mark(session, part, "")
        batch = []
        for passage in passages:
            batch.append(passage)
            if len(batch) == _STEP_PASSAGES:
                self._add(part, batch)
                batch = []
                yield
        self._add(part, batch)
        self._mark(session, part, key)

    def drop(self, session: str, part: int) -> Iterator[None]:
        self._mark(session, part, "")
        held = "SELECT id, text FROM passages WHERE session = ? AND part = ? LIMIT ?"
        while rows := self._db.execute(held, (session, part, _STEP_PASSAGES)).fetchall():
            with self._db:
                for id, packed in rows:
                    delete = "INSERT INTO search (search, rowid, spaced, names) VALUES ('delete', ?, ?, ?)"
                    self._db.execute(delete, (id, *_columns(_text(packed))))
                    self._db.execute("DELETE FROM passages WHERE id = ?", (id,))
            yield
        with self._db:
            self._db.execute("DELETE FROM parts WHERE session = ? AND number = ?", (session, part))

    def is_worn(self) -> bool:
        """In older SQLite each purge adds empty levels to the index, and 2,000 levels read as damage."""
        levels = self._db.execute("SELECT length(block) FROM search_data WHERE id = 10").fetchone()
        return bool(levels[0] > _WORN_BYTES)

    def clear(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM passages")
            self._db.execute("DELETE FROM parts")
            self._db.execute("INSERT INTO search (search) VALUES ('delete-all')")

    def purge(self) -> Iterator[None]:
        """Rewrite the index, which until then only notes that a dropped passage's terms are void.

        Nothing else may write to it meanwhile, or each step would start the rewrite again.
        """
        with self._db:  # A lone segment is never rewritten, so make sure of a second.
            self._db.execute("INSERT INTO search (rowid, spaced, names) VALUES (0, 'memd', '')")
        with self._db:
            self._db.execute(
                "INSERT INTO search (search, rowid, spaced, names) VALUES ('delete', 0, 'memd', '')"
            )
        pages, changes = -_STEP_PAGES, -2
        while self._db.total_changes - changes >= 2:
            changes = self._db.total_changes
            with self._db:
                self._db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", (pages,))
            yield

    def candidates(
        self, query: Query, sessions: Collection[str], *, injected: bool = True
    ) -> Iterator[Iterator[Passage]]:
        """The best passages that hold the query as a phrase; then all of its words; then any."""
        words = [f"({_phrase(terms(word))} OR {_phrase([word])})" for word in query.words]
        whole, inner = f"{_phrase(query.phrase)} *", _phrase(query.phrase[1:-1])  # Its ends may be cut words.
        tries = [whole, inner if len(query.phrase) > 3 else "", " AND ".join(words), " OR ".join(words)]
        for expression in filter(None, dict.fromkeys(tries)) if words else ():
            ids = self._db.execute(
                "SELECT id FROM search CROSS JOIN passages ON id = search.rowid"
                f" WHERE search MATCH ? AND {_IN_SESSIONS} AND (? OR NOT {_INJECTED})"
                " ORDER BY bm25(search) LIMIT ?",
                (expression, json.dumps([*sessions]), injected, _CANDIDATES),
            )
            yield (self.passage(id) for (id,) in ids.fetchall())

    def passage(self, id: int) -> Passage:
        row = self._db.execute(f"SELECT {_PASSAGE} FROM passages WHERE id = ?", (id,)).fetchone()
        return Passage(row[0], row[1], row[2], row[3], _text(row[4]))

    def without_vectors(self) -> dict[int, str]:
        query = "SELECT id, text FROM passages WHERE vector NOT NULL AND length(vector) = 0 LIMIT ?"
        return {id: _text(text) for id, text in self._db.execute(query, (_STEP_PASSAGES,))}

    def keep_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self._db:
            self._db.executemany("UPDATE passages SET vector = ?2 WHERE id = ?1", vectors)

    def vectors(self, sessions: Collection[str]) -> dict[int, bytes]:
        query = (
            f"SELECT id, vector FROM passages WHERE {_IN_SESSIONS} AND vector NOT NULL AND length(vector) > 0"
        )
        return dict(self._db.execute(query, (json.dumps([*sessions]),)))

    def _add(self, part: int, batch: list[tuple[Passage, bool]]) -> None:
        with self._db:
            for (session, ref, label, page, text), embed in batch:
                row = session, part, ref, label, page, pack(text), b"" if embed else None
                id = self._db.execute(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row
                ).lastrowid
                self._db.execute(
                    "INSERT INTO search (rowid, spaced, names) VALUES (?, ?, ?)", (id, *_columns(text))
                )

    def _mark(self, session: str, part: int, key: str) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", (session, part, key))


def _columns(text: str) -> tuple[str, str]:
    return spaced(text), whole_names(text)


def _text(packed: bytes) -> str:
    return unpack(packed, str)


def _phrase(words: list[str]) -> str:
    """Terms are letters and digits only, so in quotes none can be taken for syntax."""
    return f'"{" ".join(words)}"'
