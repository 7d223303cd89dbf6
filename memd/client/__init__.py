"""memd for a program's own agent loop. `docs/library.md` describes it.

session = Client().session("ticket-42", window=200_000, max_output=8_000)
reply = anthropic.messages.create(model=..., max_tokens=..., messages=session.view(history))
session.record(reply.usage)
"""

from memd.client.aio import AsyncClient, AsyncSession
from memd.client.connection import Client
from memd.client.history import injected
from memd.client.session import Session
from memd.core.errors import Declined, MemdError, Unavailable

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Declined",
    "MemdError",
    "Session",
    "Unavailable",
    "injected",
]
