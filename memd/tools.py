"""The recall tools as an agent sees them. Every word is paid for in every request, so there are few."""

from typing import Any


def _tool(name: str, description: str, required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": [required]}
    return {"name": name, "description": description, "input_schema": schema}


TOOLS = [
    _tool(
        "search",
        "Search everything said and done in this session, including what compaction removed. Use it before "
        "rereading files, rerunning commands or asking the user again. Gives snippets with refs for expand.",
        "query",
        query={"type": "string", "description": "Words, an identifier, a path or error text."},
        scope={
            "type": "string",
            "enum": ["session", "project"],
            "description": "project also covers this project's other sessions.",
        },
    ),
    _tool(
        "expand",
        "Read back the original messages and tool output behind a ref from a session record or a search.",
        "ref",
        ref={"type": "string", "description": "Such as s3, s3-s9 or e41."},
        page={"type": "integer", "description": "From 1. Long text comes in pages."},
    ),
    _tool(
        "remember",
        "Save one sentence for later sessions of this project: lasting knowledge that the code does not "
        "show, or a reminder. Not for progress on the current task, which is recorded already.",
        "text",
        text={"type": "string"},
        kind={
            "type": "string",
            "enum": ["memory", "note", "done"],
            "description": "memory (default); note: a reminder; done: retire what you saved with this text.",
        },
    ),
]

# Offered only where tags are on.
REDUCE = _tool(
    "reduce",
    "Name messages and tool results that you are done with, by the tag at their end, so that they can leave "
    "the context. expand still reads them. Never write tags yourself.",
    "tags",
    tags={"type": "string", "description": "Such as e12, e20-e31."},
)
