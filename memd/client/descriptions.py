"""What a program says about its own tools: which only read, and which fields tell calls apart."""

from collections.abc import Iterable, Mapping
from typing import Any

from memd.client.history import Json, plain
from memd.core.errors import MemdError

Descriptions = Mapping[str, Mapping[str, Any]] | Iterable[Any]


def described(tools: Descriptions) -> dict[str, Json]:
    """By name, from a mapping of `read_only` and `fields`, or from MCP's definitions of tools."""
    if isinstance(tools, Mapping):
        return {name: _checked(name, plain(description)) for name, description in tools.items()}
    definitions = [plain(tool) for tool in tools]
    if not all(isinstance(tool, dict) and isinstance(tool.get("name"), str) for tool in definitions):
        raise MemdError("`tools` must map names to descriptions, or list MCP tools, each with a `name`.")
    return {tool["name"]: _from_annotations(tool.get("annotations") or {}) for tool in definitions}


def _from_annotations(annotations: Json) -> Json:
    """In MCP, a tool that has annotations and does not claim to be read-only is not."""
    hints = {name for name, value in annotations.items() if name.endswith("Hint") and value is not None}
    return {"read_only": annotations.get("readOnlyHint") is True} if hints else {}


def _checked(name: str, description: Any) -> Json:
    if (
        not isinstance(description, dict)
        or description.keys() - {"read_only", "fields"}
        or not isinstance(description.get("read_only", False), bool)
        or not isinstance(fields := description.get("fields", []), list)
        or not all(isinstance(field, str) for field in fields)
    ):
        raise MemdError(
            f"Describe the tool {name!r} with `read_only`, a bool, and `fields`, a list of names."
        )
    return description
