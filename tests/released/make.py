"""Makes `fixtures/` by running the released code. It imports that code's modules, so it runs only there:

git worktree add --detach ../released 0da7250 && cp -r tests/released ../released/tests/
cd ../released && uv sync --frozen && tests/hosts/install
tests/hosts/offline uv run --no-sync python -m tests.released.make
"""

import inspect
import json
import lzma
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from operator import attrgetter
from pathlib import Path
from typing import Literal, get_args, get_origin

import msgspec

from tests.released import FIXTURES, ROOT, stored, surface
from tests.support.answers import answer, model_table
from tests.support.daemon import Daemon
from tests.support.loopback import Loopback, Reply
from tests.support.sandbox import Sandbox, wait_for
from tests.support.transcripts import PROJECT


def make_stored():
    with Daemon() as box, Loopback(summarise) as model:
        box.env["TEST_KEY"] = "not-a-key"
        box.serve(model_table(model.url))
        transcript, messages = stored.transcript(), stored.messages()
        path = transcript.save(box.root, stored.FOLLOWED)
        box.follow(path)
        box.push(stored.PUSHED, messages, project=PROJECT, window=40_000, max_output=4_000)
        wait_for(lambda: not any(box.status()["model"][state] for state in ("queued", "running")))
        for id in (ids := (stored.FOLLOWED, stored.PUSHED)):
            work_on(box, id)
        box.post(stored.PUSHED, "view", trigger="manual")
        served = {id: box.get(id)["compactions"]["served"] for id in ids}
        answers = {id: {"spans": stored.spans(box, id), "served": served[id]} for id in ids}
        for kind, text in stored.REMEMBERED.items():
            box.wire.post("/v1/projects/memory", project=PROJECT, text=text, kind=kind, by="person")
        box.wire.post("/v1/pause", project=stored.PAUSED)
        box.search("basket")
        box.stop()
        stored.change_session(box.places.database, stored.FOLLOWED, transcript=f"{ROOT}/{path.name}")
        with closing(sqlite3.connect(box.places.database)) as db:
            db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
        unwanted = shutil.ignore_patterns("config.toml", "memd.lock", "memd.sock", "cache")
        shutil.copytree(box.places.data, FIXTURES / "data", ignore=unwanted)
        origin = FIXTURES / "data" / "sessions" / stored.FOLLOWED / "origin.json"
        origin.write_text(origin.read_text().replace(str(box.root), ROOT))
    (FIXTURES / "transcript.jsonl.xz").write_bytes(lzma.compress(transcript.data))
    (FIXTURES / "messages.json.xz").write_bytes(lzma.compress(json.dumps(messages).encode()))
    write("answers.json", json.dumps(answers, indent=1, ensure_ascii=False) + "\n")
    write("config.toml", surface.EXAMPLE.read_text().replace("# roots =", "roots ="))


def summarise(request):
    """Only one span gets findings, since editing a finding withdraws the summary of its span."""
    findings = [{"id": id, "text": text} for id, text in stored.FINDINGS.items()]
    facts = findings if "obsolete.py" in request.text else []
    return Reply(answer(long=stored.INSIGHT, medium=stored.INSIGHT, facts=facts))


def work_on(box, id):
    """Edit, pin, correct and compact a session."""
    memory = Path(wait_for(lambda: box.get(id)["memory_path"]))
    box.post(id, "memory", text="")
    before = stored.summary(box, id)
    absent = [text for text in (*stored.DELETED, *stored.CHANGED) if text not in before]
    assert not absent, f"editing {absent} would show nothing in:\n{before}"
    memory.write_text(stored.edited(memory.read_text()))
    box.run("memd", "pin", id, "s4")
    box.post(id, "spans/s3", summary=stored.CORRECTION)
    box.post(id, "compact")


def make_installed():
    with Sandbox("claude", "codex", "pi", "opencode") as box:
        box.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        box.run("memd", "setup", "--yes", "--no-service", "--offline")
        market = box.places.data / "claude-code"
        files = {path.relative_to(market.parent): path for path in market.rglob("*") if path.is_file()}
        files["codex/hooks.json"] = box.home / ".codex/hooks.json"
        files["pi/memd.js"] = box.home / ".pi/agent/extensions/memd.js"
        files["opencode/memd.js"] = box.home / ".config/opencode/plugins/memd.js"
        for name, path in files.items():
            text = path.read_text().replace(str(Path(sys.executable).parent), str(box.bin))
            write(f"installed/{name}", text.replace(str(box.root), ROOT))


def make_surface():
    from memd.daemon.routes import ROUTES

    from memd.config import Config

    with Daemon(surface.SETTINGS) as toured, Daemon("") as box:
        found = {"commands": surface.commands(box), "defaults": surface.defaults()}
        found |= {"answers": surface.answers(toured), "client": surface.client(box)}
    snapshot = {part: sorted(statements) for part, statements in found.items()}
    tables = {table.name: choices_in(table.type) for table in msgspec.structs.fields(Config)}
    snapshot["choices"] = {f"{name}.{key}": it for name in tables for key, it in tables[name].items() if it}
    snapshot["requests"] = {}
    for method, path, handler in ROUTES:
        route = f"{method} {path.replace(':int', '')}"
        assert f"{route} 200 " in found["answers"], f"the tour misses {route}"
        if body := re.search(r"call\.body\(([\w.]+)\)", inspect.getsource(handler)):
            snapshot["requests"][route] = choices_in(attrgetter(body[1])(inspect.getmodule(handler)))
    write("surface.json", json.dumps(snapshot, indent=1) + "\n")


def choices_in(struct):
    """Each field, with its values if it takes only a few."""

    def choices(hint):
        options = (hint, *get_args(hint)) if get_origin(hint) is not tuple else ()
        return [value for option in options if get_origin(option) is Literal for value in get_args(option)]

    return {field.name: choices(field.type) for field in msgspec.structs.fields(struct)}


def write(name, text):
    (FIXTURES / name).parent.mkdir(parents=True, exist_ok=True)
    (FIXTURES / name).write_text(text)


if __name__ == "__main__":
    shutil.rmtree(FIXTURES, ignore_errors=True)
    make_surface()
    make_installed()
    make_stored()
