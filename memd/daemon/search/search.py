"""Answering a query from the index and the project's memory."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

import anyio
from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.errors import MemdError
from memd.core.text.marker import RECALLED
from memd.core.text.query import NO_EXACT_MATCH, VERBATIM, Query, partial
from memd.daemon.projects.memory import PROJECT_REF, PathText, ProjectMemory
from memd.daemon.search.indexer import MEMORY_REF, Indexer
from memd.daemon.search.vectors import Vectors
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.registry import Sessions
from memd.store.index import Index, Passage
from memd.store.projects import Project

_INDEXING_SECONDS = 10
_CATCH_UP_SECONDS = 2
_MOST_PARTIAL = 5  # An agent is given hits that lack a word only up to so many hits in all.
_CLEARLY_BETTER = 0.1
_LEAST_ELSEWHERE = 0.5
_ELSEWHERE = 'Another session of this project has a better match; scope "project" finds more:'

_FUSION = 10  # Added to each rank when two rankings are merged; the higher, the less first place counts.


class Hit(Struct):
    """One match, with the reference that expands to it."""

    session: str
    ref: str
    page: int
    label: str
    score: float
    snippet: str
    exact: bool = True  # It holds the query as typed, but for its case.
    missing: tuple[str, ...] = ()  # The query's words that it lacks.
    short_id: str = ""  # Of its session, like the title.
    title: str = ""

    def cited(self, asking_session: str, *, in_full: bool = False) -> str:
        """As one line for an agent; `in_full`, with its session's title and the mark of a partial match."""
        is_own = self.session in ("", asking_session)
        ref, label = self.ref if is_own else f"{self.short_id}:{self.ref}", self.label
        if in_full:
            label += "" if is_own or not self.title else f" in “{self.title}”"
            label += "" if self.exact else f" ({partial(self.missing)})"
        return f"[{ref}{f' page {self.page}' * (self.page > 1)}] {label}: {self.snippet}"


class SearchRequest(Struct, frozen=True):
    """The body of `POST /v1/search`. With neither a session nor a project, everything is searched."""

    query: str
    session: str | None = None
    project: PathText | None = None
    scope: Literal["session", "project"] = "session"  # With a session: itself, or all of its project.
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class Found(Struct, frozen=True):
    """The answer to a search."""

    hits: list[Hit]
    complete: bool  # False while some of the sessions are still being indexed.


@dataclass(frozen=True)
class Search:
    """Searches sessions and project memory, by words and by meaning."""

    sessions: Sessions
    refresher: Refresher
    projects: ProjectMemory
    index: Index
    indexer: Indexer
    vectors: Vectors

    async def search(self, request: SearchRequest, *, injected: bool = True) -> Found:
        if not request.query.strip():
            raise MemdError("The query is empty.")
        if request.session:
            async with self.refresher.fresh(request.session):
                pass
        sessions, projects = self._scope(request)
        await self.refresher.catch_up(
            list(filter(None, map(self.sessions.state, sessions))), _CATCH_UP_SECONDS
        )
        complete = await self.prepare(sessions, _INDEXING_SECONDS)
        hits = await self.find(request.query, sessions, projects, request.limit, injected=injected)
        return Found(hits, complete)

    async def for_agent(self, id: str, request: SearchRequest) -> str:
        """What the search tool answers. It leaves out text that the host injected."""
        found = await self.search(replace(request, session=id), injected=False)
        hits = [hit for hit in found.hits if not hit.missing]
        hits += [hit for hit in found.hits if hit.missing][: max(_MOST_PARTIAL - len(hits), 0)]
        lines = [f"{RECALLED}{'' if found.complete else ', which is still being indexed'}:"]
        if not any(hit.exact for hit in hits):
            lines.append(NO_EXACT_MATCH if hits else "Nothing matches.")
        lines += [hit.cited(id, in_full=True) for hit in found.hits if hit in hits]
        if request.scope == "session" and (better := await self._better(id, request.query, hits)):
            lines += [_ELSEWHERE, better.cited(id, in_full=True)]
        return "\n".join(lines)

    async def _better(self, id: str, query: str, hits: list[Hit]) -> Hit | None:
        """The best hit of the project's other sessions, if it is clearly better than these."""
        if any(hit.exact for hit in hits):
            return None
        async with self.sessions.hold(id) as session:
            if session.conversation.ledger.dialogue.untrusted:  # The others may be other people's.
                return None
        searched = self._lineage(id)
        states = self.sessions.of_project(self.sessions.find(id).repository)
        others = [state.id for state in states if state.id not in searched]
        await self.prepare(others, _CATCH_UP_SECONDS)
        least = max([_LEAST_ELSEWHERE, *(hit.score + _CLEARLY_BETTER for hit in hits)])
        found = await self.find(query, others, [], 1)
        return next((hit for hit in found if hit.exact or hit.score >= least), None)

    def _lineage(self, id: str) -> list[str]:
        """A session, and those of its project that it took over from."""
        ids, state = [id], self.sessions.find(id)
        while (source := self.sessions.state(state.continues)) and source.id not in ids:
            if source.repository != state.repository:
                break
            ids, state = [*ids, source.id], source
        return ids

    async def prepare(self, sessions: Collection[str], seconds: float) -> bool:
        """Index what is new, for so long at most. Returns whether that was all."""
        with anyio.move_on_after(seconds):
            await self.indexer.update(sessions)
        return self.indexer.is_current(sessions)

    async def find(
        self,
        text: str,
        sessions: Collection[str],
        projects: Iterable[Project],
        limit: int,
        wanted: Callable[[Passage], bool] = lambda passage: True,
        *,
        injected: bool = False,
    ) -> list[Hit]:
        query = Query(text)
        lines = [
            Passage("", PROJECT_REF, "project memory", 1, line.shown)
            for project in projects
            for line in project.readable_lines()
        ]
        lines = list(filter(wanted, lines))
        by_words = self._by_words(query, sessions, lines, limit, wanted, injected)
        nearest = await self.vectors.nearest(query.text, sessions, lines, limit)
        by_meaning = [
            _hit(query, passage, round(cosine, 2)) for cosine, passage in nearest if wanted(passage)
        ]
        hits = (_merged(by_words, by_meaning) if by_meaning else by_words)[:limit]
        for hit in hits:
            if state := self.sessions.state(hit.session):
                hit.short_id, hit.title = state.short_id, state.title
        return hits

    def _scope(self, request: SearchRequest) -> tuple[list[str], list[Project]]:
        if request.session:
            root = self.sessions.find(request.session).repository
            projects = [self.projects.store.at(root)] if root else []
            if not root or request.scope == "session":
                return self._lineage(request.session), projects
        elif request.project:
            projects = [self.projects.in_folder(request.project)]
        else:
            return [state.id for state in self.sessions.all()], self.projects.all()
        return [state.id for state in self.sessions.of_project(projects[0].root)], projects

    def _by_words(
        self,
        query: Query,
        sessions: Collection[str],
        lines: list[Passage],
        limit: int,
        wanted: Callable[[Passage], bool],
        injected: bool,
    ) -> list[Hit]:
        hits = [hit for line in lines if (hit := _hit(query, line)).score >= 0.3]
        for passages in self.index.candidates(query, sessions, injected=injected):
            near_misses = 2 * limit  # They are slow to score, and the index has put the best first.
            for passage in filter(wanted, passages):
                if (verbatim := query.is_in(passage.text)) or near_misses > 0:
                    hits.append(_hit(query, passage))
                    near_misses -= not verbatim
                if verbatim and len(_distinct(hit for hit in hits if hit.score == 1)) >= limit:
                    break
            best = max((hit.score for hit in hits), default=0)
            if (best >= VERBATIM and len(query.phrase) > 3) or (
                best >= 0.9 and len(_distinct(hits)) >= limit
            ):
                break
        return _distinct(
            sorted(hits, key=lambda hit: (-hit.score, hit.ref == MEMORY_REF))
        )  # Originals first.


def _hit(query: Query, passage: Passage, least: float = 0.0) -> Hit:
    match = query.match(passage.text)
    where = passage.session, passage.ref, passage.page, passage.label
    return Hit(*where, max(match.score, least), match.snippet, match.score >= VERBATIM, match.missing)


def _distinct(hits: Iterable[Hit]) -> list[Hit]:
    """A file that was read five times is one hit, and so is a page of an entry that matches five times."""
    seen: set[object] = set()
    kept = []
    for hit in hits:
        names = {hit.snippet, (hit.session, hit.ref, hit.page) if hit.ref.startswith("e") else hit.snippet}
        if seen.isdisjoint(names):
            kept.append(hit)
        seen |= names
    return kept


def _merged(*rankings: list[Hit]) -> list[Hit]:
    """By reciprocal rank, except that the query as it was typed comes first."""
    points: Counter[str] = Counter()
    for ranking in rankings:
        points.update({hit.snippet: 10_000 // (_FUSION + rank) for rank, hit in enumerate(ranking)})
    hits = _distinct(sorted((hit for ranking in rankings for hit in ranking), key=lambda hit: -hit.score))
    return sorted(hits, key=lambda hit: (hit.score < VERBATIM, -points[hit.snippet], -hit.score))
