"""Codex skips a hook until its hash is recorded as trusted. Only Codex can say what that hash is."""

import json
import subprocess
import threading
from pathlib import Path

from memd import __version__
from memd.core.errors import MemdError
from memd.hosts.decoding import mapping, mappings
from memd.hosts.source import Json

_SECONDS = 30


def untrusted(command: str, hooks_file: Path) -> dict[str, str]:
    """The key and hash of each hook in the file that runs `command` and is not trusted."""
    folders = mappings(_ask("hooks/list", {"cwds": [str(Path.home())]}).get("data"))
    return {
        hook["key"]: hook["currentHash"]
        for folder in folders
        for hook in mappings(folder.get("hooks"))
        if hook.get("command") == command
        and Path(hook.get("sourcePath", "")).resolve() == hooks_file.resolve()
        if hook.get("trustStatus") != "trusted"
    }


def _ask(method: str, params: Json) -> Json:
    hello = {"clientInfo": {"name": "memd", "version": __version__}}
    calls = [
        {"id": 1, "method": "initialize", "params": hello},
        {"id": 2, "method": method, "params": params},
    ]
    with subprocess.Popen(
        ["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdin and server.stdout
        deadline = threading.Timer(_SECONDS, server.terminate)
        deadline.start()
        try:
            for call in calls:
                server.stdin.write(json.dumps(call).encode() + b"\n")
                server.stdin.flush()
                answers = (mapping(json.loads(line)) for line in server.stdout)
                result = next(answer for answer in answers if answer.get("id") == call["id"])["result"]
            return mapping(result)
        except (OSError, ValueError, KeyError, StopIteration):
            raise MemdError("Codex would not list its hooks; update it, or trust them with /hooks.") from None
        finally:
            deadline.cancel()
            server.terminate()
