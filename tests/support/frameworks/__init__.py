"""The same small agent in each framework, against the scripted model.

Each module has a class `Driver(url, api, folder, tools)`. A tool takes its arguments, and returns text or an
image's bytes. `manage` gives the agent memd's adapter, or what the framework has in its place. The
conversation is in the framework's own store, so that can be done again between turns. Every other turn is
streamed.
"""

import base64
import os
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

PNG_TEXT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PNG = base64.b64decode(PNG_TEXT)
SYSTEM = "You check records for the harbour office."
KEY = "not-a-key"
CLAUDE, GPT = "claude-sonnet-4-5", "gpt-5"
ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}

QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}

_PACKAGES = {"openai_agents": "agents", "google_adk": "google.adk", "langgraph": "langchain"}


def why_not(framework):
    package = _PACKAGES.get(framework, framework)
    if find_spec(package.partition(".")[0]) and find_spec(package):
        return None
    return f"{package} is not installed: run `uv sync --all-groups`"


def isolated(sandbox):
    """This process gets the sandbox's environment, so a framework finds no key, settings or tracing."""
    return mock.patch.dict(os.environ, sandbox.env | QUIET, clear=True)


def load(framework):
    return import_module(f"{__name__}.{framework}")
