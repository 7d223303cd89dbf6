"""memd's public surface, observed from outside as sets of short statements that can be compared."""

import inspect
import json
import re
import tomllib
from pathlib import Path

import memd.client
from tests.support import transcripts
from tests.support.answers import answer
from tests.support.daemon import replied, routine, said

EXAMPLE = Path(memd.client.__file__).parents[2] / "config.example.toml"
SETTINGS = '[model]\nprovider = "host"\n'
HISTORY = said("Port the parser. Never touch vendor/.") + routine(160) + replied("The parser is ported.")
_KEYED_BY_DATA = ("reasons", "lengths")


def commands(box):
    """Each command, and the flags and the number of arguments that its help shows."""
    overview = box.run("memd", "--help").stdout
    found = {f"memd {flag}" for flag in _flags(overview)}
    for name in re.findall(r"^  (\w[\w-]*)", overview.partition("Commands:")[2], re.MULTILINE):
        text = box.run("memd", name, "--help").stdout
        arguments = text.partition("\n\n")[0].partition("[OPTIONS]")[2].split()
        found |= {f"memd {name} {flag}" for flag in _flags(text)}
        for number, argument in enumerate(arguments, 1):
            found.add(f"memd {name} takes argument {number}")
            if argument.startswith("["):
                found.add(f"memd {name} does without argument {number}")
    return found


def _flags(text):
    columns = re.findall(r"^  (-\S.*?)(?:  |$)", text.partition("Options:")[2], re.MULTILINE)
    return {flag for column in columns for flag in re.findall(r"(?<![\w-])--?\w[\w-]*", column)}


def defaults():
    """The example configuration has every key at its default."""
    tables = tomllib.loads(EXAMPLE.read_text())
    return {f"{name}.{key} = {value!r}" for name, table in tables.items() for key, value in table.items()}


def fields(name, value):
    """The path of every field in a JSON value, and the type of each that is not null."""
    found = {name}
    if isinstance(value, dict) and not name.endswith(_KEYED_BY_DATA):
        return found.union(*(fields(f"{name}.{key}", item) for key, item in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(f"{name}[]", item) for item in value))
    kind = {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(value))
    return {name, f"{name}: {kind}"} if kind else found


def send(box, route, body=None, **names):
    """The status and answer of a route such as "GET /v1/sessions/{id}"."""
    method, path = route.format(**names).split()
    return box.http(method, path, b"" if body is None else json.dumps(body).encode())


def answers(box):
    """The fields that each route answers with, in one tour of them all."""
    found, project = set(), str(box.project)
    names = {"id": "tour", "ref": "s1", "number": 1, "name": "search", "host": "claude-code"}

    def ask(route, expected=200, **body):
        status, answer = send(box, route, body or None, **names)
        assert status == expected, (route, answer)
        found.update(fields(f"{route} {status} ", answer))
        return answer

    ask("GET /v1/sessions/{id}", expected=404)
    ask("POST /v1/sessions", id="tour", project=project, window=40_000, max_output=4_000)
    ask("POST /v1/sessions/{id}/messages", format="anthropic", messages=HISTORY)
    names["job"] = ask("POST /v1/sessions/{id}/jobs/next")["job"]
    ask("POST /v1/sessions/{id}/jobs/{job}", text=answer(), tokens=100)
    ask("POST /v1/sessions/{id}/view")
    ask("POST /v1/sessions/{id}/compact", focus="parser")
    ask("POST /v1/sessions/{id}/declined", reason="A trial.")
    ask("POST /v1/sessions/{id}/spans/{ref}", pinned=True, summary="The parser was read.")
    ask("POST /v1/sessions/{id}/memory", text=ask("GET /v1/sessions/{id}/memory")["text"])
    for action in "", "/inspect", "/compactions/{number}", "/spans/{ref}":
        ask("GET /v1/sessions/{id}" + action)
    ask("POST /v1/sessions/{id}/expand", ref="s1")
    ask("POST /v1/sessions/{id}/hints", prompt="parser")
    ask("POST /v1/sessions/{id}/augment", prompt="parser")
    ask("POST /v1/sessions/{id}/tools/{name}", query="parser")
    ask("POST /v1/search", query="parser", session="tour")
    ask("POST /v1/projects/memory", project=project, text="The tests need Redis.", by="person")
    for path in "briefing", "projects", "projects/dream", "caller":
        ask(f"POST /v1/{path}", project=project)
    ask("POST /v1/complete", session="to")
    ask("POST /v1/hooks/{host}", hook_event_name="SessionStart", source="startup", cwd=project)
    ask("POST /v1/pause", session="tour")
    for path in "health", "status", "tools", "model/spend":
        ask(f"GET /v1/{path}")
    ask("POST /v1/resume", session="tour")
    ask("POST /v1/model/check")
    ask("POST /v1/forget", session="tour")

    claude, codex = _worked_in(transcripts.ClaudeCode()), _worked_in(transcripts.Codex("thread"))
    rows = [{"role": row["type"], "handle": row["uuid"], "size": 100} for row in claude.rows]
    paths = str(claude.save(box.root, "trial")), str(codex.save(box.root, "thread"))
    ask("POST /v1/hosts/claude-code/compact", transcript=paths[0], rows=rows, trigger="manual")
    ask("POST /v1/hosts/codex/compact", transcript=paths[1])
    return found


def _worked_in(transcript):
    for number in range(30):
        transcript.person(f"Check batch {number}.")
        transcript.say("Nothing is unusual in this record. " * 150)
    return transcript


def client(box):
    """The names in `memd.client`, how each may be called, and the fields of what it returns."""
    found = set()
    with memd.client.Client(box.places.data) as connection:
        session = connection.session("library", window=40_000, max_output=4_000, project=str(box.project))
        session.view(HISTORY)
        results = {
            "Session.state": session.state,
            "Session.status()": session.status(),
            "Session.compact()": session.compact(preview=True),
            "Session.memory()": session.memory(),
            "Session.expand()": session.expand("s1"),
            "Session.search()": session.search("parser"),
            "Session.augment()": session.augment("parser"),
            "Session.run_tool()": session.run_tool("search", {"query": "parser"}),
            "Session.server_clearing()": session.server_clearing(),
            **{f"Session.tools({it})": session.tools(it) for it in ("anthropic", "openai", "responses")},
            "Client.status()": connection.status(),
            "Client.search()": connection.search("parser"),
            "Client.remember()": connection.remember(box.project, "The tests need Redis."),
            "Client.forget()": connection.forget(session="library"),
        }
        found |= {*_members(connection), *_members(session)}
    waiting = memd.client.AsyncClient(box.places.data)
    found |= {*_members(waiting), *_members(waiting.session("library"))}
    for name in memd.client.__all__:
        value = getattr(memd.client, name)
        if isinstance(value, type) and issubclass(value, Exception):
            found |= {f"{name} is a {base.__name__}" for base in value.__mro__}
        else:
            found |= set(_signature(name, value))
    return found.union(*(fields(name, result) for name, result in results.items()))


def _members(instance):
    for name, member in inspect.getmembers(instance):
        if not name.startswith("_") or name in ("__enter__", "__aenter__"):
            yield (whole := f"{type(instance).__name__}.{name}")
            if callable(member):
                yield from _signature(whole, member)


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    for position, it in enumerate(parameters):
        if it.kind is it.VAR_KEYWORD:
            yield f"{name} takes keywords"
        elif it.kind is it.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {it.name} at {position}"
        if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY):
            yield f"{name} takes {it.name}"
        if it.default is not it.empty:
            yield f"{name} takes {it.name}={it.default!r}"
    is_awaited = inspect.iscoroutinefunction(function)
    yield f"{name} is {'awaited' if is_awaited else 'called'}"
