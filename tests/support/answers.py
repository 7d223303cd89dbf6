"""Scripted answers to memd's own prompts. They exercise the checks and say nothing about quality."""

import json

from tests.support.loopback import Reply

LONG = "The retries were moved into the client because the queue dropped jobs on restart."


def answer(**fields):
    summaries = {"long": LONG, "medium": "Retries moved to the client.", "short": "Retries moved."}
    return json.dumps(summaries | {"title": "Retries", "risk": 0.5} | fields, ensure_ascii=False)


def answering(**fields):
    """A loopback script that gives the same sound answer about every span."""
    return lambda request: Reply(answer(**fields))


def model_table(url, provider="anthropic", **more):
    settings = {"provider": provider, "base_url": url, "api_key_env": "TEST_KEY"} | more
    return "[model]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
