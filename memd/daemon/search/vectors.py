"""Search by meaning, if it is switched on. Until its model has loaded, keywords work alone."""

import logging
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from memd.store.index import Index, Passage

if TYPE_CHECKING:
    from memd.models.embedding import Embedder

log = logging.getLogger(__name__)

_RELATED = 0.25  # The least cosine at which two texts are about the same thing.


class Vectors:
    """The embedding model, and the vectors of spans and memories. `state` is for `status` to print."""

    def __init__(self, enabled: bool, index: Index, cache: Path) -> None:
        self.enabled = enabled
        self.state = "loading" if enabled else "off"
        self._index = index
        self._cache = cache
        self._embedder: Embedder | None = None

    async def load(self) -> None:
        if not self.enabled:
            return
        try:
            self._embedder = await anyio.to_thread.run_sync(self._open, abandon_on_cancel=True)
            self._embed_line = lru_cache(maxsize=2_000)(self._embedder.embed)
            self.state = "on"
        except ImportError:
            self.state = "not installed; install memd with its `vectors` extra"
        except Exception as error:
            self.state = f"its model could not be loaded ({type(error).__name__}); restart memd to try again"
        log.info("Vector search: %s.", self.state)

    async def fill(self) -> None:
        while self._embedder and (texts := self._index.without_vectors()):
            vectors = [await anyio.to_thread.run_sync(self._embedder.embed, text) for text in texts.values()]
            self._index.keep_vectors(zip(texts, vectors, strict=True))

    async def nearest(
        self, text: str, sessions: Collection[str], lines: Sequence[Passage], limit: int
    ) -> list[tuple[float, Passage]]:
        """Out of the sessions' spans and memories, and `lines`, which are not in the index."""
        if not (embedder := self._embedder):
            return []
        stored = self._index.vectors(sessions)

        def compare() -> list[float]:
            return embedder.similarities(text, [*stored.values(), *(self._embed_line(p.text) for p in lines)])

        subjects: list[int | Passage] = [*stored, *lines]
        scored = zip(await anyio.to_thread.run_sync(compare), subjects, strict=True)
        best = sorted((pair for pair in scored if pair[0] >= _RELATED), key=lambda pair: -pair[0])[:limit]
        current = self._index.vectors(sessions)  # The indexer may have replaced some meanwhile.
        return [
            (cosine, self._index.passage(subject) if isinstance(subject, int) else subject)
            for cosine, subject in best
            if not isinstance(subject, int) or current.get(subject) == stored[subject]
        ]

    def _open(self) -> "Embedder":
        from memd.models.embedding import Embedder

        return Embedder(self._cache / "models")
